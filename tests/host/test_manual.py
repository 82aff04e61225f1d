"""Every command that the documentation shows is a valid command line."""
import os
import shlex
import shutil
import subprocess
import tempfile
from itertools import takewhile

import pytest

from harness import BUILD, manual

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


@pytest.mark.parametrize("page", SHOWN)
def test_no_command_is_a_usage_error(folder, page):
    for command in SHOWN[page]:
        _, *arguments = takewhile(lambda word: word not in ("|", "<", ">"), shlex.split(command, comments=True))
        done = subprocess.run([*POWERLESS, "./lbrtrace", *arguments], cwd=folder, stdin=subprocess.DEVNULL,
                              capture_output=True, text=True, timeout=60)
        assert done.returncode in (0, 1) and not done.stderr.startswith("setpriv"), (command, done.stderr)
        assert "lbrtrace: tracing" not in done.stderr
