"""System calls with -s, against strace."""
import re

import pytest

from harness import oracle
from harness.guest import LBR_32

pytestmark = pytest.mark.every_kernel

COMMAND = "setarch -R ls -l /etc/passwd /nonexistent"
STRACE_LINE = re.compile(r"(\w+)\((.*)\) += (\S+)(?: (E[A-Z]+))?")
# These return a process id, or bytes of a pool that may still be filling.
VARYING = {"set_tid_address", "getpid", "getrandom"}


@pytest.fixture(scope="module")
def everything(guest):
    guest.run(f"lbrtrace -s '*' --suppress-lbr --format json -o $SHARED/all.json -- {COMMAND} >/dev/null", status=2)
    guest.run(f"strace -o $SHARED/strace.txt {COMMAND} >/dev/null", status=2)
    expected = [STRACE_LINE.match(line).groups() for line in (guest.shared / "strace.txt").read_text().splitlines()
                if not line.startswith(("+++", "exit_group"))]
    return guest.run("cat $SHARED/all.json"), expected


def test_names_and_results_are_those_of_strace(everything):
    trace, expected = everything
    assert [event["probe"] for event in trace.events] == [name for name, *_ in expected]
    # Addresses repeat only from the second execve on, which setarch makes.
    start = max(index for index, (name, *_) in enumerate(expected) if name == "execve")
    for event, (name, _, result, errno) in list(zip(trace.events, expected))[start:]:
        if name not in VARYING:
            assert event.get("errno") == errno, event
            assert errno or event["retval"] == int(result, 0), event


def test_paths_are_those_of_strace(everything):
    trace, expected = everything
    named = [(event["args"]["filename"], arguments) for event, (name, arguments, *_) in zip(trace.events, expected)
             if name in ("openat", "execve", "newfstatat", "access")]
    assert len(named) > 5 and any(path == "" for path, _ in named)
    assert [pair for pair in named if f'"{pair[0]}"' not in pair[1]] == []


def test_only_the_call_that_never_returns_is_unmatched(everything):
    assert everything[0].summary["unmatched"] == 1


def test_all_calls_take_one_pair_of_programs(guest):
    guest.trace("-s '*' --suppress-lbr --comm nothing", during="bpftool link show >$SHARED/links")
    hooks = re.findall(r"tp '(\w+)'", (guest.shared / "links").read_text())
    assert sorted(hook for hook in hooks if hook.startswith("sys_")) == ["sys_enter", "sys_exit"]


def test_a_32_bit_call_is_never_taken_for_a_64_bit_one(guest):
    trace = guest.trace("-s writev,close --suppress-lbr --errors -- compat_call")
    assert [(event["probe"], event.get("names"), event["args"].get("fd", event["args"].get("arg0")))
            for event in trace.events] == [("syscall32", {"nr": "close"}, 777), ("close", None, 888)]
    assert guest.trace("-s writev --suppress-lbr -- compat_call").events == []


def test_other_spellings_filters_and_both_modes(guest):
    trace = guest.trace("-s 'sys_openat, __x64_sys_openat,' -m both --suppress-lbr --filter 'filename ~ \"/nonex*\"' "
                        "-- cat /nonexistent", status=1)
    assert [(event["probe"], event["phase"], event.get("errno")) for event in trace.events] == [
        ("openat", "entry", None), ("openat", "exit", "ENOENT")]


@pytest.mark.parametrize("source", ["soft", "lbr"])
def test_the_path_reaches_the_function_that_does_the_work(guest, source):
    calls = oracle.calls(oracle.step(guest, "mprotect"), "do_mprotect_pkey")
    trace = guest.trace(f"-s mprotect --errors --why --branch-source {source} -- mprotect", lbr=LBR_32)
    assert len({event["why"]["line"] for event in trace.events}) == 4
    for event, call in zip(trace.events[:3], calls):
        assert event["why"]["symbol"] == "do_mprotect_pkey"
        assert oracle.reported_edges(event)[-len(call) - 1:-1] == oracle.edges(call)


def test_a_misspelt_call_is_an_error(guest):
    assert "openat" in guest.trace("-s opnat", status=1).stderr
