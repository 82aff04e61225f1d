"""Many calls and tracers at once. A call's ticket decides its result and its path: see tests/rig/specimen/crowd.c."""
import re

import pytest

from harness.result import Result

pytestmark = pytest.mark.slow

WORK = "-k lbr_specimen:crowd_work"
PROBED = "-k lbr_specimen:crowd_probed"
WIDE = f"{WORK} -k 'lbr_specimen:specimen_*'"
PLAIN = "--suppress-lbr"
# Every call that is paired rightly has the key 1.
KEYED = "--by 'retval - 3 * ticket' --hist duration"
SLEEP_REQUEST = 0x1b01
ASLEEP = -1
LEVELS = 70
FRAME_LIMIT = 64
KRETPROBE_LIMIT = 4096
SLEEPERS = 5000
PREEMPTION = "/sys/kernel/debug/sched/preempt"
CPU = "/sys/devices/system/cpu/cpu1/online"


def side_by_side(guest, lbrtrace, runs, load, before=""):
    """Has all of `runs`, which maps names to arguments, trace `load`. A recording is reported on the host."""
    script = ["load-specimen", before]
    for name, arguments in runs.items():
        output = "-w" if arguments.startswith("record") else "--format json -o"
        script.append(f"""
            start_lbrtrace {arguments} {output} /run/{name}.out 2>$SHARED/{name}.err
            {name}=($lbrtrace_pid $lbrtrace_notices)""")
    script.append(load)
    for name in reversed(runs):
        script.append(f"""
            lbrtrace_pid=${{{name}[0]}} lbrtrace_notices=${{{name}[1]}} stop_lbrtrace 2>>$SHARED/{name}.err
            cat /run/{name}.out >$SHARED/{name}.out; rm /run/{name}.out""")
    done = guest.run("\n".join(script), timeout=400, status=None)
    notices = {name: path.read_text() for name in runs if (path := guest.shared / f"{name}.err").exists()}
    assert done.status == 0, (done, notices)

    def printed(name):
        path = guest.shared / f"{name}.out"
        recorded = runs[name].startswith("record")
        return lbrtrace("report", path, "--format", "json").stdout if recorded else path.read_text()
    return {name: Result(0, printed(name), notices[name]) for name in runs}


def spelling(ticket, levels):
    """The callees of crowd_work() and of the calls of it within."""
    bits = [("crowd_zero", "crowd_one")[ticket >> bit & 1] for bit in range(4)]
    middle = ["crowd_sleep"] if levels == ASLEEP else []
    if levels > 1:
        middle = ["crowd_work", *spelling(ticket + 1, levels - 1)]
    return bits[:2] + middle + bits[2:]


def callees(event):
    """The first entry may be the call into the function itself."""
    return [entry["to"]["symbol"] for entry in event["branches"]["entries"]
            if entry["kind"] == "rel_call" and entry["depth"] >= 0]


def true_callees(event):
    ticket, levels = event["args"]["ticket"], event["args"]["levels"]
    if event["probe"] == "crowd_work":
        return spelling(ticket, levels)
    bits = spelling(ticket, 1)
    return [*bits[:2], "crowd_work", *bits[2:]]


def checked_tickets(run):
    """Those of the events, in order. Each must come once, with its own result and its own path or none."""
    for event in run.events:
        assert event["retval"] == 3 * event["args"]["ticket"] + 1, event
        if event.get("branches", {}).get("complete"):
            assert callees(event) == true_callees(event), event
        elif "branches" in event:
            assert event["branches"]["flaw"] and not callees(event), event
    tickets = sorted(event["args"]["ticket"] for event in run.events)
    assert len(set(tickets)) == len(tickets) == run.summary["events"]
    return tickets


def checked_count(run):
    """The number of calls that a run of any kind has reported."""
    if not run.of_type("stat"):
        return len(checked_tickets(run))
    [row] = run.of_type("stat")
    assert list(row["key"].values()) == [1]
    return row["count"]


def shortfall(run):
    return {key: run.summary[key] for key in ("lost", "missed", "unmatched") if run.summary[key]}


def whole_paths(run):
    return sum(event["branches"]["complete"] for event in run.events)


@pytest.fixture(scope="module")
def sleepers(guest, lbrtrace):
    runs = {
        "software": f"record {WORK}",
        "fexit": f"stat {WORK} {KEYED}",
        "kretprobe": f"trace {PROBED} {PLAIN}",
    }
    if guest.has_kprobe_multi:
        runs["multi"] = f"record {WIDE} {PLAIN}"
    # Last to start and first to stop: perf events are skipped, and counted, while another run reads or writes a map.
    runs["syscall"] = f"record -s ioctl --comm crowd {PLAIN}"
    return side_by_side(guest, lbrtrace, runs, f"crowd sleep 0 {SLEEPERS}")


def sleepers_with_paths(guest):
    """A kernel that preempts gives the software engine's targets kretprobes."""
    return KRETPROBE_LIMIT if guest.preempts else SLEEPERS


@pytest.mark.parametrize("name", ["fexit", "multi"])
def test_no_exit_of_5000_sleepers_is_lost(sleepers, name):
    if name not in sleepers:
        pytest.skip("this kernel has no kprobe.multi")
    assert (checked_count(sleepers[name]), shortfall(sleepers[name])) == (SLEEPERS, {})


def test_each_sleeper_keeps_its_path(guest, sleepers):
    run, awaited = sleepers["software"], sleepers_with_paths(guest)
    assert checked_count(run) == whole_paths(run) == awaited
    assert shortfall(run) == {key: SLEEPERS - awaited for key in ("missed", "unmatched") if awaited < SLEEPERS}


def test_sleepers_in_a_system_call(sleepers):
    calls = [event for event in sleepers["syscall"].events if event["args"]["cmd"] == SLEEP_REQUEST]
    assert sorted((event["args"]["arg"], event["retval"]) for event in calls) == [
        (ticket, 3 * ticket + 1) for ticket in range(SLEEPERS)]
    assert not shortfall(sleepers["syscall"])


def test_a_kretprobe_awaits_all_that_the_kernel_allows_and_explains_the_rest(sleepers):
    run, rest = sleepers["kretprobe"], SLEEPERS - KRETPROBE_LIMIT
    assert (checked_count(run), shortfall(run)) == (KRETPROBE_LIMIT, {"missed": rest, "unmatched": rest})
    assert "--mode entry" in run.notices("return probe")[0]


FORKS, HOTPLUGS, CALLS_EACH = 200, 3, 50
ON_CPU_1 = FORKS + HOTPLUGS * CALLS_EACH
RECURSIVE = ON_CPU_1 + CALLS_EACH
LAST = RECURSIVE + LEVELS


@pytest.fixture(scope="module")
def storm(guest, lbrtrace):
    """Forks, CPU hotplug and recursion, under three runs and bpftrace. The runs start with CPU 1 offline."""
    runs = {"trace": f"trace {WORK}", "record": f"record {WORK}", "stat": f"stat {WORK} {KEYED}"}
    return side_by_side(guest, lbrtrace, runs, before=f"""
        mkfifo /run/peer; defer rm /run/peer
        bpftrace -e 'kprobe:crowd_work {{ @calls = count(); }}' -c '/usr/bin/head -n 1 /run/peer' >$SHARED/bpftrace &
        peer=$!
        exec {{hold}}>/run/peer # returns once bpftrace has attached and started its command
        echo 0 >{CPU}; defer 'echo 1 >{CPU}'""", load=f"""
        echo 1 >{CPU}
        crowd fork 0 {FORKS}
        for round in $(seq 0 {HOTPLUGS - 1}); do
            crowd fork $(({FORKS} + round * {CALLS_EACH})) {CALLS_EACH} &
            echo 0 >{CPU}; echo 1 >{CPU}
            wait $!
        done
        taskset -c 1 crowd call {ON_CPU_1} {CALLS_EACH}
        crowd recurse {RECURSIVE} {LEVELS}
        crowd call {LAST} 1
        echo >&$hold; wait $peer""")


@pytest.mark.parametrize("name", ["trace", "record", "stat"])
def test_runs_side_by_side_count_what_bpftrace_does(guest, storm, name):
    calls = int(re.search(r"@calls: (\d+)", (guest.shared / "bpftrace").read_text())[1])
    assert calls == LAST + 1
    assert checked_count(storm[name]) + storm[name].summary["unmatched"] == calls


@pytest.mark.parametrize("name", ["trace", "record"])
def test_forks_hotplug_and_recursion_mix_no_paths(storm, name):
    assert checked_tickets(storm[name]) == [*range(RECURSIVE + FRAME_LIMIT), LAST]
    assert whole_paths(storm[name]) == len(storm[name].events)
    assert {event["cpu"] for event in storm[name].events if ON_CPU_1 <= event["args"]["ticket"] < RECURSIVE} == {1}


@pytest.mark.parametrize("name", ["trace", "record", "stat"])
def test_recursion_past_the_limit_is_counted_and_explained(storm, name):
    assert shortfall(storm[name]) == {"unmatched": LEVELS - FRAME_LIMIT}
    [notice] = storm[name].notices(f"inside {FRAME_LIMIT} traced calls")
    assert f" {LEVELS - FRAME_LIMIT} calls" in notice and "--mode entry" in notice


def test_a_command_keeps_its_whole_storm_and_no_other(guest):
    run = guest.run(f"""
        load-specimen
        mkfifo /run/go; defer rm /run/go
        {{ read </run/go; crowd fork {FORKS} {FORKS}; }} &
        lbrtrace {WORK} {PLAIN} --mode both --format json -- bash -c 'echo >/run/go; crowd fork 0 {FORKS}'
        wait $!""")
    for phase in "entry", "exit":
        assert sorted(event["args"]["ticket"] for event in run.events if event["phase"] == phase) == [*range(FORKS)]
    assert not shortfall(run)


RACING_CALLS = 2000


@pytest.fixture(scope="module")
def race(guest, lbrtrace):
    """Threads on one CPU, which preempt each other inside the hooks, and a timer interrupt that calls too."""
    runs = {"software": f"record {WORK}", "stat": f"stat {WORK} {KEYED}", "kretprobe": f"record {PROBED}"}
    return side_by_side(guest, lbrtrace, runs, f"""
        defer "echo $(grep -oP '\\(\\K\\w+' {PREEMPTION}) >{PREEMPTION}"; echo full >{PREEMPTION}
        taskset -c 1 crowd race 0 {RACING_CALLS} >$SHARED/calls""")


@pytest.mark.parametrize("name", ["software", "stat", "kretprobe"])
def test_interrupts_and_preemption_pair_nothing_wrongly(guest, race, name):
    run, calls = race[name], int((guest.shared / "calls").read_text())
    reported = checked_count(run)
    assert calls > RACING_CALLS and 0 < reported <= calls <= reported + sum(shortfall(run).values())
    assert bool(run.summary["missed"]) == bool(run.notices("skips a hook"))
    if run.events:
        assert {event["args"]["ticket"] < RACING_CALLS for event in run.events
                if event["branches"]["complete"]} == {True, False}


def test_a_module_and_a_program_go_during_the_run(guest, lbrtrace):
    targets = f"{PROBED} -p n:drop_large"
    runs = {"trace": f"trace {targets}", "record": f"record {targets}", "stat": f"stat {targets} --hist duration"}
    done = side_by_side(guest, lbrtrace, runs, before="attach_xdp drop_large", load="""
        # The calls are still unread when their module goes.
        kill -STOP $trace $record
        crowd call 0 20; busybox ping -c 1 -W 1 127.0.0.1
        rmmod lbr_specimen; sleep 0.2; kill -CONT $trace $record
        until [ -s /run/trace.out ]; do sleep 0.1; done
        ip link set lo xdpgeneric off; rm /sys/fs/bpf/drop_large
        load-specimen
        crowd call 20 20; busybox ping -c 1 -W 1 127.0.0.1""")
    assert {row["probe"]: row["count"] for row in done["stat"].of_type("stat")} == {"crowd_probed": 20, "drop_large": 2}
    for run in done["trace"], done["record"]:
        assert [(event["args"]["ticket"], event["retval"], callees(event)) for event in run.events[:20]] == [
            (ticket, 3 * ticket + 1, true_callees(event)) for ticket, event in enumerate(run.events_of("crowd_probed"))]
        assert [event["verdict"] for event in run.events[20:]] == ["XDP_PASS"] * 2
    for run in done.values():
        assert run.notices("lbr_specimen was unloaded") and not shortfall(run)
