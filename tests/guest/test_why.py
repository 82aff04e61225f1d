"""--why, and the software paths under it, on real failing system calls.

The conditions are model-labelled: each was chosen by reading the kernel's source, not from lbrtrace's output.
"""
import json
from dataclasses import dataclass

import pytest

from harness import oracle
from harness.guest import LBR_32, NO_LBR
from harness.source import MPROTECT, Condition

pytestmark = pytest.mark.every_kernel

BAD_FD = r"if \((!f\.file|!fd_file\(f\)|fd_empty\(f\))\)"


@dataclass(frozen=True)
class Case:
    name: str  # in tests/triggers/failing_calls.c
    probe: str
    condition: Condition | None


def cases(file, function, patterns, probe=None):
    return [Case(name, probe or function, Condition(file, function, pattern)) for name, pattern in patterns.items()]


# In the order of the calls.
LABELLED = [
    *cases("fs/read_write.c", "ksys_lseek", {
        "seek-fd": BAD_FD,
        "seek-how": r"whence <= SEEK_MAX",  # the constant is loaded before its test
    }),
    *cases("fs/file.c", "ksys_dup3", {
        "dup-flags": r"flags & ~O_CLOEXEC",  # shares its return with the next
        "dup-same": r"oldfd == newfd",
        "dup-limit": r"newfd >= rlimit",
        "dup-closed": r"unlikely\(!file\)",  # unlocks on the way out
    }),
    *cases("fs/file.c", "f_dupfd", {"dupfd-high": r"if \(from >= "}),
    *cases("fs/file.c", "alloc_fd", {"dupfd-full": r"if .*fd >= end"}, probe="f_dupfd"),
    *cases("fs/eventfd.c", "eventfd_write", {
        "event-size": r"count (!=|<) sizeof",
        "event-max": r"ucnt == ULLONG_MAX",
        "event-full": r"f_flags & O_NONBLOCK",  # the last test that could have replaced -EAGAIN
    }),
    *cases("fs/open.c", "vfs_fallocate", {
        "alloc-len": r"len <= 0",
        "alloc-mode": r"if \(mode & ~\(?FALLOC_FL_",
        "alloc-read": r"f_mode & FMODE_WRITE",
        "alloc-pipe": r"S_ISFIFO",
        "alloc-char": r"!S_ISREG",
    }),
    *cases("fs/sync.c", "sync_file_range", {
        "sync-flags": r"flags & ~VALID_FLAGS",
        "sync-start": r"\(s64\)offset < 0",
        "sync-pipe": r"!S_ISREG[^;]*S_IS(LNK|DIR)",
    }),
    *cases("mm/fadvise.c", "generic_fadvise", {
        "adv-pipe": r"S_ISFIFO",
        "adv-len": r"len < 0",
        "adv-what": r"switch \(advice\)",  # the first switch: a memfd has no backing device
    }),
    *cases("mm/mlock.c", "apply_vma_lock_flags", {"munlock": r"if \(!vma\)"}),
    *cases("mm/util.c", "strndup_user", {"long-name": r"length > n"}),  # an error pointer
    *cases("net/socket.c", "__sock_create", {"sock-af": r"family >= NPROTO", "sock-type": r"type >= SOCK_MAX"}),
    *cases("net/ipv4/af_inet.c", "inet_shutdown", {
        "shut-how": r"how & ~SHUTDOWN_MASK",
        "shut-idle": r"switch \(sk->sk_state\)",
    }),
    *cases("net/ipv4/af_inet.c", "inet_getname", {"no-peer": r"!inet->inet_dport[^;]*peer == 1"}),
    *cases("net/ipv4/af_inet.c", "inet_dgram_connect", {"conn-short": r"addr_len < sizeof"}),
    *cases("net/unix/af_unix.c", "unix_listen", {
        "unix-anon": r"if \(!(READ_ONCE\()?u->addr",
        "unix-busy": r"sk_state != TCP_CLOSE",
    }),
    *cases("kernel/sys.c", "do_prlimit", {
        "limit-what": r"resource >= RLIM_NLIMITS",
        "limit-soft": r"rlim_cur > new_rlim->rlim_max",
        "limit-open": r"resource == RLIMIT_NOFILE[^;]*sysctl_nr_open",
    }),
    *cases("kernel/signal.c", "do_sigaction", {"sig-number": r"!valid_signal", "sig-kill": r"sig_kernel_only"}),
    *cases("kernel/time/itimer.c", "do_getitimer", {"timer-what": r"switch \(which\)"}, probe="__x64_sys_getitimer"),
    *cases("kernel/sys.c", "ksys_setsid", {"setsid": r"pid_task\(sid, PIDTYPE_PGID\)"}),
    *cases("kernel/pid.c", "pidfd_get_pid", {"pidfd-fd": BAD_FD}),
]
FROM_UNPROBED_CALLEE = Case("pidfd-file", "pidfd_get_pid", None)
# A wrapper that jumps to __do_sys_msync(), which is notrace: the kernel refuses kprobe events there.
FROM_NOTRACE_CALLEE = Case("msync", "__x64_sys_msync", None)
CASES = [*LABELLED, FROM_UNPROBED_CALLEE, FROM_NOTRACE_CALLEE]
PROBES = list(dict.fromkeys(case.probe for case in CASES))
ARGUMENTS = f"-k {','.join(PROBES)} --follow alloc_fd,do_getitimer --comm 'step-*' --errors --why --max-probes 4000"


@pytest.fixture(scope="module")
def reached(guest):
    """Where AppArmor mediates IP sockets, it refuses a short address before the protocol sees it."""
    is_mediated = (guest.source / "security/apparmor/af_inet.c").exists()
    return [case for case in CASES if not (is_mediated and case.name == "conn-short")]


@pytest.fixture(scope="module")
def truth(guest, reached):
    """Each case's call in the oracle's log."""
    log = oracle.step(guest, "failing_calls")
    return {case: call for probe in PROBES
            for case, call in zip([case for case in reached if case.probe == probe], oracle.calls(log, probe),
                                  strict=True)}


@pytest.fixture(scope="module")
def events(guest, reached):
    trace = guest.trace(f"{ARGUMENTS} --branch-source soft -- failing_calls", timeout=300)
    assert [(event["comm"], event["probe"]) for event in trace.events] == [
        (f"step-{case.name}", case.probe) for case in reached]
    return dict(zip(reached, trace.events))


def answer(event):
    if "why" not in event:
        return f"unknown: {event.get('why_unknown')}"
    frames = " < ".join(f"{file}:{line}" for file, line in oracle.reported_frames(event["why"]))
    return f"{frames} ({'certain' if event['why']['certain'] else 'unsure'})"


def test_each_case_has_a_call_and_a_condition_in_this_kernel(guest, reached, truth):
    assert len(truth) == len(reached)
    for case in LABELLED:
        assert 1 <= len(case.condition.lines(guest.source)) <= 3, case


def test_every_software_path_is_that_of_the_oracle(guest, truth, events):
    probed = guest.probed_functions(ARGUMENTS)
    assert {case.name: oracle.reported_software_path(events[case]) for case in events} == {
        case.name: oracle.software_path(truth[case], probed) for case in truth}
    assert {(event["branches"]["source"], event["branches"]["complete"]) for event in events.values()} == {
        ("soft", True)}


def test_why_is_right_nine_times_in_ten_and_else_unsure(guest, events):
    labelled = [case for case in events if case.condition]
    misses = [case for case in labelled if not case.condition.is_at(guest.source, events[case].get("why", {}))]
    print(f"right in {len(labelled) - len(misses)} of {len(labelled)}")
    for case in misses:
        wanted = f"{case.condition.file}:{case.condition.lines(guest.source)[0]}"
        print(f"{case.name:11} {case.probe:21} wanted {wanted:26} got {answer(events[case])}")
    assert [case.name for case in misses if events[case].get("why", {}).get("certain")] == []
    assert len(misses) * 10 <= len(labelled)


def test_each_event_has_an_answer_or_a_reason(events):
    assert [case.name for case, event in events.items() if ("why" in event) == ("why_unknown" in event)] == []


def test_a_value_from_an_unprobed_callee_names_what_to_follow(events):
    why = events[FROM_UNPROBED_CALLEE]["why"]
    assert "pidfd_pid" in why["call"] and "pidfd_pid" in why["follow"]


def test_a_wrapper_of_a_notrace_function_names_it(events):
    assert "__do_sys_msync" in json.dumps([events[FROM_NOTRACE_CALLEE].get(key) for key in ("why", "why_unknown")])


@pytest.mark.parametrize("source, lbr", [("lbr", LBR_32), ("soft", NO_LBR)], ids=["lbr", "soft"])
def test_four_mprotect_calls_get_four_lines(guest, source, lbr):
    trace = guest.trace(f"-k do_mprotect_pkey --errors --why --branch-source {source} -- mprotect", lbr=lbr)
    for event, condition in zip(trace.events, MPROTECT, strict=True):
        assert event["branches"]["source"] == source
        assert condition.is_at(guest.source, event.get("why", {})), (condition, answer(event))


def test_the_body_of_a_system_call_that_takes_no_probes_is_seen_by_the_lbr(guest, events):
    assert "lbr" not in events[FROM_NOTRACE_CALLEE]["why"]["note"]
    [event] = guest.trace("-s msync --branch-source soft --errors --why -- failing_calls", lbr=LBR_32).events
    assert "--branch-source lbr" in event["why"]["note"]
    [event] = guest.trace("-s msync --branch-source lbr --errors --why -- failing_calls", lbr=LBR_32).events
    check = Condition("mm/msync.c", r"SYSCALL_DEFINE3", r"if \(flags & ~")
    assert check.is_at(guest.source, event.get("why", {})), answer(event)


def test_follow_reaches_the_check_that_denied_access(guest):
    [event] = guest.trace("-k proc_pid_readlink --follow '*ptrace_may_access' --errors --why -- denied").events
    assert event["errno"] == "EACCES"
    # The last test before -EPERM. ptrace_has_cap() is inlined, and the caller has none of the ids tested before it.
    check = Condition("kernel/ptrace.c", "__ptrace_may_access", r"if \(ptrace_has_cap")
    assert check.is_at(guest.source, event.get("why", {})), answer(event)
