"""--tree against the emulator's single-step log, and against functions whose calls are known."""
import json

import pytest

from harness import oracle, recording

pytestmark = pytest.mark.every_kernel

MPROTECT = "-k do_mprotect_pkey --tree --depth 2"
RECORD_CALLEE = 15


def walk(call):
    yield call
    for inner in call["calls"]:
        yield from walk(inner)


def shape(call):
    return call["function"], [shape(inner) for inner in call["calls"]]


def true_shape(branches, hooked, depth):
    """Nests the entries of hooked functions in one of `oracle.calls`. A tail jump ends with the call that made it."""
    top = []
    open_calls, frames = [(-1, top)], 0
    for branch in branches:
        frames += branch.kind in oracle.CALLS
        if branch.kind == "return":
            open_calls = [call for call in open_calls if call[0] < frames]
            frames -= 1
        elif branch.target in hooked:
            inner = []
            if len(open_calls) <= depth + 1:
                open_calls[-1][1].append((hooked[branch.target], inner))
            open_calls.append((frames, inner))
    return top[0]


@pytest.fixture(scope="module")
def recorded(guest):
    guest.run(f"lbrtrace record {MPROTECT} -w $SHARED/tree.lbr -- mprotect")
    return guest.shared / "tree.lbr"


@pytest.fixture(scope="module")
def specimen(guest):
    return guest.trace("-k lbr_specimen:call_all,lbr_specimen:specimen_recurse --tree --depth 2 -- specimen",
                       before="load-specimen")


def test_the_tree_is_what_ran(guest, lbrtrace, recorded):
    plan = guest.trace(f"{MPROTECT} --dry-run")
    hooked = {int(probe["address"], 16): probe["probe"] for probe in plan.of_type("probe")}
    truth = oracle.calls(oracle.step(guest, "mprotect"), "do_mprotect_pkey")
    report = lbrtrace("report", recorded, "--tree", "--format", "json")
    assert [shape(event["tree"]) for event in report.events[-5:]] == [true_shape(call, hooked, 2) for call in truth]
    assert len(list(walk(report.events[-1]["tree"]))) > 5
    assert report.summary["events"] == len(report.events) and report.summary["lost"] == 0
    for call in walk(report.events[-1]["tree"]):
        assert sum(inner["duration_ns"] for inner in call["calls"]) <= call["duration_ns"] and "missing" not in call


def test_report_can_show_fewer_levels(lbrtrace, recorded):
    whole, cut = (lbrtrace("report", recorded, "--format", "json", *more).events[-1]["tree"]
                  for more in ([], ["--depth", "1"]))
    assert shape(cut)[1] == [(call["function"], []) for call in whole["calls"]]
    assert all(short["cut"] for short, full in zip(cut["calls"], whole["calls"]) if full["calls"])


def test_callees_are_slices_in_perfetto(lbrtrace, recorded):
    events = lbrtrace("report", recorded, "--format", "json").events
    items = json.loads(lbrtrace("report", recorded, "--format", "perfetto").stdout)["traceEvents"]
    assert [(item["name"], round(item["dur"] * 1000)) for item in items if item["ph"] == "X"] == [
        (call["function"], call["duration_ns"]) for event in events for call in walk(event["tree"])]


def test_a_lost_callee_is_marked(lbrtrace, recorded, tmp_path):
    data = recorded.read_bytes()
    records = list(recording.records(data))
    del records[max(at for at, (kind, _) in enumerate(records) if kind == RECORD_CALLEE)]
    (tmp_path / "lossy.lbr").write_bytes(data[:recording.HEADER_SIZE] + recording.chunk(b"".join(
        kind.to_bytes(4, "little") + len(body).to_bytes(4, "little") + body + bytes(-len(body) % 8)
        for kind, body in records)))
    assert lbrtrace("report", tmp_path / "lossy.lbr", "--format", "json").events[-1]["tree"]["missing"] == 1
    assert "1 call missing" in lbrtrace("report", tmp_path / "lossy.lbr").stdout


def test_callees_have_their_arguments_and_results(specimen):
    [event] = specimen.events_of("call_all")
    calls = {call["function"]: call for call in event["tree"]["calls"]}
    assert (list(calls["specimen_six"]["args"].values()), calls["specimen_six"]["retval"]) == ([1, 2, 3, 4, 5, 6], 21)
    kinds = calls["specimen_kinds"]
    assert (kinds["args"]["text"], kinds["errno"], kinds["pointers"]) == ("hello", "ENOENT", True)
    assert shape(calls["specimen_split"])[1] == [("specimen_complain", []), ("specimen_void", [])]
    assert not any("via" in call or "error_chain" in call for call in walk(event["tree"]))


def test_a_root_inside_a_root_is_an_event_and_a_callee(specimen):
    inner = [[call["retval"] for call in walk(event["tree"])] for event in specimen.events_of("specimen_recurse")]
    assert inner == [[10], [20, 10], [30, 20, 10], [40, 30, 20, 10]]
    outer = specimen.events_of("call_all")[0]["tree"]
    assert [call["retval"] for call in walk(outer) if call["function"] == "specimen_recurse"] == inner[-1]


def test_filters_choose_roots_and_the_error_chain_is_marked(guest):
    trace = guest.trace("-s setsockopt --errors --tree --depth 1 --follow do_tcp_setsockopt,net_rx_action "
                        "--limit-events 1 -- sockopt")
    [event] = trace.events
    chain = [call for call in walk(event["tree"]) if call.get("error_chain")]
    assert (chain[0]["function"], chain[-1]["function"]) == ("setsockopt", "do_tcp_setsockopt")
    assert {call["errno"] for call in chain} == {"EINVAL"} and {"via", "via_pointer"} & set(chain[-1])


def test_an_interrupt_makes_no_callees(guest):
    """A loopback packet is received in a soft interrupt, inside the call that sends it."""
    trace = guest.trace("-k udp_sendmsg,udp_rcv --tree --depth 1 --follow ip_rcv,loopback_xmit "
                        "-- bash -c 'echo >/dev/udp/127.0.0.1/9'", before="ip link set lo up")
    [sent], [received] = trace.events_of("udp_sendmsg"), trace.events_of("udp_rcv")
    assert sent["time_ns"] - sent["duration_ns"] < received["time_ns"] < sent["time_ns"]
    functions = {call["function"] for call in walk(sent["tree"])}
    assert "loopback_xmit" in functions and not functions & {"ip_rcv", "udp_rcv"}
    assert received["tree"]["calls"]


def test_user_functions_are_refused(guest):
    assert guest.trace("-u libc:malloc --tree -- true", status=2).notices("--tree is for kernel functions")
