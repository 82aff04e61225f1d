"""Branches from the emulated LBR, against the emulator's own log and addr2line."""
import subprocess

import pytest

from harness import oracle
from harness.guest import LBR_16_STALE, LBR_32, LBR_MUTE, NO_LBR

pytestmark = pytest.mark.every_kernel

MPROTECT = "-k do_mprotect_pkey --comm step-mprotect"


@pytest.fixture(scope="module")
def truth(guest):
    return oracle.calls(oracle.step(guest, "mprotect"), "do_mprotect_pkey")


@pytest.fixture(scope="module", params=[LBR_32, "depth=24 stale=1"])
def trace(guest, request):
    return guest.trace(f"{MPROTECT} --branch-filter any -- mprotect", lbr=request.param)


def assert_ends_of_calls(events, calls):
    """Each event shows the end of its call, and claims to be complete only if it is."""
    for event, call in zip(events, calls, strict=True):
        shown = oracle.reported_edges(event)
        assert shown and shown == oracle.edges(call)[-len(shown):]
        assert event["branches"]["source"] == "lbr"
        assert not event["branches"]["complete"] or len(shown) >= len(call) - 1
        assert event["branches"]["complete"] or len(shown) < len(call)


def test_branches_are_those_of_the_oracle(trace, truth):
    assert [event["retval"] for event in trace.events] == [-22, -22, -22, -22, 0]
    assert_ends_of_calls(trace.events, truth)


def test_lines_are_those_of_addr2line(guest, trace):
    oracle.assert_kernel_lines(guest, [place for event in trace.events for place in oracle.reported_places(event)])


def test_symbols_are_those_of_the_kernel(trace, truth):
    for event, call in zip(trace.events, truth, strict=True):
        for entry, branch in zip(reversed(event["branches"]["entries"]), reversed(call)):
            assert branch.source_name.startswith("{symbol}+{offset:#x}/".format(**entry["from"]))


def test_a_short_call_is_complete_and_a_long_one_is_not(trace):
    assert trace.events[0]["branches"]["complete"]
    assert not trace.events[-1]["branches"]["complete"]


def test_unknown_cycles_are_left_out(trace):
    assert {"cycles" in entry for event in trace.events for entry in event["branches"]["entries"]} == {False}


@pytest.mark.parametrize("lbr", [LBR_32, LBR_16_STALE])
def test_rebuilt_branches_are_those_of_the_oracle(guest, truth, lbr):
    """An interrupt can push a call's branches out of the window, so each has three chances."""
    events = guest.trace(f"{MPROTECT} --errors -- sh -c 'mprotect; mprotect; mprotect'", lbr=lbr).events
    whole = [[event for event in events[call::len(events) // 3] if event["branches"]["complete"]] for call in range(3)]
    assert all(whole)
    for same_calls, call in zip(whole, truth):
        assert_ends_of_calls(same_calls, [call] * len(same_calls))


def test_branch_filter_keeps_one_kind(guest, truth):
    trace = guest.trace(f"{MPROTECT} --branch-filter cond -- mprotect", lbr=LBR_32)
    for event, call in zip(trace.events[:3], truth):
        assert oracle.reported_edges(event) == [edge for edge in oracle.edges(call) if edge[2] == "jcc"]
    assert {edge[2] for event in trace.events for edge in oracle.reported_edges(event)} == {"jcc"}


def test_entry_mode_shows_the_way_in(guest, truth):
    trace = guest.trace(f"{MPROTECT} -m entry -- mprotect", lbr=LBR_32)
    assert [oracle.reported_edges(event)[-1] for event in trace.events] == [oracle.edges(call)[0] for call in truth]


@pytest.mark.parametrize("flag", ["--suppress-lbr", "--branch-source none"])
def test_branches_can_be_turned_off(guest, flag):
    trace = guest.trace(f"{MPROTECT} {flag} -- mprotect", lbr=LBR_32)
    assert ["branches" in event for event in trace.events] == [False] * 5


@pytest.mark.parametrize("lbr", [NO_LBR, LBR_MUTE], ids=["missing", "mute"])
def test_without_a_working_lbr_auto_uses_probes_and_says_why_once(guest, lbr):
    trace = guest.trace("-k lbr_specimen:specimen_split -- specimen", before="load-specimen", lbr=lbr)
    assert [event["branches"]["source"] for event in trace.events] == ["soft"]
    assert len(trace.notices("LBR")) == 1


def test_demanding_a_missing_lbr_is_an_error(guest):
    trace = guest.trace(f"{MPROTECT} --branch-source lbr -- mprotect", status=1)
    assert trace.notices("LBR") and not trace.events


def test_an_offline_cpu(guest, truth):
    online = "/sys/devices/system/cpu/cpu1/online"
    trace = guest.trace(f"{MPROTECT} -- mprotect", lbr=LBR_32, before=f"echo 0 >{online}; defer 'echo 1 >{online}'")
    assert len(trace.events) == len(truth)
    assert_ends_of_calls(trace.events[:3], truth[:3])


def test_recursion_gives_each_call_its_own_branches(guest):
    calls = oracle.calls(oracle.step(guest, "specimen", before="load-specimen"), "specimen_recurse")
    trace = guest.trace("-k lbr_specimen:specimen_recurse -- specimen", lbr=LBR_32)
    assert [event["retval"] for event in trace.events] == [10, 20, 30, 40]
    assert_ends_of_calls(trace.events[:1], calls[:1])
    for event, call in zip(trace.events, calls):
        assert set(oracle.reported_edges(event)) <= set(oracle.edges(call))


def test_a_cold_part_belongs_to_its_function(guest):
    calls = oracle.calls(oracle.step(guest, "specimen", before="load-specimen"), "specimen_split")
    assert any(".cold" in branch.target_name for branch in calls[0])
    trace = guest.trace("-k lbr-specimen:specimen_split -- specimen", lbr=LBR_32)
    assert_ends_of_calls(trace.events, calls)
    assert trace.events[0]["branches"]["complete"]


def test_a_module_without_debug_symbols_keeps_symbol_and_offset(guest):
    trace = guest.trace("-k lbr_specimen:specimen_six -- specimen 2", before="load-specimen", lbr=LBR_32)
    places = [place for event in trace.events for place in oracle.reported_places(event)]
    assert {place["symbol"] for place in places} == {"call_all", "specimen_six"}
    assert all(place["module"] == "lbr_specimen" and "offset" in place and "line" not in place for place in places)
    assert len(trace.notices("specimen")) == 1


def test_a_vmlinux_of_another_build_gives_no_lines(guest):
    trace = guest.trace(f"{MPROTECT} --vmlinux build/triggers/mprotect -- mprotect", lbr=LBR_32, status=None)
    assert any("build id" in notice.lower().replace("-", " ") for notice in trace.notices())
    assert not [place for event in trace.events for place in oracle.reported_places(event)
                if "triggers" in place.get("file", "")]


def test_missing_debug_symbols_name_the_package(guest):
    hide = "mount -t tmpfs none /usr/lib/debug; defer 'umount /usr/lib/debug'"
    trace = guest.trace(f"{MPROTECT} -- mprotect", before=hide, lbr=LBR_32)
    places = oracle.reported_places(trace.events[0])
    assert places and all("symbol" in place and "line" not in place for place in places)
    assert len(trace.notices("-dbg")) == 1


@pytest.mark.parametrize("compress, suffix", [(["cat"], ""), (["xz", "-0c"], ".xz")], ids=["plain", "xz"])
def test_lines_of_a_module(guest, compress, suffix):
    module = next(guest.debug_directory.glob("lib/modules/*/kernel/drivers/block/loop.ko"))
    directory = "/usr/lib/debug" / module.parent.relative_to(guest.debug_directory)
    (guest.shared / f"loop.ko{suffix}").write_bytes(subprocess.check_output([*compress, module]))
    trace = guest.trace("-k loop:lo_ioctl -- loop_status", lbr=LBR_32, before=f"""
        modprobe loop
        cat /sys/module/loop/sections/.text >$SHARED/loop-text
        mount -t tmpfs none {directory}; defer umount {directory}
        cp $SHARED/loop.ko{suffix} {directory}""")
    text = int((guest.shared / "loop-text").read_text(), 16)
    places = [place for event in trace.events for place in oracle.reported_places(event)
              if place.get("module") == "loop" and not place["symbol"].endswith(".cold")]
    assert any(place["file"].endswith("drivers/block/loop.c") for place in places)
    expected = oracle.frames(module, [int(place["addr"], 16) - text for place in places], section=".text")
    for place, frames in zip(places, expected, strict=True):
        oracle.assert_same_frames(place, frames)
