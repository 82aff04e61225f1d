"""`record --continuous` without targets, on the emulated LBR, against the emulator's own log."""
import re
from dataclasses import dataclass

import pytest

from harness import oracle
from harness.guest import LBR_16_STALE, LBR_32, NO_LBR
from harness.result import Result

RECORD = "record --continuous -w /tmp/samples.lbr"
CLEAR_LOG = "echo >/sys/kernel/debug/steplbr"
# lbrtrace reads kernel code through test runs, which the emulator steps too. So it is stopped until the log is saved.
SAVE_LOG = "cat /sys/kernel/debug/steplbr >$SHARED/steps"
REPORT = "lbrtrace report /tmp/samples.lbr --format brstack"
ENTRY = re.compile(r"(0x[0-9a-f]+)/(0x[0-9a-f]+)/")


@dataclass
class Recording:
    result: Result
    stacks: list  # each of (from, to), oldest first
    log: list


def record(guest, script, lbr=LBR_32):
    result = guest.run(f"rm -f /tmp/samples.lbr\n{script}\n{REPORT}", lbr=lbr)
    stacks = [[(int(source, 16), int(target, 16)) for source, target in reversed(ENTRY.findall(line))]
              for line in result.stdout.splitlines()]
    log = [oracle.Branch(int(source, 16), int(target, 16), *rest)
           for source, target, *rest in oracle.LOG_LINE.findall((guest.shared / "steps").read_text())]
    return Recording(result, [stack for stack in stacks if stack], log)


def pairs(branches):
    return [(branch.source, branch.target) for branch in branches]


def captured_positions(recording):
    """Where in the log each stack is. Fails unless they are unbroken runs of it, in its order and without overlap."""
    log, positions, start = pairs(recording.log), set(), 0
    for stack in recording.stacks:
        start = next((at for at in range(start, len(log)) if log[at:at + len(stack)] == stack), None)
        assert start is not None, stack
        positions.update(range(start, start + len(stack)))
        start += len(stack)
    return positions


@pytest.fixture(scope="module")
def command(guest):
    script = f"kill -STOP $PPID; {CLEAR_LOG}; taskset 1 mprotect; {SAVE_LOG}; kill -CONT $PPID; exit 7"
    return record(guest, f"export SHARED; lbrtrace {RECORD} -- sh -c '{script}' || echo status $? >&2")


def test_a_descendant_of_the_command_is_sampled_almost_whole(command):
    positions = captured_positions(command)
    calls = oracle.calls(command.log, "do_mprotect_pkey")
    wanted = {id(branch) for call in calls for branch in call}
    assert len(calls) == 5
    assert sum(id(command.log[at]) in wanted for at in positions) >= 0.9 * len(wanted)
    assert max(map(len, command.stacks)) == 32


def test_the_run_says_what_it_captured_and_ends_as_the_command_did(command):
    captured = sum(map(len, command.stacks))
    assert "lbrtrace: tracing sh, a sample of the LBR (32 entries) every 32 " in command.result.stderr
    assert (f"{len(command.stacks)} samples, 0 lost, throttled 0 times; {captured} branches captured, "
            f"{captured * 100 // len(command.log)}% of the {len(command.log)} counted") in command.result.stderr
    assert "status 7" in command.result.stderr


def test_the_whole_machine_is_sampled_until_a_signal_and_a_full_ring_is_a_loss(guest):
    script = f"""start_lbrtrace {RECORD} --buffer-size 4K
        kill -STOP $lbrtrace_pid; {CLEAR_LOG}; taskset 1 mprotect; {SAVE_LOG}
        kill -INT $lbrtrace_pid; kill -CONT $lbrtrace_pid; wait_lbrtrace"""
    recording = record(guest, script, LBR_16_STALE)
    samples, lost = map(int, re.search(r"(\d+) samples, (\d+) lost", recording.result.stderr).groups())
    assert len(captured_positions(recording)) == 16 * samples > 0
    assert lost > 0 and samples + lost >= len(recording.log) // 16


def test_a_pid_is_sampled_alone_and_through_a_branch_filter(guest):
    script = f"""rm -f /tmp/go; mkfifo /tmp/go
        (read -r </tmp/go; exec taskset 1 mprotect) &
        chosen=$!
        start_lbrtrace {RECORD} --filter-pid $chosen --branch-filter cond,ind_jmp
        kill -STOP $lbrtrace_pid; mprotect; {CLEAR_LOG}
        echo >/tmp/go; wait $chosen; {SAVE_LOG}
        kill -CONT $lbrtrace_pid; stop_lbrtrace"""
    recording = record(guest, script)
    wanted = pairs(branch for branch in recording.log if branch.kind in ("jcc", "ind_jmp")
                   or "indirect" in branch.source_name + branch.target_name)
    assert recording.stacks and {pair for stack in recording.stacks for pair in stack} <= set(wanted)
    assert f" {len(recording.log)} counted" in recording.result.stderr


def test_without_an_lbr_it_suggests_targets_and_runs_nothing(guest):
    result = guest.run(f"rm -f /tmp/samples.lbr; lbrtrace {RECORD} -- echo ran || ls /tmp/samples.lbr", lbr=NO_LBR,
                       status=2)
    assert "no LBR" in result.stderr and "--continuous -k" in result.stderr
    assert not result.stdout


@pytest.mark.parametrize("option", ["--errors", "--why", "--comm=sh", "--output-stack", "--branch-source=soft"])
def test_options_for_calls_are_usage_errors(lbrtrace, tmp_path, option):
    result = lbrtrace("record", "--continuous", "-w", tmp_path / "unused", option, status=2)
    assert "does not apply to LBR samples" in result.stderr


def test_hardware_events_leave_the_pmu_to_guests(guest):
    guest.run(f"rm -f /tmp/samples.lbr; strace -v -e perf_event_open -o $SHARED/opens lbrtrace {RECORD} -- true",
              lbr=LBR_32)
    opens = [line for line in (guest.shared / "opens").read_text().splitlines() if "SAMPLE_BRANCH_STACK" in line]
    assert {"disabled=1" in line for line in opens} == {False, True}
    assert [line for line in opens if "exclude_guest=1" not in line] == []
