"""Paths that are rebuilt from a filtered, emulated LBR, on each machine, against the single-step log."""
import statistics

import pytest

from harness.guest import MACHINES
from harness.rebuilt import trace_and_check
from harness.source import MPROTECT

pytestmark = [pytest.mark.slow, pytest.mark.every_kernel]

ERRANDS = """write lseek read pwrite64 pread64 ftruncate fchmod fchown flock fcntl fstatfs close dup dup3 access statx
    utimensat link rename symlink readlink mkdir getdents64 rmdir unlink chdir getcwd inotify_add_watch inotify_init1
    socket setsockopt bind listen getsockname getsockopt connect socketpair sendto poll epoll_ctl epoll_create1 recvfrom
    shutdown pipe2 eventfd2 timerfd_create mmap mprotect madvise mincore munmap getrusage sched_getaffinity getpriority
    kill rt_sigaction""".split()
WITHOUT_LINES = "mount -t tmpfs none /usr/lib/debug; defer 'umount /usr/lib/debug'"


def trace_errands(guest, machine, options=""):
    """Where a wide trace keeps its paths, it is the quicker to attach."""
    names = ["*"] if guest.kernel == "newest" else ERRANDS
    functions = ",".join(f"__x64_sys_{name}" for name in names)
    return trace_and_check(guest, f"-k '{functions}' --comm step-errands --branch-source lbr {options}", "errands",
                           machine.lbr, before=WITHOUT_LINES)


@pytest.fixture(scope="module", params=MACHINES)
def machine(guest, request):
    with guest.playing(MACHINES[request.param]) as machine:
        yield machine


@pytest.fixture(scope="module")
def calls(guest, machine):
    return trace_errands(guest, machine)


def reach(calls):
    """The median number of branches in the paths that do not begin at the start of the function."""
    return statistics.median(len(call.entries) for call in calls if len(call.entries) < len(call.truth))


def test_no_rebuilt_branch_differs_from_the_log(calls):
    assert len({call.event["probe"] for call in calls if call.entries}) >= 50
    assert [call.event["probe"] for call in calls if not call.agrees] == []


def test_only_what_the_code_tells_is_rebuilt(calls):
    entries = [entry for call in calls for entry in call.entries]
    assert not [entry for entry in entries if entry["kind"] == "jcc" and entry.get("rebuilt")]
    assert all(entry.get("rebuilt") for entry in entries if entry["kind"] in ("rel_call", "rel_jmp", "return"))


def test_paths_reach_further_than_the_raw_record(guest, machine, calls):
    raw = trace_errands(guest, machine, "--branch-filter any")
    assert all(call.agrees for call in raw)
    print(f"\n{machine}: a cut path has {reach(calls)} branches, and {reach(raw)} with --branch-filter any")
    # Without thunks the raw record wastes the least.
    assert reach(calls) >= (2.5 if "mitigations=off" in machine.cmdline else 3) * reach(raw)


def test_a_bpf_program_is_rebuilt_whole(guest, machine):
    calls = trace_and_check(guest, "-p n:drop_large --comm 'step*'", "packets.sh || true", machine.lbr,
                            before=f"{WITHOUT_LINES}; attach_xdp drop_large")
    assert len(calls) >= 2 and all(call.agrees and call.event["branches"]["complete"] for call in calls)
    assert any(entry.get("rebuilt") and entry["kind"] == "rel_call" for call in calls for entry in call.entries)


def test_a_static_key_that_is_switched_before_the_code_is_read_invents_no_branch(guest, machine):
    label = "/sys/module/lbr_specimen/parameters/label"
    [call] = trace_and_check(guest, "-k lbr_specimen:path_keyed --branch-source lbr", f"""
        kill -STOP $lbrtrace_pid; echo 1 >{label}; specimen_path keyed:3; echo 0 >{label}; kill -CONT $lbrtrace_pid""",
                             machine.lbr, before=f"{WITHOUT_LINES}; load-specimen")
    assert call.agrees and "path_loop" in [entry.get("from", {}).get("symbol") for entry in call.entries], call.event


def test_four_mprotect_calls_get_four_lines(guest, machine):
    trace = guest.trace("-k do_mprotect_pkey --errors --why --branch-source lbr -- mprotect", lbr=machine.lbr)
    for event, condition in zip(trace.events, MPROTECT, strict=True):
        assert condition.is_at(guest.source, event.get("why", {})) and event["why"]["certain"], event


def test_auto_takes_the_raw_record_only_if_the_tracer_leaves_some_of_it(guest, machine):
    checks = guest.run("lbrtrace doctor --format json", lbr=machine.lbr).of_type("check")
    lbr = next(check for check in checks if check["name"] == "lbr")
    trace = guest.trace("-k do_mprotect_pkey --errors --branch-filter any -- mprotect", lbr=machine.lbr,
                        before=WITHOUT_LINES)
    print(f"\n{machine}: {lbr['detail']}")
    assert (lbr["usable_raw_depth"] == 0) == ("safe-ret" in machine.cmdline) and lbr["usable_depth"] >= 14
    assert {event["branches"]["source"] for event in trace.events} == {"lbr" if lbr["usable_raw_depth"] else "soft"}


def test_the_self_test_passes(guest, machine):
    guest.run("lbrtrace doctor --self-test", lbr=machine.lbr)
