"""The text that people read."""
import re

import pytest

from harness.guest import LBR_32

COMMAND = "lbrtrace -k do_mprotect_pkey --errors"
COLOUR = re.compile("\033\\[[0-9;]*m")


@pytest.fixture(scope="module")
def piped(guest):
    return guest.run(f"{COMMAND} -- mprotect | cat", lbr=LBR_32)


def on_terminal(guest, environment):
    return guest.run(f"{environment} TERM=xterm script -qec '{COMMAND} --suppress-lbr -- mprotect' /dev/null").stdout


def test_a_call_reads_like_c(piped):
    calls = re.findall(r"do_mprotect_pkey\(start=\w+, len=4096, prot=\w+, pkey=-1\) = -EINVAL", piped.stdout)
    assert len(calls) == 4


def test_branches_have_kinds_and_lines(piped):
    assert len(re.findall(r"jcc .*mm/mprotect\.c:\d+", piped.stdout)) >= 3
    assert "__x64_sys_mprotect" in piped.stdout


def test_the_run_closes_with_a_summary(piped):
    assert re.search(r"\b4 events\b", piped.stdout + piped.stderr)


def test_no_colour_in_a_pipe(piped):
    assert "\033" not in piped.stdout + piped.stderr


def test_colour_on_a_terminal(guest):
    assert COLOUR.search(on_terminal(guest, ""))


def test_no_color_is_honoured(guest):
    text = on_terminal(guest, "NO_COLOR=1")
    assert "-EINVAL" in text and "\033" not in text


def test_a_progress_line_is_gone_before_the_next_text(guest):
    """The pipe holds the rest of the recording back for longer than lbrtrace waits before it shows progress."""
    guest.run("""lbrtrace record -w /run/paced.lbr -k do_mprotect_pkey --suppress-lbr -- mprotect
        slowly='{ head -c 200; sleep 4; cat; } </run/paced.lbr'
        NO_COLOR=1 script -qec "$slowly | lbrtrace report - --paths; echo prompt" /dev/null >$SHARED/screen""")
    screen = (guest.shared / "screen").read_bytes()
    assert re.search(rb"lbrtrace: reading [^\r\n]*\r\r\x1b\[K", screen.rpartition(b"prompt")[0]), screen
    assert not re.search(rb"reading [^\r\n]*\r(?!\r\x1b\[K)", screen), screen
