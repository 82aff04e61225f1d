"""Targets, errnos, times and sizes as people type them give what the clean form gives."""
import pytest

# Each form names another target, so that one run shows that none is dropped or taken for another.
CLEAN = """-k vfs_read,vfs_write,vfs_open,vfs_fsync,vfs_mkdir -u build/triggers/mprotect:main \\
    -s openat,close,dup,dup2,dup3,pipe,stat,kill -t 'syscalls:sys_enter_read,sched:sched_switch,sched:sched_wak*' \\
    --raw-tracepoint sched_process_exec,sched_process_fork --exclude dup3,sched_waking"""
TYPED = """–k kprobe:vfs_read, kretprobe:vfs_write , kfunc:vmlinux:vfs_open, —kfunc ' fexit/vfs_fsync , k:vfs_mkdir,' \\
    -u uprobe:build/triggers/mprotect:main, -s sys_openat, __x64_sys_close, SYS_dup, syscalls:sys_enter_dup2, dup3 \\
    -s tracepoint:syscalls:sys_exit_pipe,kprobe:__x64_sys_newstat,__NR_kill \\
    -t syscalls/sys_enter_read, tracepoint:sched:sched_switch -t ‘t:sched:sched_wak*’ \\
    --raw-tracepoint rawtracepoint:sched_process_exec, tp_btf/sched_process_fork \\
    --exclude sys_dup3, sched/sched_waking$'\\r'"""


@pytest.fixture(scope="module")
def runs(guest):
    guest.run(f"""
        lbrtrace --dry-run --suppress-lbr --format json {CLEAN} >$SHARED/clean
        lbrtrace --dry-run --suppress-lbr --format json {TYPED} >$SHARED/typed
        calls() {{ lbrtrace -s mprotect,access --suppress-lbr --format json "$@" -- bash -c 'exec mprotect'; }}
        calls --errors=EINVAL,ENOENT >$SHARED/names
        calls --errors -22, enoent, --buffer-size 4 MiB --comm 'ba*' , 'step*', mprotect >$SHARED/mixed
        lbrtrace stat --errors 22 --by comm, prot, syscalls --format json -s sys_mprotect -- mprotect >$SHARED/stat
        lbrtrace record -s clock_nanosleep --suppress-lbr --slower-than 10 ms --max-size 4 MB -w $SHARED/slow.lbr \\
            --output-arg 10ms --output-arg 0.01s --output-arg '10 ms' --output-arg 10000µs --output-arg '10000 μs' \\
            — sleep 0.02
        lbrtrace report --format json $SHARED/slow.lbr >$SHARED/sleeps
    """)
    return lambda name, *kinds: [record for record in guest.read(name).records
                                 if not kinds or record["type"] in kinds]


def test_targets_give_the_clean_plan(runs):
    assert runs("typed") == runs("clean")
    probes = {record["probe"] for record in runs("clean", "probe")}
    assert {"vfs_mkdir", "main", "stat", "sched:sched_wakeup", "sched_process_fork"} <= probes
    assert not {"dup3", "sched:sched_waking"} & probes


def test_errnos_select_the_same_calls(runs):
    names, mixed = ([(event["probe"], event["retval"]) for event in runs(name, "event")] for name in ("names", "mixed"))
    assert names == mixed and names.count(("mprotect", -22)) == 4 and ("access", -2) in names


def test_a_preset_ends_a_list(runs):
    rows = [record for record in runs("stat") if "key" in record]
    assert sum(row["count"] for row in rows) == 4
    assert all(list(row["key"]) == ["comm", "prot"] for row in rows)


def test_times_are_the_same(runs):
    [event] = runs("sleeps", "event")
    assert list(event["values"].values()) == [10_000_000] * 5
