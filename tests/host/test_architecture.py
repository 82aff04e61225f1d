"""What is particular to x86 stays in src/arch/x86, and recordings say which architecture they are from."""
import re
import struct

import pytest

from harness import ROOT, recording

SOURCE = ROOT / "src"
SAMPLES = ROOT / "tests/recordings"
SESSION = 2
# Comments may give x86 examples. BPF has registers of its own, which the code calls BPF_REG_8 and so on.
X86 = re.compile(r"""
    (?i:x86|amd64|i386|ia32|__x64|(?<![a-z0-9])x32|endbr|int3(?!\d)|cpuid(?!le)|rdtsc|capstone)
    | \b(?:[re](?:[abcd]x|[sd]i|[sb]p|ip)|r[89]|r1[0-5]|orig_r?ax)\b
    | \bCPU_(?:[ABCD]X|[SD]I|[SB]P|R\d+)\b | TS_COMPAT | user_regs_struct | <sys/user\.h> | <asm/ | intrin\.h
    | \b0x(?:e8|e9|0f,\ 0x1f)\b | asm_exc_ | sysvec_ | srso_ | retbleed_
""", re.X)
ALLOWED = {
    "arch/bpf.h": {"x86"},  # chooses the architecture's header
    "arch/arch.h": {"x86"},  # names that of version 1
    "match/deny.c": {"x86", "endbr", "int3"},  # names of functions, which match nothing on other machines
}


def without_comments(text):
    return re.sub(r'("(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\])\')|/\*.*?\*/', lambda found: found[1] or "", text,
                  flags=re.S)


def x86_words(path):
    return set(X86.findall(without_comments(path.read_text())))


def test_only_its_folder_knows_x86():
    found = {str(path.relative_to(SOURCE)): x86_words(path) for path in SOURCE.rglob("*.[ch]")}
    assert {"rax", "x86", "cpuid"} <= found["arch/x86/arch.c"]
    assert {name: words for name, words in found.items() if words and not name.startswith("arch/x86/")} == ALLOWED


def sessions(data):
    return [body for kind, body in recording.records(data) if kind == SESSION]


def test_version_2_names_its_architecture():
    assert [body[-8:] for body in sessions((SAMPLES / "v2-why.lbr").read_bytes())] == [b"\x07x86-64\0"]


def test_version_1_names_none_and_its_code_reads_as_x86_64(lbrtrace):
    sample = SAMPLES / "v1-calls.lbr"
    assert [b"x86" in body for body in sessions(sample.read_bytes())] == [False]
    assert re.search(r"%[re]ax", lbrtrace("report", sample, "--view", "asm").stdout)


@pytest.mark.parametrize("name, complaint", [
    (b"\x08riscv64\0", "recorded on the architecture riscv64, and this lbrtrace reads only x86-64"),
    (b"\x08risc", "malformed"),
    (b"\0", "malformed"),
], ids=["foreign", "cut", "unknown"])
def test_another_architecture_is_refused(lbrtrace, tmp_path, name, complaint):
    data = (SAMPLES / "v2-why.lbr").read_bytes()
    records = [(kind, body[:-8] + name if kind == SESSION else body) for kind, body in recording.records(data)]
    packed = b"".join(struct.pack("<II", kind, len(body)) + body + bytes(-len(body) % 8) for kind, body in records)
    (tmp_path / "other").write_bytes(data[:recording.HEADER_SIZE] + recording.chunk(packed))
    result = lbrtrace("report", tmp_path / "other", status=1)
    assert result.notices(complaint) and not result.stdout
