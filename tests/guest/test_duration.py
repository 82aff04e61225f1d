"""--duration 0s sets no limit, and every verb that takes it says so."""
import re

import pytest

from harness.guest import LBR_32

NOTICE = "for ever"


@pytest.mark.parametrize("verb", ["trace -s umask --suppress-lbr", "stat -s umask",
                                  "record -s umask --suppress-lbr -w /tmp/zero.lbr",
                                  "record --continuous -w /tmp/zero.lbr"])
def test_no_time_means_for_ever(guest, verb):
    command = "sh -c 'sleep 0.2; umask 22; mprotect >/dev/null; exit 7'"  # only a stepped task is sampled
    result = guest.run(f"rm -f /tmp/zero.lbr; lbrtrace {verb} --duration 0s -- {command}", lbr=LBR_32, status=7)
    assert result.stderr.count(NOTICE) == 1
    assert re.search(r"\b[1-9]\d* (event|call|sample)", result.stderr), result


def test_another_time_gets_no_notice(guest):
    assert NOTICE not in guest.run("lbrtrace -s umask --duration 0s --duration 1s --dry-run").stderr
