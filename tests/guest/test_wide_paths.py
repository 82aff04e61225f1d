"""A trace of more functions than get a hook each, on the emulated LBR, against the emulator's own log."""
from collections import Counter

import pytest

from harness import oracle
from harness.guest import LBR_32

pytestmark = pytest.mark.every_kernel

# Functions that `mprotect` never calls, to make the trace wide.
IDLE = "tcp_v4_*,tcp_v6_*,udp_*,inet_csk_*"
WIDE = f"-k 'do_mprotect_pkey,{IDLE}' --comm step-mprotect"


def has_symbol(guest, name):
    return guest.run(f"grep -qw {name} /proc/kallsyms", status=None).status == 0


@pytest.fixture(scope="module")
def truth(guest):
    if not has_symbol(guest, "bpf_trampoline_multi_attach"):
        pytest.skip("the kernel has no multi-attach trampolines")
    plan = guest.trace(f"{WIDE} --dry-run", lbr=LBR_32)
    assert "fentry.multi" in {target.get("mechanism") for target in plan.records}, "IDLE matches too few functions"
    return oracle.calls(oracle.step(guest, "mprotect"), "do_mprotect_pkey")


@pytest.mark.parametrize("mode", ["exit", "both"])
def test_a_wide_trace_keeps_its_paths(guest, truth, mode):
    trace = guest.trace(f"{WIDE} -m {mode} --branch-filter any -- mprotect", lbr=LBR_32)
    narrow = guest.trace(f"-k do_mprotect_pkey --comm step-mprotect -m {mode} --branch-filter any -- mprotect",
                         lbr=LBR_32)
    exits, alone = ([event for event in run.events if event["phase"] == "exit"] for run in (trace, narrow))
    assert [event["retval"] for event in exits] == [-22, -22, -22, -22, 0]
    assert trace.notices("almost no path") == []
    for event, single, call in zip(exits, alone, truth, strict=True):
        shown = oracle.reported_edges(event)
        assert shown == oracle.edges(call)[-len(shown):]
        assert len(shown) >= len(oracle.reported_edges(single)) > 0
        assert [event["args"][name] for name in ("len", "prot")] == [single["args"][name] for name in ("len", "prot")]


def test_the_kernel_has_few_links_for_them(guest, truth):
    guest.trace(WIDE, during="cat /proc/$(pidof lbrtrace)/fdinfo/* >$SHARED/descriptors", lbr=LBR_32)
    links = Counter(line.split()[1] for line in (guest.shared / "descriptors").read_text().splitlines()
                    if line.startswith("link_type:"))
    assert 0 < links["tracing_multi"] < 64 and not links["kprobe_multi"] + links["kretprobe_multi"]


def test_values_are_those_of_single_hooks_in_a_module_too(guest, truth):
    def arguments(event):
        """A function without a prototype shows all six registers, most of which hold what earlier code left."""
        return event["args"].get("arg0", event["args"])

    def calls(targets):
        trace = guest.trace(f"-k '{targets}' -- specimen", before="load-specimen", lbr=LBR_32)
        return [(event["probe"], event.get("retval"), arguments(event)) for event in trace.events
                if event.get("module") == "lbr_specimen"]

    assert calls(f"lbr_specimen:specimen_*,{IDLE}") == calls("lbr_specimen:specimen_*") != []


def test_functions_that_are_left_without_paths_are_counted(guest):
    plan = guest.run("lbrtrace -k 'tcp_*,*.isra.0' --dry-run --format json", lbr=LBR_32)
    left = sum(target.get("mechanism") == "kprobe.multi" for target in plan.records)
    expected = [f"lbrtrace: {left} functions"] if has_symbol(guest, "fprobe_return") else []
    assert [notice.partition(" will")[0] for notice in plan.notices("almost no path")] == expected
