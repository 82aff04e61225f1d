"""Completion in real bash and zsh, for what needs no particular kernel."""
import errno
import socket
import subprocess

import pytest

from harness import BUILD
from harness.shells import Shell

# What is typed, with a tab for the key, and what the line becomes.
LINES = [
    ("rec\t", "record "),
    ("help doc\t", "help doctor "),
    ("--vers\t", "--version "),
    ("--slow\t", "--slower-than "),
    ("stat --exem\t", "stat --exemplars "),
    ("--exem\t", "--exem"),
    ("stat --by comm ru\t", "stat --by comm runq "),
    ("stat --format p\t", "stat --format prometheus "),
    ("report x --format=fo\t", "report x --format=folded "),
    ("--nonsense -k f --view so\t", "--nonsense -k f --view source "),
    ("-amb\t", "-amboth "),
    ("--branch-source s\t", "--branch-source soft "),
    ("--branch-filter cond,any_r\t", "--branch-filter cond,any_return "),
    ("lbr fl\t", "lbr flush "),
    ("lbr filter user rel_j\t", "lbr filter user rel_jmp "),
    ("--errors=EIO,ENOEX\t", "--errors=EIO,ENOEXEC "),
    ("--errors EINV\t", "--errors EINVAL "),
    ("--errors --wh\t", "--errors --why "),
    ("-s read,mprot\t", "-s read,mprotect "),
    ("-s 'read,mprot\t", "-s 'read,mprotect' "),
    ("--tc lo:eg\t", "--tc lo:egress "),
    ("-p na\t", "-p name:"),
    ("-u libc:posix_mem\t", "-u libc:posix_memalign "),
    ("report cal\t", "report calls.lbr "),
    ("report two\t", "report two\\ words.lbr "),
    ("report two\\ w\t", "report two\\ words.lbr "),
    ("report ~/cal\t", "report ~/calls.lbr "),
    ("--vmlinux=cal\t", "--vmlinux=calls.lbr "),
    ("--load a.o,cal\t", "--load a.o,calls.lbr "),
    ("-o cas\t", "-o cases/"),
    ("--source-dir ca\t", "--source-dir cases/"),
    ("-s read -- sha256s\t", "-s read -- sha256sum "),
    ("--tc=lo:egress -- lbrtrace doc\t", "--tc=lo:egress -- lbrtrace doctor "),
]


@pytest.fixture(scope="module", params=["bash", "zsh"])
def shell(request, tmp_path_factory):
    home = tmp_path_factory.mktemp(request.param)
    (home / "cases").mkdir()
    for name in "calls.lbr", "two words.lbr":
        (home / name).touch()
    shell = Shell(request.param, home, BUILD)
    yield shell
    shell.close()


def offered(lbrtrace, *words):
    result = lbrtrace("__complete", *words)
    assert result.stderr == ""
    return {line.split("\t")[0] for line in result.stdout.splitlines()[1:]}


@pytest.mark.parametrize("typed, completed", LINES)
def test_the_tab_key(shell, typed, completed):
    assert shell.type(f"lbrtrace {typed}") == f"lbrtrace {completed}"


def test_after_sudo(shell):
    assert shell.type("sudo lbrtrace -s read,mprot\t") == "sudo lbrtrace -s read,mprotect "


def test_several_matches_are_listed(shell):
    shell.type("lbrtrace --output-\t\t")
    assert [name for name in ("arg", "pkt", "stack", "ustack") if f"--output-{name}" not in shell.screen] == []


def test_errno_names(lbrtrace):
    names = offered(lbrtrace, "--errors", "")
    assert {code for code, name in errno.errorcode.items() if name not in names} <= {errno.EDEADLK, errno.ENOTSUP}


def test_interfaces(lbrtrace):
    assert offered(lbrtrace, "--xdp", "") == {name for _, name in socket.if_nameindex()}


def test_a_name_that_the_shell_would_interpret_is_not_offered(lbrtrace, tmp_path):
    tasks = []
    for name in "tabbed_plain", "tabbed_$(id)":
        (tmp_path / name).symlink_to("/bin/cat")
        tasks.append(subprocess.Popen([tmp_path / name], stdin=subprocess.PIPE))
    names = offered(lbrtrace, "--comm", "tabbed_")
    for task in tasks:
        task.communicate()
    assert names == {"tabbed_plain"}


@pytest.mark.parametrize("words", [[], ["nonsense", ""], ["-k"], ["--help", ""], ["-o", "made", "-s", "read", ""],
                                   ["record", "-w", "made", "-s", "read", "--", "touch", "made", ""],
                                   ["-u", "/no/file:"], ["-p", "name:none:"], ["--why=", ""], ["--why=x"]])
def test_it_neither_runs_nor_complains(lbrtrace, tmp_path, words):
    result = lbrtrace("__complete", *words, cwd=tmp_path)
    assert result.stdout.split("\t")[0] in ("words", "command")
    assert (result.stderr, list(tmp_path.iterdir())) == ("", [])
