"""Every way that a run can end. The harness looks for programs, links and probes; `state` for qdiscs and pins."""
import signal

import pytest

pytestmark = pytest.mark.slow

# A hook, software probes, and at tc a link or, on older kernels, a qdisc with a filter.
TARGETS = "-k lbr_specimen:path_outer --tc lo:ingress"
VERBS = {
    "trace": f"trace {TARGETS} --format json -o",
    "stat": f"stat {TARGETS} --exemplars --format json -o",
    "record": f"record {TARGETS} -w",
}
FLOODED = {
    "trace": "trace -s umask --suppress-lbr --format json -o",
    "stat": "stat -s umask --sum mask --by tid,comm,arg0 -i 20ms --format json -o",
    "record": "record -s umask --suppress-lbr -w",
}
EVENTS = "/sys/kernel/tracing/kprobe_events"
PREPARE = """
    load-specimen
    state() { tc qdisc show; tc filter show dev lo ingress; find /sys/fs/bpf; }
    rm -rf $SHARED/ending; mkdir $SHARED/ending; out=$SHARED/ending/out
    state >/run/before
"""

every_verb = pytest.mark.parametrize("verb", VERBS)


def ending(guest, script, status):
    return guest.run(f"""{PREPARE}
        set +e; (set -e; {script}); status=$?; set -e
        state | diff /run/before - >&2 || exit 99
        exit $status""", status=status)


def last_record(guest, lbrtrace, verb):
    path = guest.shared / "ending/out"
    return (lbrtrace("report", path, "--format", "json") if verb == "record" else guest.read(path)).records[-1]


def files(guest):
    return [path.name for path in (guest.shared / "ending").iterdir()]


@every_verb
@pytest.mark.parametrize("name", ["INT", "TERM", "HUP"])
def test_a_stop_signal_gives_whole_results_and_status_0(guest, lbrtrace, verb, name):
    result = ending(guest, f"start_lbrtrace {VERBS[verb]} $out; specimen_path outer:{{0,7}}; stop_lbrtrace {name}", 0)
    assert last_record(guest, lbrtrace, verb).items() >= {"type": "summary", "events": 2, "lost": 0}.items()
    assert result.notices("2 events, 0 lost") and files(guest) == ["out"]


@every_verb
def test_a_closed_pipe_ends_a_run_that_has_nothing_to_say(guest, verb):
    result = ending(guest, f"""rm -f /run/pipe; mkfifo /run/pipe
        sleep 1000 </run/pipe & reader=$!
        start_lbrtrace {VERBS[verb]} - >/run/pipe
        kill $reader; wait_lbrtrace""", 0)
    assert result.notices("closed the pipe") and not result.notices("error")


def test_head_ends_a_flood(guest):
    result = guest.run("set -o pipefail; flood 0 & lbrtrace -s umask --suppress-lbr --buffer-size 64K | head -n 1")
    assert "umask" in result.stdout and not result.notices("error")


@every_verb
def test_a_full_disk_is_told_at_once_and_what_fitted_reads(guest, lbrtrace, verb):
    """The command outlives the failure, and must neither be killed nor hold the message back."""
    result = ending(guest, f"""
        mkdir -p /run/small; mount -t tmpfs -o size=300k tmpfs /run/small
        defer 'cp /run/small/* $SHARED/ending; umount /run/small'
        lbrtrace {FLOODED[verb]} /run/small/out --tc lo:ingress 2>/run/said -- bash -c '
            until grep -q error /run/said; do flood 5000; done; echo survived' || {{ cat /run/said >&2; exit 1; }}
        """, 1)
    assert result.notices("No space left") and result.stdout == "survived\n"
    last = last_record(guest, lbrtrace, verb)
    assert last["incomplete"] and last["events"] if verb == "record" else last["type"] != "summary"
    assert files(guest) == ["out"]


@every_verb
def test_a_command_that_crashes(guest, lbrtrace, verb):
    result = ending(guest, f"lbrtrace {VERBS[verb]} $out -- bash -c 'specimen_path outer:0; kill -SEGV $$'",
                    128 + signal.SIGSEGV)
    assert result.notices("Segmentation fault") and last_record(guest, lbrtrace, verb)["events"] == 1


@every_verb
def test_a_command_that_cannot_start_spares_the_old_results(guest, verb):
    result = ending(guest, f"""echo old >$out; printf '#!/no/such/shell\\n' >/run/script; chmod +x /run/script
        lbrtrace {VERBS[verb]} $out -- /run/script""", 1)
    assert result.notices("cannot run /run/script") and result.notices("interpreter")
    assert files(guest) == ["out"] and (guest.shared / "ending/out").read_text() == "old\n"


def signalled_at(path, call, name):
    """strace sends the signal at an exact step. LeakSanitizer cannot work under it."""
    return (f"ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 strace -o /dev/null -P {path} "
            f"-e inject={call}:signal={name}:when=1 lbrtrace")


@pytest.mark.parametrize("verb, name", [("trace", "INT"), ("stat", "TERM"), ("record", "HUP")])
def test_a_signal_during_attach_undoes_it_and_starts_no_command(guest, verb, name):
    result = ending(guest, f"{signalled_at(EVENTS, 'write', name)} {VERBS[verb]} $out -- echo ran",
                    128 + signal.Signals["SIG" + name])
    # Where the kernel preempts, the hook is a kprobe too, and is written first.
    step = "attaching" if guest.preempts else "placing probes"
    assert result.notices(f"interrupted while {step}") and not result.stdout and not files(guest)


def test_a_signal_while_planning_is_obeyed_even_in_a_background_job(guest):
    result = ending(guest, f"""trap '' INT
        {signalled_at('/sys/kernel/btf/vmlinux', 'openat', 'INT')} {VERBS['trace']} $out -- echo ran & wait $!""",
                    128 + signal.SIGINT)
    assert not result.stdout and not files(guest)


@every_verb
def test_a_second_signal_gives_up_on_a_reader_that_takes_nothing(guest, verb):
    result = ending(guest, f"""rm -f /run/pipe; mkfifo /run/pipe; exec 7<>/run/pipe
        start_lbrtrace {FLOODED[verb]} - >/run/pipe
        until grep -q pipe_write /proc/$lbrtrace_pid/wchan; do flood 5000; done
        while kill $lbrtrace_pid 2>/dev/null; do sleep 0.3; done
        wait_lbrtrace""", 1)
    assert result.notices("whose reader takes nothing")


def test_one_signal_delivered_twice_still_waits_for_the_command(guest):
    """As timeout(1) does it. Both are pending when lbrtrace wakes."""
    result = ending(guest, """rm -f /run/ready
        start_lbrtrace -s umask --suppress-lbr -- bash -c '
            trap "sleep 1; exit 5" TERM HUP; touch /run/ready; while :; do sleep 0.1; done'
        until [ -e /run/ready ]; do sleep 0.1; done
        for name in STOP TERM HUP CONT; do kill -$name $lbrtrace_pid; done
        wait_lbrtrace""", 5)
    assert not result.notices("leaving")


def test_blocked_signals_and_a_closed_standard_output(guest):
    result = ending(guest, "env --block-signal lbrtrace -s umask --suppress-lbr -- flood 1 >&-", 1)
    assert result.notices("cannot write to standard output: Bad file descriptor")


@every_verb
def test_after_kill_9_nothing_is_armed_and_the_next_run_sweeps(guest, verb):
    result = ending(guest, f"""
        echo 'p:foreign/outer lbr_specimen:path_outer' >>{EVENTS}; defer "echo -:foreign/outer >>{EVENTS}"
        start_lbrtrace {VERBS[verb]} $out -k lbr_specimen:crowd_probed; stop_lbrtrace KILL || true
        grep -q lbrtrace/path {EVENTS}; grep -q lbrtrace/return {EVENTS}
        while grep -qv DISABLED /sys/kernel/debug/kprobes/list || bpftool link | grep -q .; do sleep 0.1; done
        lbrtrace {VERBS[verb]} $out -- true
        cut -d ' ' -f 1 {EVENTS}""", 0)
    assert result.stdout == "p:foreign/outer\n" and result.notices("killed run")
    assert all(name in ("out", "out.old") for name in files(guest))
