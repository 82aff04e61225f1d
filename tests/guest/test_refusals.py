"""Each function that the software engine refuses must be refused for a reason that is true.

A sample of vmlinux is planned in a dry run, and with --soak all of it.
"""
import fnmatch
import mmap
import re
import struct
from collections import Counter

import pytest

from harness import ROOT, elf_file, oracle

pytestmark = pytest.mark.every_kernel

SAMPLE = "__p[mu]d_*,hrtimer_*,do_*,__sys_*,__do_sys_*,*int3*,native_*,__SCT__x86_*,_raw_spin_*"
ENDBR_SIZE = 4


@pytest.fixture(scope="module")
def plan(guest, request):
    targets = "*" if request.config.getoption("--soak") else SAMPLE
    return guest.trace(f"-k '{targets}' --branch-source soft --max-probes 10000000 --dry-run", timeout=1800)


@pytest.fixture(scope="module")
def has_site(guest, plan):
    """By the table that the compiler made for ftrace."""
    with open(guest.vmlinux, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as elf:
        start, stop = (elf_file.address_of(elf, f"__{edge}_mcount_loc") for edge in ("start", "stop"))
        at = next(header.offset + start - header.address for _, header in elf_file.sections(elf).values()
                  if header.address <= start < header.address + header.size)
        table = elf[at:at + stop - start]
    slide = oracle.kaslr_slide(guest)
    sites = {site + slide for site, in struct.iter_unpack("<Q", table)}
    return lambda target: bool({int(target["address"], 16) + offset for offset in (0, ENDBR_SIZE)} & sites)


@pytest.fixture(scope="module")
def denials():
    """The patterns of each reason in the deny table."""
    rows = re.findall(r'\{ "([^"]+)",\s+PATTERNS\(([^)]+)\)', (ROOT / "src/match/deny.c").read_text())
    return {reason: re.findall(r'"(.+?)"', patterns) for reason, patterns in rows}


def refusal_of(target):
    return target.get("reason") or target.get("no_path")


@pytest.mark.slow
def test_each_refusal_is_of_a_known_kind_and_true(plan, has_site, denials, capsys):
    def is_true(target, reason):
        if reason.startswith("it has no ftrace site"):
            return not has_site(target)
        return any(fnmatch.fnmatchcase(target["probe"], pattern)
                   for pattern in denials.get(reason.removeprefix("it is denied: "), []))

    targets = plan.of_type("probe") + plan.of_type("skip")
    refused = [(target, refusal_of(target)) for target in targets if refusal_of(target)]
    assert [(target["probe"], reason) for target, reason in refused if not is_true(target, reason)] == []
    kinds = Counter("no ftrace site" if "no ftrace site" in reason else "denied" for _, reason in refused)
    with capsys.disabled():
        print(f"\n{len(targets) - len(refused)} of {len(targets)} functions take probes; refused: {dict(kinds)}")
    assert len(kinds) == 2


@pytest.mark.slow
def test_every_other_function_is_decoded_and_has_a_site(plan, has_site):
    accepted = [target for target in plan.of_type("probe") if not refusal_of(target)]
    assert {"__pmd_alloc", "hrtimer_interrupt"} <= {target["probe"] for target in accepted}
    assert [target["probe"] for target in accepted if not has_site(target)] == []
    assert len(plan.of_type("function")) >= len(accepted)


@pytest.mark.parametrize("targets, reason", [
    ("-k __sys_bpf", "switches BPF programs off"),
    ("-k __sys_bpf,search_exception_tables", "any of the 2 targets"),
    ("--tracepoint sched:sched_process_exec", "not a function"),
    ("-p n:drop_large", "take no probes"),
])
def test_soft_is_an_error_if_no_target_has_a_path(guest, targets, reason):
    trace = guest.trace(f"{targets} --branch-source soft -- echo ran", before="attach_xdp drop_large", status=1)
    assert trace.notices(reason) and not trace.stdout


def test_soft_names_the_targets_that_have_no_path(guest):
    trace = guest.trace("-k __sys_bpf,do_mprotect_pkey --branch-source soft --comm step-mprotect -- mprotect")
    assert len(trace.notices("no path for __sys_bpf")) == 1
    assert [event["branches"]["source"] for event in trace.events] == ["soft"] * 5
