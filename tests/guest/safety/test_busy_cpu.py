"""Tasks that share a CPU, on a kernel that preempts them inside hooks.

flood's umask(N) returns the mask of the call before, so each event shows whether its result is its own.
"""
import pytest

from harness.guest import LBR_32, NO_LBR

pytestmark = [pytest.mark.every_kernel, pytest.mark.slow]

TASKS, CALLS_EACH = 4, 2500
CALLS = TASKS * CALLS_EACH
MODE = "/sys/kernel/debug/sched/preempt"
FUNCTION = "__x64_sys_umask"
ROOMY = "--buffer-size 32M"


def floods(calls=CALLS_EACH):
    return f"taskset -c 1 sh -c 'umask 0; for i in $(seq {TASKS}); do flood {calls} & done; wait'"


def in_mode(mode):
    return f"""defer "echo $(grep -oP '\\(\\K\\w+' {MODE}) >{MODE}"; echo {mode} >{MODE}"""


def modes(guest):
    return guest.run(f"cat {MODE}").stdout.replace("(", "").replace(")", "").split()


@pytest.fixture(scope="module")
def preempting(guest):
    """A script that keeps the mode that the kernel booted in, if that preempts."""
    return ":" if guest.preempts else in_mode("full")


def shortfall(run):
    return {key: run.summary[key] for key in ("lost", "missed", "unmatched") if run.summary[key]}


def assert_own_results(events):
    assert [event for event in events if event["retval"] != max(event["args"]["mask"] - 1, 0) & 0o777] == []


def busy(guest, before, arguments, calls=CALLS_EACH, lbr=NO_LBR):
    return guest.run(f"{before}\nlbrtrace {arguments} --comm flood --format json -- {floods(calls)}", lbr=lbr)


def test_every_system_call_is_shown_with_its_own_result(guest, preempting):
    run = busy(guest, preempting, f"trace -s umask --suppress-lbr {ROOMY}")
    assert (len(run.events), shortfall(run)) == (CALLS, {})
    assert_own_results(run.events)


def test_every_call_of_a_function_is_shown_in_order(guest, preempting):
    run = busy(guest, preempting, f"trace -k {FUNCTION} --suppress-lbr {ROOMY}")
    results = {}
    for event in run.events:
        results.setdefault(event["pid"], []).append(event["retval"])
    assert list(results.values()) == [[max(call - 1, 0) & 0o777 for call in range(CALLS_EACH)]] * TASKS
    assert not shortfall(run)


@pytest.mark.parametrize("target", ["-s umask", f"-k {FUNCTION}"])
def test_stat_counts_every_call(guest, preempting, target):
    run = busy(guest, preempting, f"stat {target} --hist duration")
    assert ([row["count"] for row in run.of_type("stat") if row["count"]], shortfall(run)) == ([CALLS], {})


@pytest.mark.parametrize("target", ["-s umask", f"-k {FUNCTION}"])
def test_every_call_keeps_its_software_path(guest, preempting, target):
    calls = CALLS_EACH // 5
    run = busy(guest, preempting, f"trace {target} --branch-source soft {ROOMY}", calls)
    assert ([event["branches"]["complete"] for event in run.events], shortfall(run)) == ([True] * TASKS * calls, {})


def test_with_an_lbr_calls_are_missed_but_never_joined(guest, preempting):
    """The trampoline's one argument is the same for all calls of a task."""
    run = busy(guest, preempting, f"trace -s umask {ROOMY}", lbr=LBR_32)
    assert_own_results(run.events)
    assert 0 < len(run.events) < CALLS <= len(run.events) + sum(shortfall(run).values())
    [notice] = run.notices("skips a hook")
    assert "preempted" in notice and "--suppress-lbr" in notice and "fewer" not in notice


def test_a_raw_tracepoint_is_exact_or_names_one_that_is(guest, preempting):
    raw = busy(guest, preempting, "stat --raw-tracepoint sys_enter --filter 'id == 95'")
    assert bool(raw.summary["missed"]) == (raw.summary["events"] < CALLS) == bool(raw.notices("the hook of -t"))
    assert busy(guest, preempting, "stat -t raw_syscalls:sys_enter --filter 'id == 95'").summary["events"] == CALLS


def test_emptying_the_keys_costs_no_call(guest, preempting):
    """lbrtrace shares the CPU, and spends most of its time on the keys."""
    run = guest.run(f"""load-specimen; {preempting}
        taskset -c 1 lbrtrace stat -k lbr_specimen:crowd_work --by 'ticket % 500' --interval 100ms --format json \\
            -o /run/rows -- chrt -f 1 sh -c 'for i in $(seq 200); do crowd call 0 500; sleep 0.01; done'
        tail -n 1 /run/rows; rm /run/rows""")
    assert (run.summary["events"], shortfall(run)) == (200 * 500, {})


def test_a_task_that_is_preempted_in_a_map_joins_no_calls(guest, preempting):
    """A call's ticket decides its result: see tests/rig/specimen/crowd.c."""
    run = guest.run(f"""load-specimen; {preempting}
        lbrtrace stat -k lbr_specimen:crowd_work --by 'retval - 3 * ticket' --format json -- taskset -c 1 sh -c '
            map_reader & crowd call 0 {4 * CALLS}; kill $!'""")
    [row] = run.of_type("stat")
    assert list(row["key"].values()) == [1] and row["count"] < 4 * CALLS
    assert run.notices("reads or writes a BPF map")


@pytest.mark.parametrize("hide", ["", "umount -l /sys/kernel/debug;"])
def test_the_mechanism_follows_the_mode_with_or_without_debugfs(guest, hide):
    exact = "kprobe.multi" if guest.has_kprobe_multi else "kprobe"
    for mode in modes(guest):
        plan = guest.run(f"""{in_mode(mode)}
            unshare -m sh -ec '{hide} lbrtrace -k {FUNCTION} --suppress-lbr --dry-run --format json'""")
        [target] = plan.of_type("probe")
        assert (mode, target["mechanism"]) == (mode, "fentry" if mode in ("none", "voluntary") else exact)


def test_interrupts_that_land_on_lbrtrace_are_traced_and_its_own_calls_are_not(guest):
    """ftrace counts those interrupts for a part of the run. Printing the flood keeps lbrtrace on a CPU."""
    run = guest.run(f"""
        start_lbrtrace --raw-tracepoint local_timer_entry -s umask -s write --suppress-lbr --format json -o /run/own
        cd /sys/kernel/tracing; mkdir instances/own; defer rmdir $PWD/instances/own
        event=instances/own/events/irq_vectors/local_timer_entry
        echo "common_pid == $lbrtrace_pid" >$event/filter; echo 1 >$event/enable
        until grep -c local_timer_entry instances/own/trace >$SHARED/landed; do flood {CALLS_EACH}; done
        stop_lbrtrace; grep '"comm":"lbrtrace"' /run/own; rm /run/own""")
    own = [event["probe"] for event in run.events]
    assert set(own) == {"local_timer_entry"}
    assert len(own) >= int(guest.read("landed").stdout)
