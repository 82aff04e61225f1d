"""Paths and answers from hardware breakpoints, on a machine without an LBR."""
import re

import pytest

from accuracy.corpus import CORPUS
from accuracy.run import measure
from accuracy.verdict import RIGHT
from harness import ROOT, oracle
from harness.firewall_frames import BLOCKED, DROPPED, PASSED

pytestmark = pytest.mark.every_kernel

FRAMES = DROPPED | PASSED
PIN = "/sys/fs/bpf/traced"
DROPS = "--filter 'retval == XDP_DROP'"
BLOCK = f"bpftool map update name blocked key {' '.join(reversed(BLOCKED.split('.')))} value 1"
# Far apart in the program. With --soak, every drop is tried.
SAMPLE = ["blocked", "x11", "snmp", "routed-icmpv6"]
# Clang 14 leaves these out of the program's line table.
WITHOUT_A_LINE = ["x11", "large-ping"]


def pytest_generate_tests(metafunc):
    if "drop" in metafunc.fixturenames:
        metafunc.parametrize("drop", DROPPED if metafunc.config.getoption("--soak") else SAMPLE)


@pytest.fixture(scope="module", autouse=True)
def frames(guest):
    for name, frame in FRAMES.items():
        (guest.shared / f"{name}.frame").write_bytes(frame)


def load(name):
    script = f"bpftool prog load build/triggers/{name}.bpf.o {PIN}; defer rm -f {PIN}"
    return f"{script}; {BLOCK}" if name == "firewall" else script


def send(names, rounds=1, pause_ms=0, pin=PIN):
    return f"run_frames {pin} {rounds} {pause_ms} " + " ".join(f"$SHARED/{name}.frame" for name in names)


def line_of(program, name):
    """That of the `if` above the `return` whose comment is the name."""
    lines = (ROOT / f"tests/triggers/{program}.bpf.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines) if line.endswith(f"/* {name} */"))


def ask_why(guest, arguments, before, during):
    return guest.run(f"{before}\nstart_lbrtrace why --format json {arguments}\n{{\n{during}\n}} >&2\nstop_lbrtrace")


def certain_lines(result):
    return sorted(cause["why"]["line"] for cause in result.of_type("cause") if cause["why"]["certain"])


def values_of(cause):
    return [value["value"] for value in cause["why"].get("values", [])]


def stepped(names):
    """Leaves the single-step log of each frame, taken before any breakpoint is armed."""
    own = r"grep -E '^(\S+ ){3}bpf_prog_[0-9a-f]{16}' $log"
    steps = "; ".join(f"echo >$log; {send([name])}; {own} >$SHARED/{name}.log" for name in names)
    return f"emulate-lbr; log=/sys/kernel/debug/steplbr; {steps}; emulate-lbr depth=0"


def true_jumps(guest, name):
    return [edge for edge in oracle.edges(oracle.read_log(guest.read(f"{name}.log").stdout)) if edge[2] == "jcc"]


def jumps(event):
    return [edge for edge in oracle.reported_edges(event) if edge[2] == "jcc"]


def test_four_breakpoints_give_whole_paths(guest):
    names = ["ttl", "large-ping", "ping", "web", "arp", "short-ip"]
    trace = guest.trace(f"-p p:{PIN} --why", before=f"{load('two_drops')}; {stepped(names)}",
                        during=f"{send(names)} >$SHARED/verdicts")
    assert guest.read("verdicts").stdout.split() == ["1", "1", "2", "2", "2", "2"]
    for name, event in zip(names, trace.events, strict=True):
        assert (event["branches"]["source"], event["branches"]["complete"]) == ("breakpoints", True)
        assert jumps(event) == true_jumps(guest, name)
    assert [event["why"]["line"] for event in trace.events[:2]] == [line_of("two_drops", name) for name in names[:2]]


def test_a_path_with_gaps_holds_only_jumps_of_its_own_call(guest):
    names = ["ttl", "urgent", "web", "snmp", "routed-icmpv6", "ping"]
    trace = guest.trace(f"-p p:{PIN}", before=f"{load('firewall')}; {stepped(names)}",
                        during=f"{send(names, 30, 30)} >$SHARED/verdicts")
    assert guest.read("verdicts").stdout.split() == ["1" if name in DROPPED else "2" for name in names] * 30
    seen = set()
    for name, event in zip(names * 30, trace.events, strict=True):
        truth = true_jumps(guest, name)
        assert jumps(event) == [edge for edge in truth if edge in jumps(event)]
        assert not event["branches"]["complete"] or jumps(event) == truth
        seen.update(jumps(event))
    assert len(seen) > 4 and not all(event["branches"]["complete"] for event in trace.events)


def test_both_drops_of_an_attached_program(guest):
    pings = "for how in {-t3,-s400}{,,}; do timeout 0.2 busybox ping -c 1 $how 127.0.0.1 || true; done"
    result = ask_why(guest, f"--xdp lo {DROPS}", "attach_xdp two_drops", pings)
    assert certain_lines(result) == [line_of("two_drops", "ttl"), line_of("two_drops", "large-ping")]
    by_line = sorted(result.of_type("cause"), key=lambda cause: cause["why"]["line"])
    # The second is the whole length, or its two bytes.
    assert values_of(by_line[0]) == [3] and values_of(by_line[1]) in ([428], [1, 172])


def test_a_drop_of_the_firewall_is_found_within_twenty_packets(guest, drop):
    [cause] = ask_why(guest, f"-p p:{PIN} {DROPS}", load("firewall"), send([drop, "web"], 20, 40)).of_type("cause")
    why, line = cause["why"], line_of("firewall", drop)
    if drop in WITHOUT_A_LINE and why["line"] != line:
        assert (why["line"], why["certain"]) == (line - 2, False) and "just below" in why["note"]
    else:
        assert (why["line"], why["certain"]) == (line, True)


def test_causes_that_alternate_are_each_found(guest):
    names = ["fragment", "ssh", "udp-loop"]
    result = ask_why(guest, f"-p p:{PIN} {DROPS}", load("firewall"), send(names, 20, 70))
    assert certain_lines(result) == sorted(line_of("firewall", name) for name in names), result


def test_a_single_call_gives_candidates_and_no_answer(guest):
    result = ask_why(guest, f"-p p:{PIN} {DROPS}", load("firewall"), send(["udp-loop"]))
    [cause] = result.of_type("cause")
    assert not cause["why"]["certain"]
    assert line_of("firewall", "udp-loop") in [place["line"] for place in cause["why"]["candidates"]]


def test_a_subprogram(guest):
    result = ask_why(guest, f"-p p:{PIN} {DROPS}", load("drop_large"), send(["large-ping"], 8, 100))
    [cause] = result.of_type("cause")
    assert cause["why"]["certain"] and cause["why"]["source"].strip() == "if (length > 200)"


def test_a_tc_program(guest):
    trace = guest.trace(f"-p p:{PIN} --why", before=load("classify"), during=send(["large-ping"]))
    [event] = trace.events
    assert event["branches"]["complete"] and "skb->len > 200" in event["why"]["source"]


GATEKEEPERS = f"bpftool prog loadall build/triggers/gatekeepers.bpf.o {PIN}; defer rm -r {PIN}"


def test_a_socket_filter(guest):
    result = ask_why(guest, "-p n:sieve --filter 'retval == 0'", GATEKEEPERS,
                     send(["arp", "large-ping", "ping"], 4, 50, f"{PIN}/sieve"))
    assert certain_lines(result) == [line_of("gatekeepers", name) for name in ("not-ip", "long")]


def test_a_cgroup_program(guest):
    attach = f"""{GATEKEEPERS}; group=/sys/fs/cgroup/guarded; mkdir $group; defer rmdir $group
        bpftool cgroup attach $group connect4 pinned {PIN}/doorman
        defer bpftool cgroup detach $group connect4 pinned {PIN}/doorman"""
    connect = """(echo $BASHPID >$group/cgroup.procs
        for to in 1/25 99/7 1/7 1/25 99/7; do : >/dev/udp/127.0.0.$to || true; sleep 0.1; done)"""
    result = ask_why(guest, "-p n:doorman --filter 'retval == 0'", attach, connect)
    assert certain_lines(result) == [line_of("gatekeepers", name) for name in ("mail", "host")]
    assert result.stderr.count("connect: Operation not permitted") == 4


def test_counts_from_turns_are_marked_as_estimates(guest):
    report = guest.run(f"""{load('firewall')}
        start_lbrtrace record --continuous -p p:{PIN} -w /run/turns.lbr; defer rm /run/turns.lbr
        {send(["ttl", "web", "web", "web"], 400, 1)} >/dev/null
        stop_lbrtrace
        lbrtrace report /run/turns.lbr --view source""").stdout

    def count(text):
        return int(re.search(rf"^ +~?([\d,]+) .*{re.escape(text)}", report, re.M)[1].replace(",", ""))
    assert "estimates" in report
    assert count("if (ip->ttl < 2)") == pytest.approx(1600, rel=0.2)
    assert count("if (tcp->doff < 5)") == pytest.approx(1200, rel=0.2)
    assert not re.search(r"^ +~?[1-9][\d,]* .*udp->", report, re.M)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pivot-shared", "pivot-to-folder", "pivot-in-chroot", "enter-with-threads"])
def test_the_body_of_a_system_call(guest, name):
    if guest.kernel == "6.1":
        pytest.skip("the cases are labelled for 6.12 and newest only")
    verdict = measure(guest, next(entry for entry in CORPUS if entry.case.name == name))
    assert verdict.word == RIGHT, str(verdict)


def test_other_tasks_keep_their_debug_registers(guest):
    guest.run("""
        sleep 60 & sleeper=$!; defer kill $sleeper
        start_lbrtrace -s prlimit64 --filter-pid $sleeper
        if hold_registers 4 $sleeper; then exit 1; fi
        other=$BASHPID; holder=$(hold_registers 4 $other); kill $holder
        stop_lbrtrace""")


def test_it_works_with_the_registers_that_others_leave(guest):
    result = ask_why(guest, f"-p p:{PIN} {DROPS}", f"{load('two_drops')}; defer kill $(hold_registers 3)",
                     send(["large-ping"], 10, 100))
    assert result.notices("only 1 of the 4 debug registers")
    assert certain_lines(result) == [line_of("two_drops", "large-ping")]


def test_without_a_free_register_it_says_who_may_hold_them(guest):
    trace = guest.trace(f"-p p:{PIN}", before=f"{load('two_drops')}; defer kill $(hold_registers 4)",
                        during=send(["ttl"]))
    assert trace.notices("debug registers") and "debugger" in trace.stderr
    assert [(event["verdict"], "branches" in event) for event in trace.events] == [("XDP_DROP", False)]


def test_a_program_whose_handlers_the_kernel_skips_is_refused(guest):
    result = guest.run(f"{GATEKEEPERS}; lbrtrace -p n:onlooker --branch-source breakpoints -- true", status=1)
    assert "skips breakpoints" in result.stderr


def test_a_cpu_that_comes_online_gets_them(guest):
    online = "/sys/devices/system/cpu/cpu1/online"
    trace = guest.trace(f"-p p:{PIN}", before=f"{load('two_drops')}; echo 0 >{online}; defer 'echo 1 >{online}'",
                        during=f"echo 1 >{online}; taskset -c 1 {send(['ttl'], 20, 100)}")
    whole = [jumps(event) for event in trace.events if event.get("branches", {}).get("complete")]
    assert len(trace.events) == 20 and trace.events[-1]["branches"]["complete"]
    assert all(each == whole[-1] for each in whole)


@pytest.mark.parametrize("ending", [f"rm {PIN}; {load('drop_large')}; {send(['ttl'])}; stop_lbrtrace",
                                    "stop_lbrtrace KILL || true; sleep 1"], ids=["replaced", "killed"])
def test_nothing_stays_armed(guest, ending):
    guest.run(f"""{load('firewall')}
        start_lbrtrace -p p:{PIN}
        {send(['ttl'], 3, 30)}
        if hold_registers 1; then exit 1; fi
        {ending}
        holder=$(hold_registers 4); kill $holder""")
