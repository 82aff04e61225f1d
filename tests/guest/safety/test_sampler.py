"""Overload and endings of `record --continuous` without targets, which samples the emulated LBR."""
import signal

import pytest

from harness.guest import LBR_32

pytestmark = pytest.mark.slow

PERIOD = 32
LOG = "/sys/kernel/debug/steplbr"
SAMPLE = "record --continuous -w"
# Each CPU counts its own periods, so everything runs on one. Without debug symbols, each run is quick.
PREPARE = """
    taskset -pc 0 $BASHPID >/dev/null
    mount -t tmpfs none /usr/lib/debug; defer umount /usr/lib/debug
    ln -sf "$(command -v flood)" /run/step-flood
    rm -rf $SHARED/sampler /run/pipe; mkdir $SHARED/sampler; out=$SHARED/sampler/out; mkfifo /run/pipe
"""


def sample(guest, script, status=0):
    return guest.run(PREPARE + script, lbr=LBR_32, status=status)


def summary(guest, lbrtrace):
    return lbrtrace("report", guest.shared / "sampler/out", "--format", "json").summary


def files(guest):
    return [path.name for path in (guest.shared / "sampler").iterdir()]


def test_with_a_stalled_reader_every_period_is_a_sample_or_a_loss(guest, lbrtrace):
    """The signal comes while lbrtrace is blocked, and what runs after it must not count."""
    result = sample(guest, f"""
        exec {{pipe}}<>/run/pipe {{reader}}</run/pipe {{pipe}}>&-
        start_lbrtrace {SAMPLE} - --buffer-size 64K >/run/pipe
        echo >{LOG}
        is_blocked() {{ grep -q pipe_write /proc/$lbrtrace_pid/wchan; }}
        until is_blocked; do /run/step-flood 200; sleep 0.1; done
        /run/step-flood 1000
        kill -INT $lbrtrace_pid; until is_blocked; do sleep 0.1; done
        wc -l <{LOG}
        /run/step-flood 200
        cat <&$reader >$out & wait_lbrtrace; wait""")
    totals = summary(guest, lbrtrace)
    assert totals["events"] and totals["lost"] and not totals.get("incomplete")
    assert totals["events"] + totals["lost"] == int(result.stdout) // PERIOD


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP"])
def test_a_stop_signal_gives_a_whole_recording_and_status_0(guest, lbrtrace, name):
    result = sample(guest, f"start_lbrtrace {SAMPLE} $out; /run/step-flood 10; stop_lbrtrace {name}")
    totals = summary(guest, lbrtrace)
    assert totals["events"] and not totals.get("incomplete") and files(guest) == ["out"]
    assert result.notices(f"{totals['events']} samples, 0 lost")


def test_a_closed_pipe_ends_a_run_that_has_nothing_to_say(guest):
    result = sample(guest, f"""sleep 1000 </run/pipe & reader=$!
        start_lbrtrace {SAMPLE} - >/run/pipe
        kill $reader; wait_lbrtrace""")
    assert result.notices("closed the pipe") and not result.notices("error")


def test_a_full_disk_is_told_at_once_and_what_fitted_reads(guest, lbrtrace):
    """The disk fills once some samples are on it. The command outlives the failure."""
    result = sample(guest, f"""
        mkdir -p /run/small; mount -t tmpfs -o size=8m tmpfs /run/small
        defer 'cp /run/small/out $out; umount /run/small'
        lbrtrace {SAMPLE} /run/small/out 2>/run/said -- bash -c '
            until lbrtrace report /run/small/out --format brstack 2>/dev/null | grep -q 0x; do /run/step-flood 10; done
            cat /dev/zero >/run/small/filler 2>/dev/null
            until grep -q error /run/said; do /run/step-flood 200; done
            echo survived' || {{ cat /run/said >&2; exit 1; }}""", status=1)
    assert result.notices("No space left") and result.stdout == "survived\n"
    totals = summary(guest, lbrtrace)
    assert totals["incomplete"] and totals["events"]


def test_a_command_that_crashes(guest, lbrtrace):
    result = sample(guest, f"lbrtrace {SAMPLE} $out -- bash -c '/run/step-flood 10; kill -SEGV $$'",
                    status=128 + signal.SIGSEGV)
    totals = summary(guest, lbrtrace)
    assert result.notices("Segmentation fault") and totals["events"] and not totals.get("incomplete")


def test_a_command_that_cannot_start_spares_the_old_recording(guest):
    result = sample(guest, f"""echo old >$out; printf '#!/no/such/shell\\n' >/run/script; chmod +x /run/script
        lbrtrace {SAMPLE} $out -- /run/script""", status=1)
    assert result.notices("cannot run /run/script")
    assert files(guest) == ["out"] and (guest.shared / "sampler/out").read_text() == "old\n"


def test_after_kill_9_the_recording_reads_and_the_lbr_is_free(guest, lbrtrace):
    """The emulator refuses a second user whose filter differs."""
    sample(guest, f"""start_lbrtrace {SAMPLE} $out
        until lbrtrace report $out --format brstack 2>/dev/null | grep -q 0x; do /run/step-flood 10; done
        stop_lbrtrace KILL || true
        lbrtrace {SAMPLE} /dev/null --branch-filter cond -- true""")
    totals = summary(guest, lbrtrace)
    assert totals["incomplete"] and totals["events"] and files(guest) == ["out"]
