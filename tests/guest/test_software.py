"""The software engine on a machine with no LBR, against the emulator's log of the same calls without probes."""
import re

import pytest

from harness import oracle

pytestmark = pytest.mark.every_kernel

EVENTS = "/sys/kernel/tracing/kprobe_events"
LABEL = "/sys/module/lbr_specimen/parameters/label"
LONG_LOOP = 200_000
KEPT_AT_LEAST = 4096

TARGETS = [f"path_{name}" for name in
           "loop switch cold last tail label fixup recurse interrupted sleeper indirect wrapper".split()]
# path_wrapper has no condition of its own, so its callee is followed.
PROBED = {*TARGETS, "path_middle"}
CALLS = f"""
    specimen_path loop:{{0,1,3,5000}} switch:{{0..6}} cold:{{0..2}} last:{{0..2}} tail:{{0,1}} fixup:{{0,1}} recurse:3
    specimen_path handler:0 interrupted:1 sleeper:0 indirect:{{0,1,2,7}} wrapper:{{0,2}} outer:{{0,7}} locked:1
    specimen_path label:0; echo 1 >{LABEL}; specimen_path label:0; echo 0 >{LABEL}; specimen_path label:0"""


def select(*functions):
    return "-k " + ",".join(f"lbr_specimen:{function}" for function in functions)


OUTER = select("path_outer")


def paths(events):
    return [oracle.reported_software_path(event) for event in events]


def true_paths(log, function, probed):
    calls = oracle.calls(log, function)
    assert calls, f"the oracle saw no call of {function}"
    return [oracle.software_path(call, probed) for call in calls]


def assert_whole(events, expected):
    assert paths(events) == expected
    assert {(event["branches"]["source"], event["branches"]["complete"]) for event in events} == {("soft", True)}


def trace_calls(guest, arguments, calls=CALLS, **options):
    return guest.trace(f"{arguments} --comm step-path", before="load-specimen", during=calls, **options)


@pytest.fixture(scope="module")
def log(guest):
    return oracle.step(guest, f"{{ {CALLS}; }}", before="load-specimen")


@pytest.fixture(scope="module")
def trace(guest):
    """The oracle's calls, then the two that it cannot step."""
    return trace_calls(guest, select(*TARGETS), f"{CALLS}\nspecimen_path sleeper:1 loop:{LONG_LOOP}", timeout=300)


def test_the_specimens_are_as_awkward_as_their_names(log):
    def branches(function):
        return [branch for call in oracle.calls(log, function) for branch in call]

    assert len(oracle.calls(log, "path_loop")[-1]) >= 5000
    assert len({tuple(call) for call in oracle.calls(log, "path_switch")}) >= 6
    assert any(branch.source_name.startswith("path_cold.cold") for branch in branches("path_cold"))
    assert any(branch.target_name.startswith("path_inner+") and branch.kind in ("rel_jmp", "jcc")
               for branch in branches("path_tail"))
    assert {oracle.function_of(branch.target_name) for branch in branches("path_indirect")
            if branch.kind == "ind_call"} == {"path_left", "path_right"}
    off, on, off_again = oracle.calls(log, "path_label")
    assert off == off_again != on
    assert [len(oracle.calls(log, f"path_{name}")) for name in ("fixup", "recurse", "interrupted", "sleeper")] == [
        2, 4, 2, 1]


@pytest.mark.parametrize("name", "switch cold tail label recurse indirect wrapper".split())
def test_paths_are_those_of_the_oracle(trace, log, name):
    assert_whole(trace.events_of(f"path_{name}"), true_paths(log, f"path_{name}", PROBED))


def test_the_last_function_of_a_module_is_probed_only_where_that_is_safe(trace, log):
    for event, truth in zip(trace.events_of("path_last"), true_paths(log, "path_last", PROBED), strict=True):
        assert set(oracle.reported_software_path(event)) <= set(truth)
        assert event["branches"]["complete"] == (oracle.reported_software_path(event) == truth)


def test_loops_of_up_to_5000_turns_are_whole(trace, log):
    assert_whole(trace.events_of("path_loop")[:-1], true_paths(log, "path_loop", PROBED))


def test_a_longer_loop_keeps_the_newest_and_says_so(trace, log):
    event = trace.events_of("path_loop")[-1]
    assert event["retval"] == LONG_LOOP
    assert not event["branches"]["complete"] and event["branches"]["flaw"]
    shown, shorter = oracle.reported_software_path(event), true_paths(log, "path_loop", PROBED)[-1]
    assert shown[-KEPT_AT_LEAST:] == shorter[-KEPT_AT_LEAST:]
    assert len(shown) < LONG_LOOP and set(shown) <= set(shorter)


def test_an_exception_fixup_is_a_far_branch(trace, log):
    """The emulator does not log exceptions, so the oracle has every branch but that one."""
    good, bad = trace.events_of("path_fixup")
    expected = true_paths(log, "path_fixup", PROBED)
    assert_whole([good], expected[:1])
    assert bad["errno"] == "EFAULT" and bad["branches"]["complete"]
    assert [edge for edge in oracle.reported_software_path(bad) if edge[2] != "far"] == expected[1]
    [far] = [entry for entry in bad["branches"]["entries"] if entry["kind"] == "far"]
    assert far["from"]["symbol"] == far["to"]["symbol"] == "path_fixup"


def test_an_interrupt_gets_its_own_path_and_stays_out_of_the_tasks(trace, log):
    """Interrupts are not stepped, so the handler is first called as a plain function."""
    handler, task = true_paths(log, "path_interrupted", PROBED)
    assert_whole(trace.events_of("path_interrupted"), [handler, handler, task])


def test_a_call_that_sleeps_and_migrates(trace, log):
    events = trace.events_of("path_sleeper")
    assert [event["retval"] for event in events] == [0, 1]
    assert_whole(events, true_paths(log, "path_sleeper", PROBED) * 2)


def test_nothing_is_lost_and_a_followed_callee_makes_no_events(trace):
    assert trace.summary.items() >= {"lost": 0, "missed": 0, "unmatched": 0}.items()
    assert {event["probe"] for event in trace.events} == set(TARGETS)


@pytest.mark.parametrize("arguments, expected", [
    (select(*TARGETS), PROBED),
    (f"{OUTER} --depth 2", {"path_outer", "path_middle", "path_inner"}),
], ids=["default", "depth"])
def test_the_plan_counts_probes_and_blocks(guest, arguments, expected):
    plan = guest.probed_functions(arguments, before="load-specimen")
    assert set(plan) == expected
    assert all(record["blocks"] > 0 for record in plan.values())
    assert 0 < sum(record["probes"] for record in plan.values()) < sum(record["blocks"] for record in plan.values())


def test_depth_adds_callees_but_never_denied_ones(guest, log):
    trace = trace_calls(guest, f"{select('path_outer', 'path_locked')} --depth 1 --follow '_raw_spin_*lock'",
                        "specimen_path outer:{0,7} locked:1; cat /sys/kernel/debug/kprobes/list >$SHARED/kprobes")
    probed = {"path_outer", "path_middle", "path_locked"}
    assert set(re.findall(r"(\S+)\+0x", (guest.shared / "kprobes").read_text())) == probed
    for function in "path_outer", "path_locked":
        assert_whole(trace.events_of(function), true_paths(log, function, probed))


def test_follow_enters_calls_tail_jumps_and_indirect_calls(guest, log):
    targets = ["path_outer", "path_tail", "path_indirect"]
    trace = trace_calls(guest, f"{select(*targets)} --follow 'path_mid*,path_inner' --follow path_left")
    for function in targets:
        assert_whole(trace.events_of(function),
                     true_paths(log, function, {*targets, "path_middle", "path_inner", "path_left"}))


def test_over_the_budget_auto_traces_without_branches(guest):
    trace = trace_calls(guest, f"{select('path_switch')} --max-probes 1", "specimen_path switch:4")
    assert [(event["errno"], "branches" in event) for event in trace.events] == [("EBUSY", False)]
    assert len(trace.notices("--max-probes")) == 1


def test_over_the_budget_soft_is_an_error(guest):
    trace = guest.trace(f"{select('path_switch')} --max-probes 1 --branch-source soft -- specimen_path switch:4",
                        before="load-specimen", status=1)
    assert trace.notices("--max-probes") and not trace.events


def test_a_bpf_program_takes_no_probes_and_so_gets_breakpoints(guest):
    trace = guest.trace("-p n:drop_large", before="attach_xdp drop_large", during="busybox ping -c 1 -W 1 127.0.0.1")
    assert [(event["verdict"], event["branches"]["source"]) for event in trace.events] == [
        ("XDP_PASS", "breakpoints")] * 2


@pytest.fixture(scope="module")
def crowd(guest):
    """A foreign event, a live run, a killed run and a third run, all on one function. Gives kprobe_events' names."""
    guest.run(f"""
        load-specimen
        echo 'p:foreign/outer lbr_specimen:path_outer' >>{EVENTS}; defer "echo -:foreign/outer >>{EVENTS}"
        start_lbrtrace {OUTER} --format json -o $SHARED/live.json
        cp {EVENTS} $SHARED/events-live
        (start_lbrtrace {OUTER}; stop_lbrtrace KILL) || true
        cp {EVENTS} $SHARED/events-killed
        lbrtrace {OUTER} --format json -o $SHARED/third.json -- specimen_path outer:{{0,7}}
        cp {EVENTS} $SHARED/events-swept
        specimen_path outer:{{0,7}}
        stop_lbrtrace
        cp {EVENTS} $SHARED/events-end""")
    return {stage: set(re.findall(r"^\w+:(\S+)", (guest.shared / f"events-{stage}").read_text(), re.MULTILINE))
            for stage in ("live", "killed", "swept", "end")}


def test_the_next_run_sweeps_only_what_a_killed_one_left(crowd):
    assert {name.split("/")[0] for name in crowd["live"]} == {"foreign", "lbrtrace"}
    assert crowd["killed"] > crowd["live"] == crowd["swept"]
    assert crowd["end"] == {"foreign/outer"}


@pytest.mark.parametrize("run, rounds", [("third", 1), ("live", 2)])
def test_two_runs_on_one_function(guest, log, crowd, run, rounds):
    assert_whole(guest.read(f"{run}.json").events, true_paths(log, "path_outer", {"path_outer"}) * rounds)


def test_it_works_with_no_tracefs_mounted_and_mounts_none(guest, log):
    """In a mount namespace of its own. debugfs goes too, as it mounts tracefs on demand."""
    trace = guest.run(f"""
        load-specimen
        unshare --mount bash -ec '
            umount --lazy /sys/kernel/tracing /sys/kernel/debug
            lbrtrace {OUTER} --format json --branch-source soft -- specimen_path outer:{{0,7}}
            ! grep tracefs /proc/self/mounts >&2'""")
    assert_whole(trace.events, true_paths(log, "path_outer", {"path_outer"}))
