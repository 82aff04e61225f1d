"""Capabilities and settings. visit() fails if a run changes a setting."""
import pytest

from harness.guest import LBR_32
from harness.places import (EINVALS, FAILURES, as_user, assert_every_verb_is_refused, assert_every_verb_works,
                            assert_refused, every_verb, lacks, path_sources, results_of, visit)

pytestmark = pytest.mark.every_kernel

# At 3, Debian's kernels keep perf events for CAP_SYS_ADMIN.
NO_PERF = "set_for_now perf_event_paranoid 3"
PERF = "set_for_now perf_event_paranoid 2"
USER_FUNCTION = "-u user_calls:check_size --suppress-lbr -- sh -c 'user_calls >/dev/null'"


def test_an_ordinary_user(guest):
    seen = visit(guest, every_verb(), as_user(), script=f"""
        keep half {as_user('bpf')} lbrtrace {FAILURES} -- mprotect
        keep rootless unshare --map-root-user lbrtrace {FAILURES} -- mprotect""")
    assert_every_verb_is_refused(seen, "privileges", "not root and lacks CAP_BPF and CAP_PERFMON", "sudo")
    assert_refused(seen["half"], "lacks CAP_PERFMON", "grant CAP_PERFMON")
    assert_refused(seen["rootless"], "user namespace", "on the host")


def test_only_cap_bpf_and_cap_perfmon(guest):
    runs = every_verb() | {
        "syscall": "-s mprotect --errors -- mprotect", "raw": "--raw-tracepoint task_rename --suppress-lbr -- mprotect",
        "lsm": "--lsm task_prctl --suppress-lbr -- mprotect", "tracepoint": "-t task:task_rename -- mprotect",
        "programs": "-p '*' -- true", "user": USER_FUNCTION}
    seen = visit(guest, runs, as_user("bpf", "perfmon"), before=NO_PERF, lbr=LBR_32)
    assert_every_verb_works(seen)
    assert results_of(seen["syscall"]) == EINVALS
    for result in seen["trace"], seen["record"], seen["syscall"]:
        notice, = result.notices("no branches")
        assert "CAP_SYSLOG" in notice and path_sources(result) == {None}
    assert [event["args"]["comm"] for event in seen["raw"].expect(0).events][-2:] == ["step-mprotect", "mprotect"]
    assert [event["probe"] for event in seen["lsm"].expect(0).events] == ["task_prctl"] * 2
    assert_refused(seen["tracepoint"], "/sys/kernel/tracing", "--raw-tracepoint")
    assert_refused(seen["programs"], "lacks CAP_SYS_ADMIN", "grant CAP_SYS_ADMIN")
    found = lacks(seen["doctor"])
    if found.pop("uprobe", None):
        assert "grant CAP_SYS_ADMIN" in seen["user"].expect(1).stderr
    else:
        assert results_of(seen["user"]) == [0, -7, 0]
    assert sorted(found) == ["breakpoints", "kallsyms", "kprobe", "lbr", "tracefs"]
    assert "CAP_SYSLOG" in found["kallsyms"]["fix"] and "perf_event_paranoid" in found["lbr"]["fix"]


def test_perf_event_paranoid_costs_the_branches(guest):
    runs = {"trace": f"{FAILURES} -- mprotect", "insisting": f"{FAILURES} --branch-source soft -- mprotect"}
    seen = visit(guest, runs, as_user("bpf", "perfmon", "syslog"), before=NO_PERF, lbr=LBR_32)
    assert results_of(seen["trace"]) == EINVALS and path_sources(seen["trace"]) == {None}
    assert seen["trace"].notices("set kernel.perf_event_paranoid to 2")
    assert "do_mprotect_pkey, without branches" in seen["trace"].stderr
    assert_refused(seen["insisting"], "kernel.perf_event_paranoid is 3", "set kernel.perf_event_paranoid to 2")


def test_cap_syslog_and_perf_events_give_branches(guest):
    runs = {"lbr": f"{FAILURES} -- mprotect", "soft": f"{FAILURES} --branch-source soft -- mprotect"}
    seen = visit(guest, runs, as_user("bpf", "perfmon", "syslog"), lbr=LBR_32,
                 before=f"{PERF}; set_for_now kptr_restrict 1")
    assert {name: path_sources(result) for name, result in seen.items()} == {name: {name} for name in runs}
    assert results_of(seen["lbr"]) == results_of(seen["soft"]) == EINVALS
    assert seen["soft"].notices("one by one")


def test_kptr_restrict_leaves_functions_by_name(guest):
    """fentry cannot take a function that is not in BTF, and kprobe.multi is chosen for more than 16."""
    runs = every_verb() | {
        "insisting": f"{FAILURES} --branch-source lbr -- mprotect",
        "kprobe": "-k '__ia32_sys_getpid,__x64_sys_getpid' --suppress-lbr --output-stack -- sh -c :",
        "namesakes": "-k name_show -- true"}
    if guest.has_kprobe_multi:
        runs["many"] = "-k 'do_m*' --errors --comm step-mprotect --suppress-lbr -- mprotect"
    seen = visit(guest, runs, before="set_for_now kptr_restrict 2", lbr=LBR_32)
    assert_every_verb_works(seen)
    for result in seen["trace"], seen["record"]:
        assert result.notices("no branches in the kernel: kernel.kptr_restrict is 2") and path_sources(result) == {None}
    assert_refused(seen["insisting"], "kernel.kptr_restrict is 2", "set it to 1")
    assert {event["probe"] for event in seen["kprobe"].expect(0).events} == {"__ia32_sys_getpid", "__x64_sys_getpid"}
    assert len(seen["kprobe"].notices("shown without names")) == 1
    assert "several functions have this name, and kernel.kptr_restrict" in seen["namesakes"].expect(1).stderr
    if "many" in runs:
        assert [event["retval"] for event in seen["many"].expect(0).events_of("do_mprotect_pkey")] == EINVALS
    assert sorted(lacks(seen["doctor"])) == ["breakpoints", "kallsyms"]


def test_lockdown(guest):
    """It cannot be undone, so this guest ends here."""
    def lock(level):
        return f"mount -t securityfs none /sys/kernel/security; echo {level} >/sys/kernel/security/lockdown"

    try:
        runs = every_verb() | {"soft": f"{FAILURES} --branch-source soft -- mprotect"}
        mild = visit(guest, runs, enter="unshare --mount", before=lock("integrity"), lbr=LBR_32)
        strict = visit(guest, every_verb(), enter="unshare --mount", before=lock("confidentiality"), lbr=LBR_32,
                       script=f"umount /sys/kernel/security; keep unmounted lbrtrace {FAILURES} -- mprotect")
    finally:
        guest.power_off()
    assert_every_verb_works(mild)
    assert path_sources(mild["trace"]) == {"lbr"} and path_sources(mild["soft"]) == {"soft"}
    assert not lacks(mild["doctor"])
    assert_every_verb_is_refused(strict, "privileges", "lockdown is 'confidentiality'", "lockdown=integrity")
    assert_refused(strict["unmounted"], "lockdown is 'confidentiality'", "lockdown=integrity")
