"""`why` and `--why` begin with the emulated LBR, and turn to probes where it falls short."""
import json

import pytest

from harness.guest import LBR_32

pytestmark = pytest.mark.every_kernel

STEPPED = "ln -sf /bin/busybox /run/step-busybox"


def ask(guest, command, lbr):
    guest.run(f"lbrtrace why --format json -o $SHARED/why.json -- {command}", lbr=lbr, status=None, timeout=300)
    *causes, summary = map(json.loads, guest.read("why.json").stdout.splitlines())
    return causes[0]["why"], summary["runs"]


@pytest.mark.slow
def test_why_needs_one_run_if_the_window_holds_the_condition(guest):
    if not guest.has_kprobe_multi:
        pytest.skip("this kernel has no kprobe.multi, so the first run does not read the LBR")
    guest.run(STEPPED)
    command = f"bash -c 'exec -a hostname /run/step-busybox {'x' * 70}'"
    why, runs = ask(guest, command, LBR_32)
    assert (why["source"], why["certain"], runs) == ("if (len < 0 || len > __NEW_UTS_LEN)", True, 1)


def test_why_goes_on_with_probes_if_it_does_not(guest):
    """The survey is stepped too, which never ends on 6.12 if it hooks a function that handles debug traps."""
    guest.run(STEPPED)
    why, runs = ask(guest, "bash -c 'exec -a mkdir /run/step-busybox /tmp'", LBR_32)
    assert "d_is_positive(dentry)" in why["source"] and why["certain"] and runs > 1, why


def test_a_running_trace_changes_to_probes_when_windows_are_short(guest):
    trace = guest.trace("-k do_sys_openat2 --errors=ENOENT --why --comm step-busybox", lbr=LBR_32,
                        before=STEPPED, during="""
        fail() { (exec -a cat /run/step-busybox /nonexistent/file) || true; }
        for _ in $(seq 60); do
            fail
            ! grep -q lbrtrace /sys/kernel/tracing/kprobe_events || break
            sleep 1
        done
        for _ in 1 2 3 4 5; do sleep 1; fail; done""")
    first, *_, last = trace.events
    assert (first["branches"]["source"], last["branches"]["source"]) == ("lbr", "soft")
    assert last["why"]["certain"] and len(trace.notices("paths now come from probes")) == 1
