"""--why goes on wherever the path does, and each of its hints can be taken."""
import subprocess

import pytest

from harness import oracle
from harness.source import Condition

pytestmark = pytest.mark.every_kernel

FOLLOWED = "__sys_connect_file,vfs_write,proc_sys_write,do_execveat_common"
ARGUMENTS = f"-s connect,write,execve,bpf --errors --why --max-probes 2000 --follow {FOLLOWED}"


@pytest.fixture(scope="module")
def events(guest):
    guest.run(f"lbrtrace record {ARGUMENTS} -w $SHARED/chased.lbr -- chased")
    return {event["probe"]: event for event in guest.run("lbrtrace report $SHARED/chased.lbr --format json").events}


def chain(event):
    return [place["symbol"] for place in (*event["why"].get("via", []), event["why"])]


@pytest.mark.parametrize("call, jumper", [("connect", "__sys_connect_file"), ("write", "proc_sys_write")])
def test_a_callee_that_ends_in_a_tail_jump_passes_the_question_on(events, call, jumper):
    event = events[call]
    assert event["branches"]["complete"] and chain(event)[-1] == jumper
    assert event["why"]["certain"] and "note" not in event["why"]


def test_the_hints_name_the_functions_that_really_ran(guest, events):
    log = oracle.step(guest, "chased")
    for call in "connect", "write":
        assert oracle.calls(log, events[call]["why"]["follow"]), call


def test_a_callee_is_shown_after_its_caller_has_pushed_arguments(guest, events):
    """On its stack depth alone, the second callee would seem to be inside the first."""
    event = events["execve"]
    assert chain(event)[-1].startswith("do_execveat_common")
    opens = r"bprm_execve\(" if guest.kernel == "6.1" else r"(alloc_|CLASS\()bprm\b[^;]*;\s*if \(IS_ERR\(bprm\)\)"
    assert Condition("fs/exec.c", "do_execveat_common", opens).is_at(guest.source, event["why"]), event["why"]


def test_no_hint_names_a_function_that_is_then_refused(guest, events):
    why = events["bpf"]["why"]
    assert (why["call"], why.get("follow")) == ("__sys_bpf", None)
    [refused] = guest.trace("--dry-run -s bpf --why --follow __sys_bpf").notices("not following")
    assert refused.endswith(why["refusal"])


def test_no_hint_names_a_stub_that_jumps_into_a_library(guest):
    source = "#include <unistd.h>\nvolatile long sink;\n" \
             "__attribute__((noipa)) long ask(int name) { return sink = sysconf(name); }\n" \
             "int main(void) { return ask(-5) != -1; }\n"
    subprocess.run(["gcc", "-O2", "-g", "-x", "c", "-", "-o", guest.shared / "asks"], input=source.encode(), check=True)
    [event] = guest.trace("-u $SHARED/asks:ask --why -- $SHARED/asks").events
    assert event["why"]["call"] == "sysconf@plt" and event["errno"] == "EINVAL"
    assert "follow" not in event["why"]
