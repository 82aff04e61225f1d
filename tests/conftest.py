"""Fixtures for all tests: `guest` for those that need a kernel, `lbrtrace` for those that do not."""
import os
import subprocess

import pytest

pytest.register_assert_rewrite("harness")

from harness import BUILD  # noqa: E402
from harness.guest import Guest  # noqa: E402
from harness.result import Result  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--kernel", choices=["6.12", "6.1"], default="6.12", help="the guest's Linux series")


def pytest_configure():
    os.environ.pop("DEBUGINFOD_URLS", None)


@pytest.fixture(scope="session")
def guest(request):
    machine = Guest(request.config.getoption("--kernel"))
    yield machine
    machine.close()


@pytest.fixture(scope="session")
def lbrtrace():
    """Runs the binary on this machine. Fails on another exit status; None takes any."""
    def run(*arguments, status=0, **options):
        done = subprocess.run([BUILD / "lbrtrace", *arguments], capture_output=True, timeout=60, **options)
        return Result.from_bytes(done.returncode, done.stdout, done.stderr).expect(status)
    return run
