"""lbrtrace lbr and --branch-exclude, against the emulator's log."""
import pytest

from harness import oracle
from harness.guest import LBR_32
from harness.result import Result

KINDS = {"jcc", "rel_call", "ind_call", "return", "ind_jmp", "rel_jmp"}
# The words, and the kinds that the hardware has to record for them.
FILTERS = {
    "": KINDS,
    "user jcc ind_call": KINDS,
    "rel_call ind_call return ind_jmp rel_jmp far": {"jcc"},
    "jcc return rel_jmp far": {"rel_call", "ind_call", "ind_jmp"},
    "kernel jcc ind_jmp rel_jmp far": set(),  # the emulator has no user branches
}
PRELUDE = """
defer rm -rf /sys/fs/bpf/lbrtrace
defer lbrtrace lbr disable
taskset -pc 0 $BASHPID >/dev/null
keep() { local name=$1 status=0; shift; echo "@@$name"; "$@" 2>/run/notices || status=$?
         echo "@@$status"; cat /run/notices; }
lbr() { lbrtrace lbr "$@" --format json; }
step() { echo >/sys/kernel/debug/steplbr; taskset -c 1 mprotect; }
"""
TRACE = "lbrtrace --format json -k do_mprotect_pkey"


def run(guest, script):
    """The result of each command that the script keeps, by name."""
    parts = guest.run(PRELUDE + script, lbr=LBR_32).stdout.split("@@")[1:]
    pairs = [part.split("\n", 1) for part in parts]
    return {name: Result(int(status), stdout, stderr)
            for (name, stdout), (status, stderr) in zip(pairs[::2], pairs[1::2])}


@pytest.fixture(scope="module")
def filtered(guest):
    script = "".join(f"""
        keep 'set {words}' lbrtrace lbr filter {words}
        step
        keep 'log {words}' tail -n 600 /sys/kernel/debug/steplbr
        keep 'dump {words}' lbr dump --cpu 1
        """ for words in [*FILTERS, "call_stack kernel"])
    # Without debug symbols, each dump is quick.
    return run(guest, "mount -t tmpfs none /usr/lib/debug; defer umount /usr/lib/debug\n" + script + """
        keep text lbrtrace lbr dump --cpu 1
        lbr flush
        keep flushed lbr dump --cpu 1
        """)


def logged(result):
    return [tuple(line.split()[:3]) for line in result.stdout.splitlines()]


@pytest.mark.parametrize("words", FILTERS)
def test_a_ring_holds_the_newest_branches_of_the_log(filtered, words):
    ring, = filtered[f"dump {words}"].expect(0).records
    recorded = [edge for edge in logged(filtered[f"log {words}"]) if edge[2] in FILTERS[words]][-32:]
    wanted = [edge for edge in recorded if edge[2] not in words.split()]
    assert len(recorded) == (32 if FILTERS[words] else 0)
    assert oracle.reported_edges(ring) == wanted
    assert (ring["cpu"], ring["depth"], ring["dropped"]) == (1, 32, len(recorded) - len(wanted))
    assert ring["filter"] == words.split()
    assert all(place["symbol"] for place in oracle.reported_places(ring))


def test_the_cost_in_depth_is_named(filtered):
    assert "costs ring depth: jcc, ind_call\n" in filtered["set user jcc ind_call"].stdout
    assert "costs" not in filtered["set rel_call ind_call return ind_jmp rel_jmp far"].stdout


def test_call_stack_and_flush(filtered):
    ring, = filtered["dump call_stack kernel"].expect(0).records
    open_calls = []
    for edge in logged(filtered["log call_stack kernel"]):
        open_calls = open_calls[:-1] if edge[2] == "return" else open_calls + [edge] * (edge[2] in oracle.CALLS)
    assert open_calls and oracle.reported_edges(ring)[-len(open_calls):] == open_calls
    assert "rel_call" in filtered["text"].stdout and " predicted" in filtered["text"].stdout
    assert oracle.reported_edges(filtered["flushed"].expect(0).records[0]) == []


@pytest.fixture(scope="module")
def life(guest):
    return run(guest, f"""
        mount -t tmpfs none /usr/lib/debug; defer umount /usr/lib/debug
        keep never lbr restore
        keep unmounted unshare -m sh -c 'umount -l /sys/fs/bpf; lbrtrace lbr enable'
        lbr filter user jcc >/dev/null
        keep shared {TRACE} --branch-source lbr --branch-exclude jcc,rel_jmp -- mprotect
        lbr filter jcc rel_jmp >/dev/null
        keep clash {TRACE} --branch-source lbr -- mprotect
        echo 0 >/sys/devices/system/cpu/cpu1/online; echo 1 >/sys/devices/system/cpu/cpu1/online
        keep cycled lbr check
        lbr restore >/dev/null
        keep restored lbr check
        keep disable lbr disable
        keep left ls /sys/fs/bpf/lbrtrace
        keep disabled lbr check
        start_lbrtrace -k do_mprotect_pkey --comm nobody --branch-source lbr
        keep taken lbr restore
        stop_lbrtrace
        keep again lbr restore
        keep soft {TRACE} --branch-source soft --branch-filter cond,any_return --branch-exclude return -- mprotect
        """)


def recording(result):
    return [state["recording"] for state in result.of_type("lbr_state")]


def kinds(result):
    return {edge[2] for event in result.expect(0).events for edge in oracle.reported_edges(event)}


def test_a_lost_cpu_is_found_and_restored(life):
    assert recording(life["cycled"].expect(1)) == [True, False]
    assert "offline" in life["cycled"].records[1]["reason"]
    assert recording(life["restored"].expect(0)) == [True, True]
    assert life["restored"].records[1]["filter"] == ["jcc", "rel_jmp"]


def test_disable_leaves_only_the_filter(life):
    assert life["disable"].expect(0).notices("restore") and life["left"].stdout == "filter\n"
    assert recording(life["disabled"].expect(1)) == [False, False]
    assert life["taken"].expect(1).notices("another perf user")
    assert life["again"].expect(0).records[0]["filter"] == ["jcc", "rel_jmp"]


def test_trace_shares_a_ring_or_names_the_conflict(life):
    assert "return" in kinds(life["shared"]) and not kinds(life["shared"]) & {"jcc", "rel_jmp"}
    assert life["clash"].expect(1).notices("'lbrtrace lbr' holds")


def test_exclusion_narrows_a_filter_of_the_software_engine(life):
    assert kinds(life["soft"]) == {"jcc"}


def test_what_is_missing_is_named(life):
    assert life["never"].expect(1).notices("no filter to restore")
    assert "mount -t bpf bpf /sys/fs/bpf" in life["unmounted"].expect(1).stderr
