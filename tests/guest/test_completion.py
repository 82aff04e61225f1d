"""Completion of names, against the kernel's own lists."""
import json
import re
import shlex

import pytest

from harness import ROOT
from harness.shells import Shell

TRACING = "/sys/kernel/tracing"
NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups /tmp/lbrtrace"
QUESTIONS = {
    "functions": "lbrtrace __complete -k vfs_read,tcp_v4_",
    "module": "lbrtrace __complete -k loop:lo_",
    "groups": "lbrtrace __complete -t ''",
    "group": "lbrtrace __complete -t sched:",
    "syscalls": "lbrtrace __complete -s ''",
    "hooks": "lbrtrace __complete --lsm file_",
    "programs": "lbrtrace __complete -p name:drop",
    "user functions": f"{NOBODY} __complete -k tcp_v4_",
    "user group": f"{NOBODY} __complete -t sched:",
}
LINES = {
    "-k vfs_read,do_mprotect_p": "-k vfs_read,do_mprotect_pkey ",
    "-t sched:sched_process_fo": "-t sched:sched_process_fork ",
}


@pytest.fixture(scope="module")
def answers(guest):
    result = guest.run(
        "modprobe loop; attach_xdp drop_large; install -m 755 $(command -v lbrtrace) /tmp/lbrtrace\n"
        f"cp {TRACING}/available_events $SHARED/events\n"
        "grep -E ' [tTW] (tcp_v4_|lo_|bpf_lsm_file_|_[se]inittext)' /proc/kallsyms |\n"
        "    sed '/ _sinittext$/,/ _einittext$/d' >$SHARED/symbols\n"
        + "".join(f"{command}; echo\n" for command in QUESTIONS.values()))
    assert result.stderr == ""
    return {name: {line.split("\t")[0] for line in answer.splitlines()[1:]}
            for name, answer in zip(QUESTIONS, result.stdout.split("\n\n"))}


def known(guest, file, pattern):
    names = set(re.findall(pattern, (guest.shared / file).read_text(), re.M))
    assert names
    return names


def test_functions(guest, answers):
    assert answers["functions"] == known(guest, "symbols", r" (tcp_v4_\w+)[.\w]*$")
    # Without addresses, code that was freed after boot looks like any other.
    assert answers["user functions"] - {"tcp_v4_init"} == answers["functions"]
    assert answers["module"] == known(guest, "symbols", r" (lo_\w+)\S*\t\[loop\]$")


def test_tracepoints(guest, answers):
    assert answers["groups"] == known(guest, "events", r"^(.*:)")
    assert answers["group"] == known(guest, "events", r"^sched:(.*)")
    # Without tracefs only the name tells the group, and newer kernels have the group sched_ext too.
    assert answers["user group"] == known(guest, "events", r"^sched(?:_ext)?:(sched_.*)")


def test_system_calls(guest, answers):
    # The kernel has other names for these.
    renamed = {"newstat", "newfstat", "newlstat", "newuname", "sendfile64", "umount"}
    assert known(guest, "events", r"^syscalls:sys_enter_(.*)") - answers["syscalls"] <= renamed


def test_security_hooks(guest, answers):
    assert answers["hooks"] == known(guest, "symbols", r" bpf_lsm_(file_\w+)$")


def test_programs(answers):
    assert answers["programs"] == {"drop_large"}


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_the_tab_key(guest, shell):
    home = guest.shared / shell
    home.mkdir()
    Shell(shell, home).close()
    lines = shlex.join(f"lbrtrace {line}" for line in LINES)
    result = guest.run(f"/usr/bin/python3 -IS {ROOT}/tests/harness/shells.py {shell} $SHARED/{shell} {lines}")
    assert json.loads(result.stdout) == [f"lbrtrace {line}" for line in LINES.values()]
