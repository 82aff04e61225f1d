"""A tracer that adds and removes hooks and batches of probes while it runs."""
import shlex

import pytest

from harness import oracle

pytestmark = pytest.mark.every_kernel

DRIVER = "build/tests/unit/changing_probes"
RUN = "run failing_calls"
# Each run of the trigger, with the functions that have probes for each hooked function then.
STEPS = [
    (f"hook f_dupfd {RUN}", {"f_dupfd": {"f_dupfd"}}),
    (f"probe alloc_fd,f_dupfd {RUN}", {"f_dupfd": {"f_dupfd", "alloc_fd"}}),
    (f"hook ksys_dup3 {RUN}", {"f_dupfd": {"f_dupfd", "alloc_fd"}, "ksys_dup3": {"ksys_dup3"}}),
    (f"unprobe {RUN}", {"f_dupfd": {"f_dupfd"}, "ksys_dup3": {"ksys_dup3"}}),
    (f"unhook probe alloc_fd {RUN}", {"f_dupfd": {"f_dupfd", "alloc_fd"}}),
]


@pytest.fixture(scope="module")
def live(guest):
    return guest.run(f"{DRIVER} $SHARED/changing.lbr 'step-*' {' '.join(steps for steps, _ in STEPS)} unprobe")


def test_each_path_is_that_of_the_single_step_log(guest, live):
    log = oracle.step(guest, "failing_calls")
    for function in "f_dupfd", "ksys_dup3":
        expected = [oracle.software_path(call, probed[function]) for _, probed in STEPS if function in probed
                    for call in oracle.calls(log, function)]
        assert [oracle.reported_software_path(event) for event in live.events_of(function)] == expected != []
    assert all(event["branches"]["complete"] for event in live.events)
    assert [live.summary[key] for key in ("lost", "missed", "unmatched")] == [0, 0, 0]


def test_the_probes_did_change_what_is_seen(live):
    lengths = [len(event["branches"]["entries"]) for event in live.events if event["comm"] == "step-dupfd-full"]
    assert lengths[0] == lengths[3] < lengths[1] == lengths[2] == lengths[4]


def test_a_recording_of_it_replays(guest, live, lbrtrace):
    assert lbrtrace("report", guest.shared / "changing.lbr", "--format", "json").records == live.records


def test_a_call_that_loses_its_probes_gets_a_gap(guest):
    """The call sleeps inside do_nanosleep() while that function's probes are removed."""
    start = shlex.quote("/run/sleeper 100 & echo $! >/run/sleeper.pid\n"
                        "until grep -q nanosleep /proc/$!/stack; do sleep 0.1; done")
    end = shlex.quote("kill $(cat /run/sleeper.pid)\n"
                      "while grep -sq nanosleep /proc/$(cat /run/sleeper.pid)/stack; do sleep 0.1; done")
    [event] = guest.run(f"cp /bin/sleep /run/sleeper\n{DRIVER} /run/sleeper.lbr sleeper hook hrtimer_nanosleep "
                        f"probe do_nanosleep run {start} unprobe run {end}").events
    assert not event["branches"]["complete"] and "removed" in event["branches"]["flaw"]
    assert [entry for entry in event["branches"]["entries"]
            if entry["kind"] == "return" and entry["from"]["symbol"] == "do_nanosleep"] == []
