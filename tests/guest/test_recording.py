"""lbrtrace record in the guest, and report on the host, which has nothing of the guest's kernel."""
import re
import stat

import pytest

from harness import recording
from harness.guest import LBR_32, NO_LBR

MPROTECT = "-k do_mprotect_pkey --errors --output-stack --output-arg 'prot & 7' --comm step-mprotect"
PROGRAM = "setarch -R mprotect"
# What differs between two runs of one program.
VARYING = re.compile(r'"(time_ns|duration_ns|cpu|pid|tid)":\d+|^[\d:.]+ cpu\d+ +\S+ \d+ +|  in [\d.]+[num]?s$', re.M)
RECORD_CALL = 1


def steady(text):
    return VARYING.sub("", text)


@pytest.mark.parametrize("lbr", [NO_LBR, LBR_32])
def test_a_replay_equals_the_live_output(guest, lbrtrace, lbr):
    select = f"{MPROTECT} --branch-source {'soft' if lbr == NO_LBR else 'lbr'}"
    guest.run(f"rm -f $SHARED/replay.lbr; lbrtrace record {select} -w $SHARED/replay.lbr -- {PROGRAM}", lbr=lbr)
    for view in "", "--why --view source", "--why --view asm --format json":
        live = guest.run(f"lbrtrace {select} {view} -- {PROGRAM}", lbr=lbr).stdout
        replay = lbrtrace("report", guest.shared / "replay.lbr", *view.split()).stdout
        assert live.count("mprotect.c") > 8
        # Where the fourth call's window starts depends on how the process's mappings happen to be stored.
        calls = 3 if lbr == LBR_32 else 4
        assert split_calls(replay)[:calls] == split_calls(live)[:calls]


def split_calls(text):
    return [steady(call) for call in re.split(r'^(?=\d\d:|\{"type")', text, flags=re.M) if call]


def test_the_file_is_private_and_an_old_one_is_kept(guest):
    result = guest.run("""cd /run; umask 0; echo precious >kept.lbr; rm -f kept.lbr.*
        lbrtrace record -s umask --suppress-lbr -w kept.lbr -- flood 3
        lbrtrace record -s no_such_call -w kept.lbr || true
        lbrtrace record -s umask --suppress-lbr -w kept.lbr -- flood 2
        stat -c '%a' kept.lbr; cat kept.lbr.old; ls kept.lbr*; lbrtrace report kept.lbr.old2 | wc -l""")
    assert result.stdout.split() == [f"{stat.S_IRUSR | stat.S_IWUSR:o}", "precious", "kept.lbr", "kept.lbr.old",
                                     "kept.lbr.old2", "3"]
    assert result.notices("kept.lbr.old")


def test_strings_of_calls_that_were_filtered_out_are_not_saved(guest):
    guest.run("lbrtrace record -s openat --suppress-lbr --errors=ENOTDIR -w $SHARED/few.lbr -- "
              "cat /a/long/way/to/a/secret /dev/null/x || true")
    calls = [body for kind, body in recording.records((guest.shared / "few.lbr").read_bytes()) if kind == RECORD_CALL]
    assert len(calls) == 1 and b"/dev/null/x" in calls[0] and b"secret" not in calls[0]


def test_max_size_keeps_the_newest(guest, lbrtrace):
    guest.run("lbrtrace record -s umask --suppress-lbr --max-size 100K --buffer-size 16M -w /run/ring.lbr "
              "-- flood 50000\n"
              "cp /run/ring.lbr $SHARED")
    report = lbrtrace("report", guest.shared / "ring.lbr", "--format", "json")
    masks = [event["args"]["mask"] for event in report.events]
    assert 50 << 10 < (guest.shared / "ring.lbr").stat().st_size <= 100 << 10
    assert masks == list(range(50000 - len(masks), 50000))
    assert report.summary["dropped"] == 50000 - len(masks) > 0


def test_after_kill_9_what_is_a_second_old_reads(guest, lbrtrace):
    guest.run("""start_lbrtrace record -s umask --comm flood --suppress-lbr -w $SHARED/killed.lbr
        flood 100; sleep 2; stop_lbrtrace KILL || true; sleep 0.5""")
    report = lbrtrace("report", guest.shared / "killed.lbr", "--format", "json")
    assert len(report.events) == 100 and report.notices("no summary")


def test_a_continuous_recording_has_all_of_a_million_branches(guest, lbrtrace):
    guest.run("load-specimen; lbrtrace record -k lbr_specimen:path_loop --continuous --buffer-size 32M "
              "-w $SHARED/loop.lbr -- specimen_path loop:1000001", timeout=300)
    text = lbrtrace("report", guest.shared / "loop.lbr", "--why").stdout
    assert "software, complete" in text and "repeated 1,000,000 times" in text
