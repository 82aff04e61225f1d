"""What lbrtrace answers before it looks at the kernel."""
import re

import pytest


@pytest.mark.parametrize("flag", ["-h", "--help"])
def test_help(lbrtrace, flag):
    result = lbrtrace(flag)
    assert result.stderr == ""
    assert [word for word in ("--kfunc", "--prog", "--errors", "doctor") if word not in result.stdout] == []


def test_version(lbrtrace):
    assert re.match(r"lbrtrace \d+\.\d+\.\d+", lbrtrace("--version").stdout)


def test_no_arguments(lbrtrace):
    assert lbrtrace(status=2).stderr


@pytest.mark.parametrize("arguments, culprit", [
    ("--frobnicate", "--frobnicate"),
    ("frobnicate", "frobnicate"),
    ("-k", "-k"),
    ("--errors", "target"),
    ("-k f -m sideways", "sideways"),
    ("-k f --format yaml", "yaml"),
    ("-k f --branch-source psychic", "psychic"),
    ("-k f --branch-filter cond,wobbly", "wobbly"),
    ("-k f --errors=ENOTANERRNO", "ENOTANERRNO"),
    ("-k f --errors -m entry", "--errors"),
    ("-k f --limit-events -1", "-1"),
    ("-k f --limit-events 3x", "3x"),
    ("-k f --limit-events 99999999999999999999", "99999999999999999999"),
    ("-k f --duration 5parsecs", "5parsecs"),
    ("-k f --buffer-size lots", "lots"),
    ("-k f --filter-pid me", "me"),
    ("-p id:seven", "seven"),
    ("doctor --frobnicate", "--frobnicate"),
])
def test_a_wrong_command_line_names_the_culprit(lbrtrace, arguments, culprit):
    result = lbrtrace(*arguments.split(), status=2)
    assert result.stdout == ""
    assert result.notices(culprit), result
