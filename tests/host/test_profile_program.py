"""Samples of a known PIE program, in a perf.data that is put together here from what objdump shows."""
import re
import struct
import subprocess

import pytest

from harness import ROOT, llvm_tool

LOAD_ADDRESS = 0x555555554000
SAMPLES = 40


def record(kind, misc, body):
    body += bytes(-len(body) % 8)
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def perf_pipe(program, stack):
    """One event with ip, tid and a branch stack; a mapping of the whole file; and the same sample many times."""
    attr = struct.pack("<IIQQQ", 0, 112, 0, 1, 0x803).ljust(72, b"\0") + struct.pack("<Q", 8).ljust(40, b"\0")
    mapping = struct.pack("<IIQQQ", 7, 7, LOAD_ADDRESS, 0x10000, 0) + bytes(program) + b"\0"
    sample = struct.pack("<QIIQ", LOAD_ADDRESS + stack[0][1], 7, 7, len(stack))
    for source, target, flags in stack:
        sample += struct.pack("<QQQ", LOAD_ADDRESS + source, LOAD_ADDRESS + target, flags)
    return (b"PERFILE2" + struct.pack("<Q", 16) + record(64, 0, attr + bytes(8)) + record(1, 2, mapping)
            + record(9, 2, sample) * SAMPLES)


@pytest.fixture(scope="module")
def sampled(tmp_path_factory):
    """The `if` jumps twice, the second time mispredicted, and then falls through to its call."""
    folder = tmp_path_factory.mktemp("sampled")
    program = folder / "profiled"
    subprocess.run(["gcc", "-g", "-O1", "-pie", ROOT / "tests/guest/profiled.c", "-o", program], check=True)
    code = subprocess.check_output(["objdump", "--disassemble=work", "--no-show-raw-insn", program], text=True)
    jump, turn, call, rare = (int(address, 16) for address in re.search(
        r"(\w+):\tjne +(\w+) .*\n.*\n +(\w+):\tcall +(\w+) <rare>", code).groups())
    (folder / "perf.data").write_bytes(perf_pipe(program, [(call, rare, 2 | 9 << 4), (jump, turn, 1), (jump, turn, 2)]))
    return folder / "perf.data", "--binary", program


def test_kinds_and_shares_come_from_the_code(lbrtrace, sampled):
    text = lbrtrace("report", *sampled).stdout
    # The oldest jump of each sample has no run before it.
    assert re.search(r"^ +80 +66.7% +50.0% +50.0% +jcc +work\+", text, re.M)
    assert re.search(r"^ +40 +33.3% +0% +9.0 +rel_call +work\+.* rare$", text, re.M)
    source = lbrtrace("report", *sampled, "--view", "source").stdout
    assert re.search(r"^ +80 +50.0% +50.0% +profiled.c:\d+ +if \(i % 4 == 0\)$", source, re.M)


def test_json_has_the_addresses_in_memory(lbrtrace, sampled):
    entries = lbrtrace("report", *sampled, "--format", "json").events[0]["branches"]["entries"]
    assert [entry["kind"] for entry in entries] == ["jcc", "jcc", "rel_call"]
    assert [entry["to"]["symbol"] for entry in entries] == ["work", "work", "rare"]
    assert all(int(entry["from"]["addr"], 16) > LOAD_ADDRESS for entry in entries)


def test_llvm_profgen_reads_the_addresses_in_the_file(lbrtrace, sampled, tmp_path):
    assert lbrtrace("report", *sampled, "--format", "brstack").notices("--program")
    lbrtrace("report", *sampled, "--format", "brstack", "--program", "profiled", "-o", tmp_path / "stacks")
    subprocess.run([llvm_tool("llvm-profgen"), "--binary", sampled[2], "--perfscript", tmp_path / "stacks",
                    "--format=text", "-o", tmp_path / "profile"], check=True)
    assert "\n 3: 80\n 4: 40 rare:40\n" in (tmp_path / "profile").read_text()
