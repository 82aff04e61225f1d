"""What path probes may cost other tasks, and how soon Ctrl-C ends a run with many."""
import re

import pytest

# One task reads without pause, and is not traced. Another does so now and then.
BUSY = "dd if=/dev/zero of=/dev/null bs=1 status=none & defer kill $!"
RARE = "sh -c 'for round in $(seq 30); do head -c 1 /dev/zero >/dev/null; sleep 0.1; done'"


def traced(guest, options):
    return guest.trace(f"-k vfs_read {options} -- {RARE}", before=BUSY)


def has_path(event):
    return event["branches"]["complete"]


def test_auto_withdraws_probes_that_cost_other_tasks_too_much(guest):
    result = traced(guest, "--max-overhead 5%")
    paths = [has_path(event) for event in result.events]
    assert "on only in turns" in result.stderr and result.summary["withdrawals"] > 0
    assert False in paths and len(paths) >= 30
    assert f"withdrawn {result.summary['withdrawals']} time" in result.stderr


def test_the_default_is_guarded_and_the_probes_come_back(guest):
    result = guest.trace("-k vfs_read --filter-pid 1 --duration 12s", before=BUSY)
    assert result.summary["withdrawals"] > 1
    assert float(re.search(r"probes cost other tasks ([\d.]+)%", result.stderr)[1]) < 25


def test_soft_has_no_limit_but_says_what_it_cost(guest):
    result = traced(guest, "--branch-source soft")
    assert "withdrawals" not in result.summary and result.summary["overhead_ns"] > 0
    assert all(map(has_path, result.events))


@pytest.mark.parametrize("value", ["0", "-1", "five", "5ms", "nan"])
def test_a_limit_is_a_percentage(guest, value):
    assert "not a percentage" in guest.trace(f"-k vfs_read --max-overhead={value} -- true", status=2).stderr


@pytest.mark.every_kernel
def test_after_ctrl_c_another_process_removes_many_probes(guest):
    """The rig checks that they are all gone once that process has ended."""
    result = guest.run("""
        set -m; mountpoint -q /sys/kernel/debug || mount -t debugfs none /sys/kernel/debug
        lbrtrace -k do_tcp_setsockopt,do_tcp_getsockopt --branch-source soft 2>$SHARED/notices &
        until grep -qs 'lbrtrace: tracing' $SHARED/notices; do sleep 0.1; done
        kill -INT $!; wait $!
        echo armed=$(grep -v DISABLED /sys/kernel/debug/kprobes/list | grep -c do_tcp_)
        lbrtrace -k do_mprotect_pkey --branch-source soft --format json -- mprotect >$SHARED/next
        cat $SHARED/notices""")
    assert "armed=0" in result.stdout and re.search(r"\d+ probes are disarmed; process \d+ removes them", result.stdout)
    assert "killed run" not in result.stderr and all(map(has_path, guest.read("next").events))


@pytest.mark.every_kernel
def test_after_ctrl_c_another_process_removes_the_hooks_of_many_functions(guest):
    """The rig checks that they are all gone once that process has ended."""
    functions = "-k vfs_mkdir,vfs_rmdir,vfs_link,vfs_unlink,vfs_symlink,do_mprotect_pkey --branch-source soft"
    result = guest.run(f"""
        set -m; lbrtrace {functions} 2>$SHARED/notices &
        until grep -qs 'lbrtrace: tracing' $SHARED/notices; do sleep 0.1; done
        kill -INT $!; wait $!
        lbrtrace -k do_mprotect_pkey --branch-source soft --format json -- mprotect >$SHARED/next
        cat $SHARED/notices""")
    assert re.search(r"\d+ hooks are switched off; process \d+ removes them", result.stdout)
    events = guest.read("next").events
    assert "killed run" not in result.stderr and len(events) >= 5 and all(map(has_path, events))
