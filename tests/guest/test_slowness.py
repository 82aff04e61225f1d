"""`lbrtrace why --slower-than`, given only the call and the limit. One call in 50 of slow_calls.c is slow."""
import re
import shlex

import pytest

from harness import ROOT
from harness.source import Condition

pytestmark = pytest.mark.every_kernel

# Model-labelled, from the kernel's source.
CACHE_MISS = Condition("mm/filemap.c", "filemap_get_pages", r"if \(!folio_batch_count\(fbatch\)\)")
EMPTY_PIPE = Condition("fs/pipe.c", "(anon_)?pipe_read", r"if \(!pipe_empty\(head, tail\)\)")
IOCB_DSYNC = 2
DELAY_NS = 30_000_000
SPIN_NS = 90_000_000


def ask(guest, question, kind, rounds=12, scene=None):
    command = f"lbrtrace why --format json {question} -- slow_calls {kind} {rounds}"
    return guest.run(f"tests/rig/scene {scene} {shlex.quote(command)}" if scene else f"cd /tmp; {command}")


def commonest_causes(result):
    """A busy host stalls the guest in some calls. Those are a cause of their own, which may have the most time."""
    causes = [cause for cause in result.of_type("cause") if "few samples saw it" not in cause.get("why_unknown", "")]
    return sorted(causes, key=lambda cause: -cause["count"])


def main_cause(result):
    cause = commonest_causes(result)[0]
    assert sum(part["ns"] for part in cause["time"]) == pytest.approx(cause["duration_ns"], rel=0.05)
    return cause


def sleep_of(cause):
    return max(cause["time"], key=lambda part: part["asleep_ns"])


def assert_parts_cleanly(cause, strays=0):
    holds = cause["holds_in"]
    assert holds["slow"] == holds["of_slow"] > 1 and holds["fast"] <= strays and holds["of_fast"] > 40, holds


def test_a_synchronous_write(guest):
    cause = main_cause(ask(guest, "-s pwrite64 --slower-than 7ms --runs 3", "sync-write", 20, scene="journal"))
    assert "ext4_sync_file" in cause["through"] and cause["why"]["symbol"] == "ext4_buffered_write_iter"
    [flags] = [value["value"] for value in cause["why"]["values"] if "ki_flags" in value["expr"]]
    assert flags & IOCB_DSYNC
    assert_parts_cleanly(cause)


@pytest.mark.slow
def test_a_page_cache_miss(guest):
    cause = main_cause(ask(guest, "-s pread64 --slower-than 20ms --runs 3", "cache-miss", scene="slow"))
    assert sleep_of(cause)["function"].startswith("folio_wait") and sleep_of(cause)["asleep_ns"] > 45_000_000
    assert cause["woken_by"] == {"interrupt": "null_cmd_timer_expired"}
    assert CACHE_MISS.is_at(guest.source, cause["why"])
    assert_parts_cleanly(cause)


def test_a_contended_lock_blames_no_branch(guest):
    cause = main_cause(ask(guest, "-s flock --slower-than 15ms --runs 3", "file-lock"))
    assert "lock" in sleep_of(cause)["function"] and cause["woken_by"]["comm"] == "holder"
    assert "why" not in cause and "waited for a lock" in cause["why_unknown"]


def test_a_competing_task_blames_no_branch(guest):
    cause = main_cause(ask(guest, "-s poll --slower-than 15ms", "rival", rounds=9))
    assert sum(part["runnable_ns"] for part in cause["time"]) > 0.8 * SPIN_NS
    assert "hog" in (cause["behind"]["comm"], cause["behind"].get("first_comm"))
    assert "why" not in cause and "waited for a CPU" in cause["why_unknown"]


def test_a_rare_long_loop_in_a_user_function(guest):
    cause = main_cause(ask(guest, "-u $(which slow_calls):handle_request --slower-than 5ms --runs 3", "long-loop"))
    assert cause["time"][0]["function"] == "rebuild_index" and cause["time"][0]["asleep_ns"] == 0
    lines = (ROOT / "tests/triggers/slow_calls.c").read_text().splitlines()
    assert lines[cause["why"]["line"] - 1].strip() == "if (stale_entries > 40)"
    assert [(value["expr"], value["value"]) for value in cause["why"]["values"]] == [("stale_entries", 64)]
    assert_parts_cleanly(cause)


@pytest.fixture(scope="module")
def two_causes(guest):
    return ask(guest, "-s read --slower-than 15ms --runs 3 -w $SHARED/slow.lbr", "two-causes", rounds=24)


def test_a_slow_writer_and_a_timer_are_two_causes(guest, two_causes):
    by_function = {sleep_of(cause)["function"].removeprefix("anon_"): cause
                   for cause in commonest_causes(two_causes)[:2]}
    pipe, timer = by_function["pipe_read"], by_function.get("timerfd_read_iter") or by_function["timerfd_read"]
    assert pipe["woken_by"]["comm"] == "writer" and EMPTY_PIPE.is_at(guest.source, pipe["why"])
    # A reader that is stalled just before its read waits less than the limit.
    assert_parts_cleanly(pipe, strays=1)
    assert timer["woken_by"] == {"interrupt": "timerfd_tmrproc"}
    made = 12 * two_causes.of_type("summary")[0]["runs"]
    assert made / 2 < timer["count"] <= made and made / 2 < pipe["count"] <= made


def test_a_recording_gives_the_same_answers(guest, two_causes):
    assert guest.run("lbrtrace report --format json $SHARED/slow.lbr").of_type("cause") == two_causes.of_type("cause")


@pytest.mark.slow
def test_sleeps_agree_with_ftrace(guest):
    result = guest.run("""
        mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing
        log=/sys/kernel/tracing/instances/sleeps
        mkdir $log; defer rmdir $log
        echo mono >$log/trace_clock
        echo 'prev_comm == "slow_calls"' >$log/events/sched/sched_switch/filter
        echo 'comm == "slow_calls"' >$log/events/sched/sched_waking/filter
        printf 'sched_switch\\nsched_waking\\n' >$log/set_event
        lbrtrace why --format json -s read --slower-than 15ms -- slow_calls pipe 1
        cat $log/trace >$SHARED/ftrace""")
    cause = main_cause(result)
    events = re.findall(rf"(\d+\.\d+): (sched_\w+): .*?pid={cause['pid']} ", guest.read("ftrace").stdout)
    sleeps = [1e9 * (float(end) - float(start)) for (start, first), (end, second) in zip(events, events[1:])
              if (first, second) == ("sched_switch", "sched_waking")]
    assert min(abs(ns - sleep_of(cause)["asleep_ns"]) for ns in sleeps) < 0.02 * DELAY_NS
    assert "a higher --runs" in cause["why_unknown"] and result.of_type("summary")[0]["runs"] == 1


@pytest.mark.slow
def test_a_percentile_of_a_running_process(guest):
    result = guest.run("""slow_calls pipe 10000 & defer kill $!
        lbrtrace why --format json -s read --slower-than p99 --filter-pid $!""")
    cause = main_cause(result)
    assert 0.9 * DELAY_NS < cause["limit_ns"] < cause["duration_ns"] and cause["woken_by"]["comm"] == "writer"


def test_calls_that_are_all_fast(guest):
    result = guest.run("lbrtrace why -s read --slower-than 20s -- slow_calls pipe 1")
    assert re.fullmatch(r"0 of the 5\d calls seen took over 20\S*s; the longest took \S+ms\n", result.stdout)
