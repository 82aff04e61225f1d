"""Tracing BPF programs with -p."""
import pytest

from harness import ROOT, oracle
from harness.guest import LBR_32

pytestmark = pytest.mark.every_kernel

SOURCE = (ROOT / "tests/triggers/drop_large.bpf.c").read_text().splitlines()
PIN = "/sys/fs/bpf/drop_large"
PING = "busybox ping -c 1 -W 1 127.0.0.1"
LARGE_PING = f"{PING} -s 400 || true"
BARE = "bare_program /sys/fs/bpf/bare; defer rm /sys/fs/bpf/bare"
TAIL_CALL = """
    bpftool prog loadall build/triggers/tail_call.bpf.o /sys/fs/bpf/tail pinmaps /sys/fs/bpf/tail
    defer 'ip link set lo xdpgeneric off; rm -r /sys/fs/bpf/tail'
    bpftool map update pinned /sys/fs/bpf/tail/jumps key 0 0 0 0 value pinned /sys/fs/bpf/tail/tail_callee
    ip link set lo xdpgeneric pinned /sys/fs/bpf/tail/tail_caller"""


@pytest.fixture(scope="module")
def pings(guest):
    """The first passed and the first dropped packet. xdp.log is the oracle's log of the same loaded program."""
    trace = guest.trace("-p n:drop_large --comm 'step*'", lbr=LBR_32, during="packets.sh", before="""
        attach_xdp drop_large
        echo >/sys/kernel/debug/steplbr; packets.sh; grep bpf_prog_ /sys/kernel/debug/steplbr >$SHARED/xdp.log""")
    return [next(event for event in trace.events if event["verdict"] == name) for name in ("XDP_PASS", "XDP_DROP")]


def own_places(event):
    return [place for place in oracle.reported_places(event) if place.get("symbol") in ("drop_large", "verdict")]


def test_the_passed_and_the_dropped_ping_take_different_paths(pings):
    passed, dropped = pings
    assert (passed["retval"], dropped["retval"]) == (2, 1)
    assert oracle.reported_edges(passed) != oracle.reported_edges(dropped)
    assert passed["branches"]["complete"] and dropped["branches"]["complete"]


def test_jumps_in_a_program_are_those_of_the_oracle(guest, pings):
    logged = {tuple(line.split()[:3]) for line in (guest.shared / "xdp.log").read_text().splitlines()}
    jumps = {edge for event in pings for edge in oracle.reported_edges(event) if edge[2] == "jcc"}
    assert jumps and jumps <= logged


def test_places_have_the_programs_own_names_and_source(pings):
    for event in pings:
        assert {place["symbol"] for place in own_places(event)} == {"drop_large", "verdict"}
        for place in own_places(event):
            assert place["file"].endswith("drop_large.bpf.c")
            assert "line" not in place or place["source"].strip() == SOURCE[place["line"] - 1].strip()
        assert any("line" in place for place in own_places(event))


def test_a_subprogram(guest):
    trace = guest.trace("-p n:drop_large:verdict --suppress-lbr", before="attach_xdp drop_large", during=LARGE_PING)
    assert [(event["args"], event["retval"]) for event in trace.events] == [({"protocol": 1, "length": 428}, 1)]


@pytest.fixture(scope="module")
def plans(guest):
    """What --dry-run makes of each selector, with another program loaded that only `*` may match."""
    guest.run(f"""
        attach_xdp drop_large
        bpftool prog load build/triggers/classify.bpf.o /sys/fs/bpf/other; defer rm /sys/fs/bpf/other
        read -r id _ _ _ _ tag _ < <(bpftool prog show pinned {PIN}); id=${{id%:}}
        holder=$(hold_program {PIN}); defer kill $holder
        plan() {{ lbrtrace --dry-run --suppress-lbr --format json -p "$2" >"$SHARED/plan-$1" 2>&1 || true; }}
        plan bare $id; plan i i:$id; plan id id:$id; plan p p:{PIN}; plan pinned pinned:{PIN}
        plan t t:$tag; plan tag tag:$tag; plan n 'n:drop_l*'; plan name name:drop_large; plan pid pid:$holder
        plan all '*'""")
    return {path.name.removeprefix("plan-"): path.read_text() for path in guest.shared.glob("plan-*")}


@pytest.mark.parametrize("selector", "bare i id p pinned t tag n name pid all".split())
def test_selectors(plans, selector):
    probes = [line for line in plans[selector].splitlines() if '"mechanism"' in line]
    assert sum("drop_large" in probe for probe in probes) == 1, plans[selector]
    assert any("classify" in probe for probe in probes) == (selector == "all")


@pytest.mark.parametrize("selector, words", [
    ("n:drop_lrage", ["drop_lrage", "drop_large"]),
    ("n:drop_large:verdcit", ["verdcit", "verdict"]),
    ("999999", ["999999"]),
    ("p:/sys/fs/bpf/nothing", ["/sys/fs/bpf/nothing"]),
])
def test_a_selector_that_matches_nothing(guest, selector, words):
    result = guest.run(f"attach_xdp drop_large; lbrtrace -p {selector} -- true", status=1)
    assert [word for word in words if word not in result.stderr] == []


def test_tc_verdicts(guest):
    trace = guest.trace("-p n:classify --suppress-lbr", during=f"{PING}; {LARGE_PING}", before="""
        tc qdisc add dev lo clsact; defer tc qdisc del dev lo clsact
        tc filter add dev lo ingress bpf direct-action object-file build/triggers/classify.bpf.o section tc""")
    assert [event["verdict"] for event in trace.events] == ["TC_ACT_OK", "TC_ACT_OK", "TC_ACT_SHOT"]


def test_a_program_without_btf_is_skipped(guest):
    trace = guest.trace("-p '*' --suppress-lbr", before=f"{BARE}; attach_xdp drop_large", during=PING)
    assert [event["verdict"] for event in trace.events] == ["XDP_PASS"] * 2
    assert any("BTF" in notice for notice in trace.notices("bare"))


def test_a_program_unloaded_during_the_run(guest):
    trace = guest.trace("-p n:drop_large -k __x64_sys_umask --suppress-lbr", before="attach_xdp drop_large",
                        during=f"{PING}; ip link set lo xdpgeneric off; rm {PIN}; flood 1")
    assert [event["comm"] == "flood" for event in trace.events] == [False, False, True]


def test_a_tail_called_program_gets_a_warning(guest):
    trace = guest.trace("-p n:tail_callee --suppress-lbr", before=TAIL_CALL, during=PING)
    assert any("tail" in notice.replace("tail_callee", "") for notice in trace.notices("tail_callee"))


def test_a_subprogram_of_a_tail_caller_is_traced_or_refused(guest):
    trace = guest.trace("-p n:tail_caller:is_empty --suppress-lbr", before=TAIL_CALL, during=PING, status=None)
    if trace.status:
        assert any("tail" in notice.replace("tail_caller", "") for notice in trace.notices())
    else:
        assert [event["retval"] for event in trace.events] == [0, 0]


def test_kernel_memory_and_program_tables(guest):
    assert "[  PASSED  ]" in guest.run("build/tests/unit/host_guest_test 2>&1").stdout
