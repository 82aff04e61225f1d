"""The help, the manual page and the parser agree."""
import os
import re
import subprocess

import pytest

from harness import ROOT

VERBS = ["why", "trace", "stat", "record", "report", "list", "lbr", "doctor"]
PAGE = ROOT / "share/lbrtrace.1"


def rows(text):
    """(letter or "", name) for each option that a line starts with."""
    return set(re.findall(r"^ +(?:(-\w), )?(--\w[\w-]*)", text, re.M))


@pytest.fixture(scope="module")
def entries():
    """The tag of each entry of the page, as plain text."""
    return [re.sub(r"\\f.|\\", "", tag) for tag in re.findall(r"^\.TP\n(.*)", PAGE.read_text(), re.M)]


@pytest.mark.parametrize("verb", [[], *([verb] for verb in VERBS)], ids=["overview", *VERBS])
def test_help_fits_a_screen_and_ends_with_examples(lbrtrace, verb):
    text = lbrtrace(*verb, "--help").stdout
    # The prompt takes the last line.
    assert len(text.splitlines()) < 24
    assert re.search(r"\nExamples:\n(  (sudo )?lbrtrace .*\n)+\Z", text)
    assert lbrtrace("help", *verb).stdout == lbrtrace(*verb, "-h").stdout == text
    assert [line for line in (text + lbrtrace(*verb, "--help-all").stdout).splitlines() if len(line) > 80] == []


def test_help_for_an_unknown_verb(lbrtrace):
    assert lbrtrace("help", "stats", status=2).notices("stats")


@pytest.mark.parametrize("verb", VERBS)
def test_the_full_help_names_what_the_parser_takes(lbrtrace, entries, verb):
    known = {name for tag in entries for name in re.findall(r"--\w[\w-]*", tag)}
    taken = {name for name in known if "has no option" not in lbrtrace(verb, f"{name}=", "-h", status=None).stderr}
    assert {name for _, name in rows(lbrtrace(verb, "--help-all").stdout)} == taken
    assert set(re.findall(r"--\w[\w-]*", lbrtrace(verb, "--help").stdout)) <= taken
    assert set(re.findall(r"^--[\w-]+", lbrtrace("__complete", verb, "--").stdout, re.M)) == taken


def test_the_page_has_every_verb_and_option(lbrtrace, entries):
    helped = set().union(*(rows(lbrtrace(verb, "--help-all").stdout) for verb in VERBS))
    assert {row for tag in entries for row in re.findall(r"(?:(-\w), )?(--\w[\w-]*)", tag)} == helped | {
        ("", "--version")}
    for before in [], ["stat"], ["lbr"]:
        words = {line.split("\t")[0] for line in lbrtrace("__complete", *before, "").stdout.splitlines()[1:]}
        assert set() < words <= {tag.split()[0] for tag in entries}
        assert before or words == {*VERBS, "help"}


def test_the_page_has_every_environment_variable(entries):
    read = {name for path in (ROOT / "src").rglob("*.c") for name in re.findall(r'getenv\("(\w+)"', path.read_text())}
    assert set() < read <= set(entries)


def test_the_page_is_well_formed():
    shown = subprocess.run(["man", "--warnings", "-E", "ascii", "-l", PAGE], capture_output=True, text=True,
                           check=True, env={"PATH": os.environ["PATH"], "MANWIDTH": "80"})
    assert shown.stderr == ""
    assert max(map(len, shown.stdout.splitlines())) <= 80
    assert subprocess.run(["mandoc", "-Tlint", "-Wwarning", PAGE], capture_output=True, text=True).stdout == ""
