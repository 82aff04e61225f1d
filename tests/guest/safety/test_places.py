"""Namespaces, and machines that lack a mount, BTF, fentry or debug symbols."""
import pytest

from harness.guest import LBR_32
from harness.places import (EINVALS, FAILURES, as_user, assert_every_verb_is_refused, assert_every_verb_works,
                            assert_refused, every_verb, lacks, path_sources, results_of, visit)

pytestmark = pytest.mark.every_kernel

PLAIN = f"{FAILURES} --suppress-lbr"
TELL_PID = "sh -c 'echo $$ >>$0; exec mprotect' $SHARED/pids"
HIDE_BTF = "mount -t tmpfs none /sys/kernel/btf"
HIDE_VMLINUX = "mount -t tmpfs none /usr/lib/debug"
# LeakSanitizer looks for its own threads under its own pid in /proc.
NO_LEAK_CHECK = "export ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0"
OLDER_PROCESS = """
    cp $(which user_calls) /run/open/waiter
    /run/open/waiter /run/open/go &
    waiter=$!
    echo $waiter >>$SHARED/pids
    until [ $(cat /proc/*/comm | grep -c waiter) = 1 ]; do sleep 0.05; done
    follow() {
        start_lbrtrace --format json -u waiter:tick --filter-pid $waiter --suppress-lbr --output-ustack
        touch /run/open/go
        wait $waiter
        stop_lbrtrace
    }
    keep older follow"""


def told_pids(guest):
    path = guest.shared / "pids"
    pids = [int(word) for word in path.read_text().split()]
    path.unlink()
    return pids


def assert_ids_of_the_namespace(guest, seen):
    traced, counted, recorded, older = told_pids(guest)
    assert {(event["pid"], event["tid"]) for event in seen["trace"].events} == {(traced, traced)}
    assert [list(row["key"].values()) for row in seen["stat"].of_type("stat")] == [[counted]]
    assert {event["pid"] for event in seen["record"].events} == {recorded}
    events = seen["older"].expect(0).events
    assert [(event["pid"], event["ustack"][1].get("symbol")) for event in events] == [(older, "start_thread")] * 3
    assert len({event["tid"] for event in events} - {older}) == 3


def test_a_container_with_its_own_proc_and_no_btf_or_vmlinux(guest):
    runs = every_verb(PLAIN, TELL_PID) | {"module": "list -k loop:lo_ioctl"}
    seen = visit(guest, runs, enter="unshare --pid --fork --mount-proc", script=OLDER_PROCESS,
                 before=f"modprobe loop; {HIDE_BTF}; {HIDE_VMLINUX}")
    assert_every_verb_works(seen, saying="types come from the bpf system call")
    assert_ids_of_the_namespace(guest, seen)
    assert list(seen["trace"].events[0]["args"]) == ["start", "len", "prot", "pkey"]
    assert "struct block_device *" in seen["module"].expect(0).stdout


def test_a_pid_namespace_with_the_outer_proc(guest):
    seen = visit(guest, every_verb(PLAIN, TELL_PID), enter="unshare --pid --fork", before=NO_LEAK_CHECK,
                 script=OLDER_PROCESS)
    assert_every_verb_works(seen)
    assert_ids_of_the_namespace(guest, seen)


def test_a_task_outside_the_namespace_has_no_ids(guest):
    trace = guest.run(f"""
        mkfifo /run/armed /run/called
        defer rm /run/armed /run/called
        {{ read </run/armed; mprotect; echo >/run/called; }} &
        unshare --pid --fork --mount-proc lbrtrace --format json {PLAIN} --all-tasks -- \\
            sh -c 'echo >/run/armed; read line </run/called'""")
    assert results_of(trace) == EINVALS
    assert [(event["comm"], event.get("pid"), event.get("tid")) for event in trace.events] == [
        ("step-mprotect", None, None)] * 4


def test_without_proc(guest):
    if guest.sanitized:
        pytest.skip("the sanitizers need /proc themselves")
    runs = {"syscall": f"-s mprotect --errors -- {TELL_PID}", "function": f"{FAILURES} -- mprotect"}
    seen = visit(guest, runs, enter="unshare --pid --fork --mount", before="mount -t tmpfs none /proc",
                 script=f"keep user {as_user('bpf', 'perfmon')} lbrtrace -s mprotect -- mprotect")
    assert [event["pid"] for event in seen["syscall"].expect(0).events] == told_pids(guest) * 4
    assert_refused(seen["function"], "/proc/kallsyms", "mount -t proc")
    assert_refused(seen["user"], "/proc does not show", "mount -t proc")


def test_without_tracefs_bpffs_or_debug_symbols(guest):
    """debugfs goes too, as it mounts tracefs on demand. test_software.py has the software engine there."""
    tracepoint = "-t syscalls:sys_exit_mprotect --filter 'ret < 0' --suppress-lbr -- mprotect"
    seen = visit(guest, every_verb() | {"tracepoint": tracepoint}, lbr=LBR_32, enter="unshare --mount",
                 before=f"umount --lazy /sys/kernel/tracing /sys/kernel/debug /sys/fs/bpf; {HIDE_VMLINUX}",
                 script=f"""keep user {as_user('bpf', 'perfmon')} lbrtrace {tracepoint}
                            mount -t tmpfs none /sys
                            keep sysfs lbrtrace {FAILURES} -- mprotect""")
    assert_every_verb_works(seen)
    assert path_sources(seen["trace"]) == path_sources(seen["record"]) == {"lbr"}
    for result in seen["trace"], seen["record"]:
        notice, = result.notices("no source lines")
        assert "-dbg" in notice and "--vmlinux" in notice
        assert '"symbol":"do_mprotect_pkey"' in result.stdout and '"line"' not in result.stdout
    assert list(lacks(seen["doctor"])) == ["debug_symbols"]
    assert [event["args"]["ret"] for event in seen["tracepoint"].expect(0).events] == EINVALS
    assert_refused(seen["user"], "tracefs is not mounted", "mount -t tracefs")
    assert_refused(seen["sysfs"], "/sys/kernel/btf", "mount -t sysfs")


def test_without_cap_sys_admin_hidden_btf_comes_from_vmlinux(guest):
    seen = visit(guest, every_verb(PLAIN), as_user("bpf", "perfmon"), enter="unshare --mount", before=HIDE_BTF)
    assert_every_verb_works(seen, saying="types come from /usr/lib/debug/boot/vmlinux")
    assert [event["args"]["len"] for event in seen["trace"].events] == [4096] * 4


def test_no_btf_anywhere(guest):
    seen = visit(guest, every_verb(), as_user("bpf", "perfmon"), enter="unshare --mount",
                 before=f"{HIDE_BTF}; {HIDE_VMLINUX}")
    assert_every_verb_is_refused(seen, "btf", "BTF of the kernel", "CONFIG_DEBUG_INFO_BTF")
    assert "--vmlinux" in seen["trace"].stderr


def test_a_policy_that_refuses_fentry(guest):
    runs = every_verb() | {"syscall": "-s mprotect --errors -- mprotect"}
    seen = visit(guest, runs, lbr=LBR_32, before="""
        start_lbrtrace --load build/triggers/refuse_fentry.bpf.o -s reboot --suppress-lbr
        defer stop_lbrtrace""")
    assert_every_verb_works(seen, saying="using kprobes, which cost more than fentry: the kernel refuses fentry")
    assert path_sources(seen["trace"]) == path_sources(seen["record"]) == {"lbr"}
    assert list(lacks(seen["doctor"])) == ["fentry"] and "security policy" in lacks(seen["doctor"])["fentry"]["fix"]
    assert results_of(seen["syscall"]) == EINVALS and seen["syscall"].notices("--branch-source soft")
