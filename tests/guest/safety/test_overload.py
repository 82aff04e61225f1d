"""More calls than lbrtrace can pass on. `flood` numbers its calls, so each loss can be checked where it stands."""
import re

import pytest

pytestmark = pytest.mark.slow

CALLS = 200_000
UMASK = "-s umask --comm flood --suppress-lbr"
GROWTH_MAX_KIB = 12 << 10

HELPERS = """
    export ASAN_OPTIONS=$ASAN_OPTIONS:quarantine_size_mb=1
    rm -f /run/returned /run/pipe
    peak() { awk '/VmHWM/ { print "peak", $2 }' /proc/$lbrtrace_pid/status >&2; }
    returned() { echo $(od -An -td8 /run/returned 2>/dev/null || echo 0); }
    # Nobody reads the pipe until `unstall`.
    mkfifo /run/pipe; exec {pipe}<>/run/pipe {reader}</run/pipe {pipe}>&-
    unstall() { cat <&$reader >$SHARED/out & }
"""


def to(verb, destination):
    return f"record -w - >{destination}" if verb == "record" else f"{verb} --format json >{destination}"


def results(guest, lbrtrace, verb):
    return lbrtrace("report", guest.shared / "out", "--format", "json") if verb == "record" else guest.read("out")


def accounted_calls(trace):
    """Checks that each loss stands exactly where calls are missing, and that the summary agrees."""
    position = 0
    for record in trace.records[:-1]:
        if record["type"] == "loss":
            position += record["lost"]
        else:
            assert record["args"]["mask"] == position
            position += 1
    summary = trace.summary
    assert (summary["events"], summary["lost"]) == (len(trace.events), position - len(trace.events))
    assert summary["missed"] == 0
    return position


def counted_calls(stats):
    assert stats.summary["events"] == sum(row["count"] for row in stats.of_type("stat"))
    return stats.summary["events"] + stats.summary["lost"]


def growth(result):
    before, after = map(int, re.findall(r"^peak (\d+)", result.stderr, re.MULTILINE))
    return after - before


@pytest.mark.parametrize("verb", ["trace", "record"])
def test_a_small_buffer_at_full_speed(guest, lbrtrace, verb):
    result = guest.run(f"lbrtrace {to(verb, '$SHARED/out')} {UMASK} --buffer-size 16K -- flood {CALLS}")
    trace = results(guest, lbrtrace, verb)
    assert accounted_calls(trace) == CALLS
    assert result.notices(f"{trace.summary['events']} events, {trace.summary['lost']} lost")


@pytest.mark.parametrize("verb", ["trace", "record"])
def test_a_stalled_reader_and_ctrl_c_with_a_backlog(guest, lbrtrace, verb):
    result = guest.run(HELPERS + f"""
        start_lbrtrace {to(verb, '/run/pipe')} {UMASK} --buffer-size 256K
        peak; flood {CALLS}; peak
        kill -INT $lbrtrace_pid
        unstall; wait_lbrtrace; wait""")
    trace = results(guest, lbrtrace, verb)
    assert accounted_calls(trace) == CALLS and trace.summary["lost"] > 0
    assert growth(result) < GROWTH_MAX_KIB
    assert result.notices("--buffer-size")


def test_stat_with_a_stalled_reader_and_a_new_key_for_every_call(guest):
    result = guest.run(HELPERS + f"""
        start_lbrtrace {to('stat', '/run/pipe')} {UMASK} --by mask --max-keys 1000 -i 50ms --buffer-size 16K
        peak; flood {CALLS}; peak
        kill -INT $lbrtrace_pid
        unstall; wait_lbrtrace; wait""")
    stats = guest.read("out")
    assert counted_calls(stats) == CALLS
    assert {row["count"] for row in stats.of_type("stat") if "mask" in row.get("key", {})} == {1}
    assert growth(result) < GROWTH_MAX_KIB


@pytest.mark.parametrize("verb", ["trace", "stat", "record"])
def test_ctrl_c_in_the_middle_of_a_burst(guest, lbrtrace, verb):
    """The flood goes on, so its own counter can only bracket the moment of the signal."""
    result = guest.run(HELPERS + f"""
        start_lbrtrace {to(verb, '$SHARED/out')} {UMASK} --buffer-size 64K
        flood 0 /run/returned & flood=$!
        until [ $(returned) -gt 20000 ]; do :; done
        returned; stop_lbrtrace; returned; kill $flood""")
    before, after = map(int, result.stdout.split())
    output = results(guest, lbrtrace, verb)
    assert before <= (counted_calls if verb == "stat" else accounted_calls)(output) <= after + 1


def test_a_second_ctrl_c_counts_the_backlog_as_lost(guest):
    guest.run(HELPERS + f"""
        start_lbrtrace {to('trace', '$SHARED/out')} {UMASK} --buffer-size 16M
        kill -STOP $lbrtrace_pid; flood 50000
        kill -INT $lbrtrace_pid; kill -CONT $lbrtrace_pid
        while kill -INT $lbrtrace_pid 2>/dev/null; do sleep 0.3; done
        wait_lbrtrace""")
    assert accounted_calls(guest.read("out")) == 50000


def test_text_shows_a_loss_between_the_calls_around_it(guest):
    result = guest.run(f"""
        start_lbrtrace {UMASK} --buffer-size 16K -o /run/text
        kill -STOP $lbrtrace_pid; flood 5000; kill -CONT $lbrtrace_pid
        until grep -q lost /run/text; do sleep 0.1; done
        flood 1; stop_lbrtrace; cat /run/text; rm /run/text""")
    *kept, loss, last = result.stdout.splitlines()
    assert f"{5000 - len(kept)} events lost" in loss.replace(",", "") and "umask(mask=0)" in last


def test_a_path_that_lost_some_of_its_hits_is_not_called_complete(guest):
    """The long call overflows the buffer while lbrtrace is stopped. The short one after it must be whole again."""
    trace = guest.run("""
        load-specimen; rm -f $SHARED/out
        start_lbrtrace -k lbr_specimen:path_loop --buffer-size 32K --format json -o $SHARED/out
        kill -STOP $lbrtrace_pid; specimen_path loop:5000; kill -CONT $lbrtrace_pid
        until [ -s $SHARED/out ]; do sleep 0.1; done
        specimen_path loop:3; stop_lbrtrace; cat $SHARED/out""")
    assert trace.summary["events"] + trace.summary["lost"] == 2
    assert all(event["branches"]["complete"] == (event["retval"] == 3) for event in trace.events)
    assert trace.events[-1]["retval"] == 3
