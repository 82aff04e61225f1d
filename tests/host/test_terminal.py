"""Text on a terminal fits its width, and loses no word of the calls or their reasons."""
import os
import pty
import re
import subprocess
import termios
from contextlib import suppress

import pytest

from harness import BUILD, ROOT

SAMPLE = ROOT / "tests/recordings/v1-calls.lbr"


def on_terminal(columns, *arguments):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, columns))
    shown = b""
    with subprocess.Popen([BUILD / "lbrtrace", *arguments], stdout=terminal, stderr=terminal):
        os.close(terminal)
        with suppress(OSError):
            while more := os.read(screen, 65536):
                shown += more
    os.close(screen)
    return re.sub(r"\x1b\[\d+m", "", shown.decode())


@pytest.mark.parametrize("columns", [80, 160])
@pytest.mark.parametrize("options", ["--why", "--view source", "--view asm", "--paths"])
def test_reports_fit(columns, options):
    lines = on_terminal(columns, "report", SAMPLE, *options.split()).splitlines()
    assert len(lines) > 20 and [line for line in lines if len(line) > columns] == []


def test_a_narrow_terminal_breaks_calls_and_reasons_between_words(lbrtrace):
    whole = lbrtrace("report", SAMPLE, "--why").stdout
    wanted = re.findall(r"^(?:\d\d:|  why ).*", whole, re.M)
    narrow = on_terminal(50, "report", SAMPLE, "--why")
    assert any(line not in narrow for line in wanted)
    assert [line for line in wanted if " ".join(line.split()) not in " ".join(narrow.split())] == []


def test_an_error_fits_and_says_the_same(lbrtrace):
    arguments = ["-k", "vfs_read", "--why", "--mode", "entry"]
    narrow = on_terminal(40, *arguments)
    assert max(map(len, narrow.splitlines())) <= 40
    assert narrow.split() == lbrtrace(*arguments, status=2).stderr.split()
