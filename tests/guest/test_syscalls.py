"""System calls with -s, against strace and the kernel's source and tracefs."""
import json
import re

import pytest

from harness import oracle
from harness.guest import LBR_32

pytestmark = pytest.mark.every_kernel

COMMAND = "setarch -R ls -l /etc/passwd /nonexistent"
STRACE_LINE = re.compile(r"(\w+)\((.*)\) += (\S+)(?: (E[A-Z]+))?")
# These return a process id, or bytes of a pool that may still be filling.
VARYING = {"set_tid_address", "getpid", "getrandom"}
SHORT_TABLE = "build/tests/unit/short_syscall_table"
X32 = 0x40000000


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
    guest.trace("-s '*' --suppress-lbr --comm nothing", during="cat /proc/$lbrtrace_pid/fdinfo/* >$SHARED/links")
    hooks = re.findall(r"tp_name:\s+(\w+)", (guest.shared / "links").read_text())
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


def numbered_calls(guest, arguments, numbers, program="lbrtrace"):
    """The events of those calls that were traced, and the results that the caller got for all."""
    trace = guest.run(f"{program} {arguments} --suppress-lbr --format json -- numbered_calls "
                      + " ".join(map(str, numbers)))
    return trace.events, [int(result) for result in re.findall(r"^result (\S+)", trace.stderr, re.M)]


def source_table(guest):
    """The name and the function of each 64-bit number that has one."""
    text = (guest.source / "arch/x86/entry/syscalls/syscall_64.tbl").read_text()
    return {int(number): (name, function)
            for number, name, function in re.findall(r"^(\d+)\s+(?:common|64)\s+(\w+)[ \t]+sys_(\w+)", text, re.M)}


def listed_parameters(guest, program):
    lines = guest.run(f"{program} list -s '*' --format json").stdout.splitlines()
    return {probe["probe"]: [field["name"] for field in probe["fields"]] for probe in map(json.loads, lines)}


def test_calls_and_parameters_are_those_of_the_running_kernel(guest):
    formats = guest.run("mountpoint -q /sys/kernel/tracing || mount -t tracefs tracefs /sys/kernel/tracing\n"
                        "cat /sys/kernel/tracing/events/syscalls/sys_enter_*/format").stdout
    # Newer kernels add fields with copies of what the parameters point to.
    expected = {function: [name.removeprefix("_") for name in re.findall(r"field:(?!__data_loc)[^;]*\b(\w+);", text)]
                for function, text in re.findall(r"name: sys_enter_(\w+).*?__syscall_nr;(.*?)print fmt", formats, re.S)}
    calls = [(name, function) for name, function in source_table(guest).values() if function in expected]
    assert len(calls) > 300
    learnt, listed = listed_parameters(guest, SHORT_TABLE), listed_parameters(guest, "lbrtrace")
    assert learnt == {function: expected[function] for _, function in calls}
    assert {name: len(listed[name]) for name, _ in calls} == {name: len(expected[function]) for name, function in calls}


@pytest.mark.parametrize("program", ["lbrtrace", SHORT_TABLE])
def test_the_newest_calls_of_the_kernel_are_traced_by_name(guest, program):
    # One that is configured out has only a weak stand-in.
    built = guest.run(r"grep -oP ' T __x64_sys_\K\w+' /proc/kallsyms").stdout.split()
    newest = sorted(call for call in source_table(guest).items() if call[1][1] in built)[-3:]
    names = [name for _, (name, _) in newest]
    events, results = numbered_calls(guest, f"-s {','.join(names)}", [number for number, _ in newest], program)
    assert [(event["probe"], event["retval"]) for event in events] == list(zip(names, results, strict=True))


def test_a_wildcard_leaves_out_no_number(guest):
    expected = {400: "syscall_400", 512: "syscall_other", 600: "syscall_600", 1023: "syscall_other",
                1024: "syscall_other", 99999: "syscall_other", -1: "syscall_other", X32 + 3: "syscallx32",
                X32 + 514: "syscallx32", X32 + 900: "syscallx32", X32 + 5000: "syscall_other", 2**32 + 3: "close"}
    events, results = numbered_calls(guest, "-s '*,syscall_600' --exclude fsync,syscall_700",
                                     [*expected, 74, X32 + 74, 700])
    events = [event for event in events if event["probe"] != "write"][-len(expected):]
    assert [(event["probe"], event["retval"]) for event in events] == list(zip(expected.values(), results))
    for event, number in zip(events, expected):
        assert event["args"].get("nr", number) == number
    assert [event["names"]["nr"] for event in events[7:9]] == ["close", "ioctl"]


def test_a_named_call_is_seen_in_an_x32_task_too(guest):
    events, _ = numbered_calls(guest, "-s ioctl", [X32 + 16, X32 + 514, 514, 16])
    assert [(event["probe"], event.get("names")) for event in events] == [("syscallx32", {"nr": "ioctl"}),
                                                                          ("ioctl", None)]
