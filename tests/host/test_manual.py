"""Every command that the documentation shows is a valid command line."""
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from itertools import takewhile

import pytest

from harness import BUILD, ROOT, manual

NOBODY = ["--reuid=65534", "--regid=65534", "--clear-groups"] if os.geteuid() == 0 else []
# Without capabilities nothing can attach to this machine's kernel.
POWERLESS = ["setpriv", *NOBODY, "--no-new-privs", "--inh-caps=-all", "--ambient-caps=-all"]
SHOWN = {page.name: commands for page in manual.PAGES if (commands := manual.commands(page.read_text()))}


@pytest.fixture(scope="module")
def folder():
    """Holds a copy of lbrtrace that any user can reach."""
    with tempfile.TemporaryDirectory() as path:
        os.chmod(path, 0o755)
        shutil.copy(BUILD / "lbrtrace", path)
        yield path


def test_commands_are_told_from_prose_and_synopses():
    text = ("lbrtrace is a tool; `lbrtrace stat` counts, as in `lbrtrace stat runq`.\n\n"
            "    lbrtrace report FILE\n    $ lbrtrace -k a \\\n        -- b\n    lbrtrace: tracing a\n\n"
            "```\nlbrtrace list\n```\n")
    assert manual.commands(text) == ["lbrtrace stat runq", "lbrtrace -k a -- b", "lbrtrace list"]


def check(folder, commands):
    for command in commands:
        _, *arguments = takewhile(lambda word: word not in ("|", "<", ">"), shlex.split(command, comments=True))
        done = subprocess.run([*POWERLESS, "./lbrtrace", *arguments], cwd=folder, stdin=subprocess.DEVNULL,
                              capture_output=True, text=True, timeout=60)
        assert done.returncode in (0, 1) and not done.stderr.startswith("setpriv"), (command, done.stderr)
        assert "lbrtrace: tracing" not in done.stderr


@pytest.mark.parametrize("page", SHOWN)
def test_no_command_is_a_usage_error(folder, page):
    check(folder, SHOWN[page])


def test_no_example_of_the_help_or_the_manual_page_is_one(folder, lbrtrace):
    verbs = re.findall(r"^  (\w+)  ", lbrtrace("help").stdout, re.M)
    texts = [lbrtrace("help", verb).stdout.split("Examples:")[1] for verb in verbs]
    page = (ROOT / "share/lbrtrace.1").read_text().replace(r"\(aq", "'").replace(r"\-", "-")
    examples = set(re.findall(r"lbrtrace [^|\n]*", "".join(texts + re.findall(r"^\.EX(.*?)^\.EE", page, re.M | re.S))))
    assert len(examples) > 25
    check(folder, examples)
