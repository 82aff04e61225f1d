"""-t, --raw-tracepoint and --lsm, against what the traced commands do and what ftrace records."""
import re

import pytest

from harness.guest import LBR_32

pytestmark = pytest.mark.every_kernel

EXEC = "sched:sched_process_exec"
COMMAND = "/bin/sh -c '/bin/cat /etc/passwd /nonexistent >/dev/null 2>&1; exit 0'"


@pytest.fixture(scope="module")
def mixed(guest):
    return guest.trace("-t sched/sched_process_exec,tracepoint:syscalls:sys_enter_openat,sys_exit_openat "
                       f"-t {EXEC} --raw-tracepoint sched_process_exec -s openat --lsm security_bprm_check,file_open "
                       f"--suppress-lbr --output-stack -- {COMMAND}")


def test_a_record_has_its_strings_and_numbers(mixed):
    hits = mixed.events_of(EXEC)
    assert [(hit["phase"], hit["args"]) for hit in hits] == [
        ("hit", {"filename": name, "pid": hit["pid"], "old_pid": hit["pid"]})
        for name, hit in zip(["/bin/sh", "/bin/cat"], hits)]
    assert len(hits) == 2 and mixed.summary["lost"] == 0


def test_raw_arguments_are_named(mixed):
    hits = mixed.events_of("sched_process_exec")
    assert [list(hit["args"]) for hit in hits] == [["p", "old_pid", "bprm"]] * 2
    assert [hit["args"]["old_pid"] for hit in hits] == [hit["pid"] for hit in mixed.events_of(EXEC)]


def test_kinds_mix_in_time_order(mixed):
    cat = [event for event in mixed.events if event["tid"] == mixed.events_of(EXEC)[-1]["tid"]]
    times = [event["time_ns"] for event in cat]
    assert times == sorted(times)
    start = next(index for index, event in enumerate(cat) if event["args"].get("filename") == "/etc/passwd")
    stop = next(index for index, event in enumerate(cat) if event["args"].get("filename") == "/nonexistent")
    # An overlay file system opens the file below it too, so there may be two verdicts.
    opened, verdict, *ends = cat[start:start + 2] + cat[stop - 2:stop]
    assert (opened["probe"], opened["args"]["dfd"]) == ("syscalls:sys_enter_openat", -100)
    assert (verdict["probe"], verdict["retval"]) == ("file_open", 0)
    assert {end["probe"]: end.get("retval", end["args"].get("ret")) for end in ends} == {
        "openat": 3, "syscalls:sys_exit_openat": 3}
    assert len(mixed.events_of("openat")) == len(mixed.events_of("syscalls:sys_enter_openat"))
    assert {event["retval"] for event in mixed.events_of("bprm_check_security")} == {0}


def test_stacks_start_at_the_tracepoint(mixed):
    symbols = {frame.get("symbol", "") for event in mixed.events for frame in event["stack"]}
    assert [name for name in symbols if re.match("(__)?bpf_|perf_|__traceiter|trace_call", name)] == []
    tops = {event["stack"][0]["symbol"] for event in mixed.events if event["probe"].endswith("sched_process_exec")}
    assert len(tops) == 1 and "exec" in tops.pop()


def test_a_module_s_dynamic_arrays_are_those_of_ftrace(guest):
    trace = guest.trace("-t scsi_dispatch_cmd_start --raw-tracepoint scsi_dispatch_cmd_start --suppress-lbr", before="""
        modprobe scsi_mod scan=sync
        mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing
        ftrace=/sys/kernel/tracing/instances/oracle
        mkdir $ftrace
        defer rmdir $ftrace""", during="""
        echo 1 >$ftrace/events/scsi/scsi_dispatch_cmd_start/enable
        modprobe scsi_debug ptype=3
        rmmod scsi_debug
        cat $ftrace/trace >$SHARED/ftrace""")
    expected = [list(bytes.fromhex(raw)) for raw in
                re.findall(r"raw=([0-9a-f ]+)\)", (guest.shared / "ftrace").read_text())]
    assert expected and [hit["args"]["cmnd"] for hit in trace.events_of("scsi:scsi_dispatch_cmd_start")] == expected
    assert [list(hit["args"]) for hit in trace.events_of("scsi_dispatch_cmd_start")] == [["cmd"]] * len(expected)


def test_a_string_field_filters(guest):
    trace = guest.trace(f"-t {EXEC} --filter 'filename ~ \"*/cat\"' --suppress-lbr -- {COMMAND}")
    assert [event["args"]["filename"] for event in trace.events] == ["/bin/cat"]


def test_the_branches_before_a_hit_are_the_kernel_s_own(guest):
    trace = guest.trace("--raw-tracepoint mmap_lock_released --branch-source lbr -- mprotect", lbr=LBR_32)
    paths = [event["branches"] for event in trace.events if event.get("branches", {}).get("entries")]
    assert paths and not any(path["complete"] for path in paths)
    for path in paths:
        assert "mmap_lock" in path["entries"][-1]["to"]["symbol"]
        assert not any(re.match("(__)?bpf_|lbrtrace", entry["to"]["symbol"]) for entry in path["entries"][-2:])


def test_hooks_are_found_whatever_their_function_is_called(guest):
    names = ["cred_prepare", "file_alloc_security", "inode_init_security"]
    assert re.findall(r"(\w+)\(", guest.run(f"lbrtrace list --lsm {','.join(names)}").stdout)[:3] == names


def test_bad_names_and_unsafe_hooks_are_explained(guest):
    output = guest.run("""for target in '-t sched_swich' '--lsm file_opn' '--raw-tracepoint contention_begin'; do
                              lbrtrace $target 2>&1 && exit 1
                          done; true""").stdout
    assert "sched_switch" in output and "file_open" in output and "denied" in output
