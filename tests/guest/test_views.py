"""--view source and --view asm, against the emulator's log, objdump and the source files."""
import re
import subprocess

import pytest

from harness import ROOT, oracle
from harness.guest import LBR_32

MPROTECT = "-k do_mprotect_pkey --comm step-mprotect"
SOURCES = ["lbr", "soft"]


@pytest.fixture(scope="module")
def truth(guest):
    return oracle.calls(oracle.step(guest, "mprotect"), "do_mprotect_pkey")


def trace_view(guest, view, source):
    return guest.trace(f"{MPROTECT} --branch-source {source} --view {view} -- mprotect", lbr=LBR_32)


def assert_text_is_that_of(path, line):
    assert line["source"] == path.read_text().split("\n")[line["line"] - 1].strip().replace("\t", " ")


def jumps_of(lines):
    return [(mark["addr"], mark["taken"]) for line in lines for mark in line.get("marks", []) if mark["kind"] == "jcc"]


@pytest.fixture(scope="module", params=SOURCES)
def paths(guest, request):
    """For each call, its lines and its instructions."""
    source, asm = (trace_view(guest, view, request.param) for view in ("source", "asm"))
    assert not source.notices("source text")
    return [(first["branches"]["lines"], second["branches"]["instructions"])
            for first, second in zip(source.events, asm.events, strict=True)]


def test_lines_have_the_text_of_the_kernel_source(guest, paths):
    for lines, _ in paths:
        for line in lines:
            assert_text_is_that_of(guest.source / line["file"], line)
    refusals = [[line["source"] for line in lines if True in dict(jumps_of([line])).values()] for lines, _ in paths]
    assert "if (start & ~PAGE_MASK)" in refusals[0] and "if (start & ~PAGE_MASK)" not in refusals[1]


def test_taken_conditions_are_those_of_the_oracle(paths, truth):
    for (lines, _), call in zip(paths[:3], truth):
        assert [address for address, taken in jumps_of(lines) if taken] == \
            [source for source, _, kind in oracle.edges(call) if kind == "jcc"]


def test_the_source_view_hides_no_condition(paths):
    for lines, instructions in paths[:3]:
        assert jumps_of(lines) == [(step["at"]["addr"], step["taken"]) for step in instructions if "taken" in step]


def test_instructions_follow_each_other_as_in_objdump(guest, paths):
    own = [step for step in paths[2][1] if step["at"]["symbol"] == "do_mprotect_pkey"]
    slide = oracle.kaslr_slide(guest)
    addresses = [int(step["at"]["addr"], 16) - slide for step in own]
    listing = subprocess.run(["objdump", "-d", "--no-show-raw-insn", f"--start-address={addresses[0]:#x}",
                              f"--stop-address={max(addresses) + 16:#x}", guest.vmlinux],
                             check=True, capture_output=True, text=True).stdout
    starts = [int(address, 16) for address in re.findall(r"^(\w+):\t", listing, re.M)]
    assert len(own) > 20
    for step, address, following in zip(own, addresses, addresses[1:]):
        jumped = "to" in step and step.get("taken", True)
        assert following == (int(step["to"]["addr"], 16) - slide if jumped else starts[starts.index(address) + 1])


def test_a_bpf_program_shows_its_own_lines(guest):
    trace = guest.trace("-p n:drop_large --comm 'step*' --view source", lbr=LBR_32, before="attach_xdp drop_large",
                        during="packets.sh")
    lines = [line for event in trace.events for line in event["branches"]["lines"]
             if line.get("file", "").endswith("drop_large.bpf.c")]
    assert {line["function"] for line in lines} == {"drop_large", "verdict"}
    assert {taken for _, taken in jumps_of(lines)} == {True, False}
    for line in lines:
        assert_text_is_that_of(ROOT / "tests/triggers/drop_large.bpf.c", line)


def test_without_the_source_it_says_so_once_and_shows_file_and_line(guest):
    result = guest.run(f"""mount -t tmpfs none /usr/src; defer umount /usr/src
                           lbrtrace {MPROTECT} --view source -- mprotect""", lbr=LBR_32)
    assert [f"linux-source-{guest.series}" in notice for notice in result.notices("source text")] == [True]
    assert re.search(r"^ +mm/mprotect\.c:\d+ +not taken$", result.stdout, re.M)


def test_a_source_dir_must_be_a_folder(guest):
    assert "Not a directory" in guest.run(f"lbrtrace {MPROTECT} --source-dir /etc/passwd", status=1).stderr
