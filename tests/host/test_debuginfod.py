"""Downloads from a slow server on loopback. tests/guest/test_debuginfod.py has those beside a trace."""
import os
import signal
import subprocess
import sys
import time

import pytest

from harness import BUILD, debuginfod, split_program


@pytest.fixture
def program(tmp_path):
    return split_program.make(tmp_path)


@pytest.fixture
def environment(program, tmp_path):
    url = program.served / "url"
    with subprocess.Popen([sys.executable, debuginfod.__file__, program.served]) as server:
        while not (url.exists() and url.read_text()):
            assert server.poll() is None
            time.sleep(0.01)
        yield dict(os.environ, DEBUGINFOD_URLS=url.read_text().strip(), DEBUGINFOD_CACHE_PATH=str(tmp_path / "cache"),
                   no_proxy="*")
        server.kill()


def start_and_await_progress(program, environment):
    run = subprocess.Popen([BUILD / "lbrtrace", "-d", "-u", f"{program.path}:weigh"], env=environment, text=True,
                           stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                           preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    size = program.debug.stat().st_size
    assert "downloading the debug symbols of split; unset DEBUGINFOD_URLS" in run.stderr.readline()
    assert any(f"split: {size // 2 >> 10} of {size >> 10} KiB" in line for line in run.stderr)
    return run


def test_a_download_shows_progress_and_is_cached(lbrtrace, program, environment):
    with start_and_await_progress(program, environment) as run:
        (program.served / "go").touch()
        listing = run.communicate()[0]
    assert run.returncode == 0 and "split.c:8" in listing and "if (is_odd(n)" in listing
    requests = (program.served / "requests").read_text()
    again = lbrtrace("-d", "-u", f"{program.path}:weigh", env=environment)
    assert (again.stdout, again.stderr, (program.served / "requests").read_text()) == (listing, "", requests)


def test_ctrl_c_ends_a_download_and_leaves_nothing_in_the_way_of_the_next(lbrtrace, program, environment, tmp_path):
    with start_and_await_progress(program, environment) as run:
        run.send_signal(signal.SIGINT)
        assert run.wait(timeout=60) == -signal.SIGINT
    assert list((tmp_path / "cache").glob("*/*")) == []
    (program.served / "go").touch()
    assert "split.c:8" in lbrtrace("-d", "-u", f"{program.path}:weigh", env=environment).stdout


def test_a_server_without_the_file_is_named_as_the_cause(lbrtrace, program, environment):
    program.debug.unlink()
    result = lbrtrace("-d", "-u", f"{program.path}:weigh", env=environment)
    assert "ret" in result.stdout and result.notices("cannot get the debug symbols of split from debuginfod")
