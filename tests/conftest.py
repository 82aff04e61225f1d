"""Fixtures for all tests: `guest` for those that need a kernel, `lbrtrace` for those that do not."""
import os
import re
import subprocess

import pytest

pytest.register_assert_rewrite("harness")

from harness import BUILD, SANITIZED_BUILD  # noqa: E402
from harness.guest import Guest  # noqa: E402
from harness.result import Result  # noqa: E402

SANITIZER_REPORT = re.compile(rb"ERROR: \w+Sanitizer|: runtime error: ")


def pytest_addoption(parser):
    parser.addoption("--kernel", choices=["6.12", "6.1", "newest"], default="6.12", help="the guest's Linux")
    parser.addoption("--preempt", choices=["none", "voluntary", "full", "lazy"], help="boot it with preempt=MODE")
    parser.addoption("--sanitized", action="store_true", help="run the build with ASan and UBSan")
    parser.addoption("--soak", action="store_true", help="run test_no_harm.py at full size")
    parser.addoption("--seed", type=int, default=1, help="of the functions that test_no_harm.py draws")


def pytest_configure():
    os.environ.pop("DEBUGINFOD_URLS", None)


def pytest_collection_modifyitems(items):
    """Slow files first, so that no worker starts one when the other is about to finish."""
    slow = set()
    for item in items:
        if item.get_closest_marker("slow"):
            slow.add(item.path)
            if item.path.parent.name != "safety" and not item.get_closest_marker("every_kernel"):
                raise pytest.UsageError(f"CI would never run {item.nodeid}: mark it every_kernel too")
    items.sort(key=lambda item: item.path not in slow)


@pytest.fixture(scope="session")
def guest(request):
    machine = Guest(*map(request.config.getoption, ["--kernel", "--sanitized", "--preempt"]))
    yield machine
    machine.close()


@pytest.fixture(scope="session")
def lbrtrace(request):
    """Runs the binary on this machine. Fails on another exit status; None takes any."""
    binary = (SANITIZED_BUILD if request.config.getoption("--sanitized") else BUILD) / "lbrtrace"

    def run(*arguments, status=0, **options):
        done = subprocess.run([binary, *arguments], capture_output=True, timeout=60, **options)
        assert not SANITIZER_REPORT.search(done.stderr), done.stderr.decode(errors="replace")
        return Result.from_bytes(done.returncode, done.stdout, done.stderr).expect(status)
    return run
