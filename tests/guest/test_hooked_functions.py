"""A function that another tool has fexit on: its ftrace site is a call or, on newer kernels, a jump."""
import re

import pytest

from harness import oracle, rebuilt
from harness.guest import LBR_32

pytestmark = pytest.mark.every_kernel

FUNCTION = "do_mprotect_pkey"
CALLER = "__x64_sys_mprotect"
RUNS = {
    "soft": f"-k {FUNCTION} --branch-source soft",
    "plain": f"-k {FUNCTION} --suppress-lbr",
    "lbr": f"-k {FUNCTION} --branch-source lbr",
    "calls": f"-k {FUNCTION} --branch-filter call",
    "stack": f"-k {FUNCTION} --branch-filter call_stack",
    "asm": f"-k {CALLER} --follow {FUNCTION} --view asm --why",
}


@pytest.fixture(scope="module")
def log(guest):
    return oracle.step(guest, "mprotect")


@pytest.fixture(scope="module")
def truth(log):
    return oracle.calls(log, FUNCTION)


@pytest.fixture(scope="module")
def runs(guest):
    traces = "\n".join(f"lbrtrace {arguments} --comm step-mprotect --format json -o $SHARED/hooked-{name} -- mprotect"
                       for name, arguments in RUNS.items())
    guest.run(f"""
        start_lbrtrace --load build/triggers/other_tracer.bpf.o -s reboot --suppress-lbr; defer stop_lbrtrace
        start=0x$(grep -m1 ' {FUNCTION}$' /proc/kallsyms | cut -d' ' -f1)
        objdump -d --start-address=$start --stop-address=$(printf %#x $((start + 9))) /proc/kcore >$SHARED/hooked-text
        {traces}""", lbr=LBR_32, timeout=300)
    return {name: guest.read(f"hooked-{name}").events for name in RUNS}


def test_the_site_is_patched(guest, runs):
    patch = "jmp" if "CONFIG_DYNAMIC_FTRACE_WITH_JMP=y" in guest.config else "call"
    assert re.findall(r"\t(call|jmp) ", (guest.shared / "hooked-text").read_text()) == [patch]


@pytest.mark.parametrize("run", RUNS)
def test_every_call_is_traced(runs, run):
    assert [event["retval"] for event in runs[run]] == [-22, -22, -22, -22, 0]


def test_software_paths(runs, truth):
    assert [oracle.reported_software_path(event) for event in runs["soft"]] == [
        oracle.software_path(call, {FUNCTION}) for call in truth]


def test_lbr_paths(runs, truth):
    for event, call in zip(runs["lbr"], truth, strict=True):
        entries = [entry for entry in event["branches"]["entries"] if entry["depth"] >= 0]
        assert entries and rebuilt.agrees(event["branches"], entries, call[1:]), event


@pytest.mark.parametrize("run", ["calls", "stack"])
def test_filtered_paths_have_the_call_into_the_function(runs, truth, run):
    for event, call in zip(runs[run][:3], truth):
        assert oracle.reported_edges(event)[-1:] == oracle.edges(call)[:1]


def test_instructions_and_why_go_through_the_hook(runs, truth):
    for event, call in zip(runs["asm"][:3], truth):
        steps = event["branches"]["instructions"]
        assert not [step for step in steps if step.get("gap")]
        assert [step["at"]["addr"] for step in steps if step.get("taken") and step["at"]["symbol"] == FUNCTION] == [
            source for source, _, kind in oracle.edges(call) if kind == "jcc"]
        assert FUNCTION in str(event["why"]) and event["why"]["certain"]
