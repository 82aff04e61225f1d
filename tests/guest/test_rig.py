"""The rig itself: the other tests are worth only as much as these."""
import pytest

from harness import oracle
from harness.guest import LBR_32

pytestmark = pytest.mark.every_kernel


def test_scripts_report_status_and_share_files(guest):
    (guest.shared / "question").write_text("ping")
    result = guest.run("cat $SHARED/question; echo pong >$SHARED/answer; echo oh >&2; exit 3", status=3)
    assert (result.stdout, result.stderr) == ("ping", "oh\n")
    assert (guest.shared / "answer").read_text() == "pong\n"


def test_leftovers_sees_a_probe(guest):
    result = guest.run("""
        echo 'p:forgotten do_mprotect_pkey' >/sys/kernel/tracing/kprobe_events
        defer 'echo >/sys/kernel/tracing/kprobe_events'
        leftovers""")
    assert "forgotten" in result.stdout


def test_oracle_cuts_out_recursive_calls(guest):
    calls = oracle.calls(oracle.step(guest, "specimen", before="load-specimen"), "specimen_recurse")
    assert [sum(branch.kind == "return" for branch in call) for call in calls] == [1, 2, 3, 4]
    assert calls[-1][-1].target_name.startswith("call_all+")


def test_oracle_tells_the_mprotect_calls_apart(guest):
    calls = oracle.calls(oracle.step(guest, "mprotect"), "do_mprotect_pkey")[-5:]
    assert len({tuple(call) for call in calls}) == 5
    for call in calls:
        assert call[-1].target == call[0].source + 5
    [frames] = oracle.frames(guest.vmlinux, [calls[0][0].target - oracle.kaslr_slide(guest)])
    assert frames[-1][0].endswith("mm/mprotect.c")


def test_every_packet_of_a_stepped_task_is_stepped(guest):
    """Left to itself, the kernel receives about one in a hundred in an interrupt or in ksoftirqd."""
    received = guest.run("""
        attach_xdp drop_large
        echo >/sys/kernel/debug/steplbr
        (
            printf step >/proc/self/comm
            exec 3>/dev/udp/127.0.0.1/9
            for _ in {1..300}; do printf %300s >&3; done
        )
        grep -c -- '-> bpf_prog_.*_drop_large+0x0/' /sys/kernel/debug/steplbr""", lbr=LBR_32)
    assert int(received.stdout) >= 600  # each datagram, and its "port unreachable", which the program drops


def test_a_stepped_task_is_not_preempted_inside_a_hook(guest):
    """On its way out of that hook it would call the scheduler, whose branches would fill the window."""
    trace = guest.trace("-k lbr_specimen:specimen_split -- taskset -c 1 specimen 50", lbr=LBR_32, before="""
        load-specimen
        taskset -c 1 chrt -f 1 bash -c 'exec 3<> <(:); while :; do read -t 0.005 -u 3; done' & defer "kill $!" """)
    assert [event["branches"]["complete"] for event in trace.events] == [True] * 50
