"""Recordings, perf.data and ELF files that are cut, corrupt or claim huge sizes, under a memory cap of 256 MiB."""
import os
import random
import re
import resource
import struct
import subprocess
import threading
import zlib
from pathlib import Path

import pytest

from harness import ROOT, elf_file as elf, perf_file as perf, recording
from harness.elf_file import corruptions, patched
from harness.recording import chunk

MIB = 1 << 20
BOMB = "unpacks to far more than real data would"
RECORDING = (ROOT / "tests/recordings/v1-calls.lbr").read_bytes()
EVENT = perf.Event()
BASE = 0x7f0000000000
SESSION, PROBE, LINE, GRAPH, HITS = 2, 3, 5, 9, 10


@pytest.fixture
def capped(lbrtrace, request, tmp_path):
    """Runs on a file that `{}` stands for. It must succeed, or give an error that is not for lack of memory."""
    def limit():
        if not request.config.getoption("--sanitized"):
            resource.setrlimit(resource.RLIMIT_AS, (256 * MIB, 256 * MIB))

    def run(command, contents=None, status=None):
        if contents is not None:
            (tmp_path / "input").write_bytes(contents)
        result = lbrtrace(*command.format(tmp_path / "input").split(), status=status, preexec_fn=limit, cwd=tmp_path,
                          env={"HOME": str(tmp_path), "ASAN_OPTIONS": "max_allocation_size_mb=256"})
        assert result.status == bool(result.notices("error: ")), result
        assert not re.search("out of memory|allocate memory", result.stderr), result
        return result
    return run


@pytest.fixture
def refusal(capped):
    return lambda command, contents=None: capped(command, contents, status=1).notices("error: ")[0]


@pytest.fixture(scope="module")
def seeds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seeds")
    subprocess.run([ROOT / "tests/fuzz/make_seeds.sh", folder], check=True)
    return {path.name: path.read_bytes() for path in (folder / "elf").iterdir()}


def pack(packer, contents):
    return subprocess.run([packer, "-1c"], input=contents, capture_output=True, check=True).stdout


def cuts(contents, count):
    return [contents[:size] for size in sorted({*range(0, 72, 7), *range(1, len(contents), len(contents) // count),
                                                len(contents) - 1})]


def varints(*numbers):
    out = bytearray()
    for number in numbers:
        while number > 127:
            out.append(number & 127 | 128)
            number >>= 7
        out.append(number)
    return bytes(out)


def record(kind, body):
    return struct.pack("<II", kind, len(body)) + body + bytes(-len(body) % 8)


def recording_of(*chunks):
    return RECORDING[:recording.HEADER_SIZE] + b"".join(chunks)


@pytest.mark.parametrize("command", ["report {}", "-d -u {}:f", "list -u {}:*", "report perf.data --binary {}",
                                     "report perf.data --vmlinux {}"])
def test_what_is_no_file_of_that_kind(refusal, tmp_path, command):
    path = tmp_path / "input"
    (tmp_path / "perf.data").write_bytes(perf.file_form([EVENT], EVENT.sample([(1, 2)])))
    assert re.search("is empty|not an ELF file", refusal(command, b""))
    path.unlink()
    assert "No such file" in refusal(command)
    path.mkdir()
    assert re.search("Is a directory|not a regular file", refusal(command))
    path.rmdir()
    path.symlink_to("/dev/zero")
    assert re.search("neither a recording|not a regular file", refusal(command))
    path.unlink()
    # A recording may come through a named pipe, so `report` waits for its writer.
    if command != "report {}":
        os.mkfifo(path)
        assert "not a regular file" in refusal(command)


def test_a_cut_recording_gives_its_first_events_and_says_so(capped):
    whole = capped("report {} --format json", RECORDING, status=0).events
    between_chunks = [RECORDING[:at] for at, _, _ in recording.chunks(RECORDING)]
    for contents in cuts(RECORDING, 30) + between_chunks:
        result = capped("report {} --format json", contents, status=int(contents not in between_chunks))
        assert result.events == whole[:len(result.events)] and result.notices("/input")


def test_no_wrong_byte_of_a_recording_goes_unseen(capped):
    whole = capped("report {} --format json", RECORDING, status=0).events
    for contents in set(corruptions(RECORDING, 16, len(RECORDING) - 16, 40)) - {RECORDING}:
        events = capped("report {} --format json", contents, status=1).events
        assert events == whole[:len(events)]


@pytest.mark.parametrize("options", ["--why", "--view asm", "--paths", "--format json"])
def test_wrong_records_under_a_right_checksum(capped, options):
    records = b"".join(contents for _, _, contents in recording.chunks(RECORDING))
    statuses = {capped("report {} " + options, recording_of(chunk(spoilt))).status
                for spoilt in corruptions(records, 0, len(records) - len(options), 12)}
    assert 0 in statuses


@pytest.mark.parametrize("kind, start", [
    (PROBE, varints(1, 0, 0, 0, 0, 0, 2) + b"f\0\0"), (LINE, bytes(6)), (GRAPH, bytes(2)),
], ids=["fields", "frames", "nodes"])
def test_a_record_that_claims_millions_of_items(refusal, kind, start):
    count, noise = 15 * MIB, random.Random(0).randbytes(65536)  # so that it does not pack like a bomb
    claim = record(kind, start + varints(count) + bytes(count) + noise)
    assert "malformed" in refusal("report {}", recording_of(chunk(claim)))


def test_a_recording_that_is_a_bomb(refusal):
    frames = record(LINE, bytes(6) + varints(250000) + bytes(4 * 250000))
    assert BOMB in refusal("report {}", recording_of(chunk(frames * 15) * 100))
    hits = [record(HITS, struct.pack("<HHIQQ", HITS, 65535, 65535 * number, 1, 0) + bytes(16 * 65535))
            for number in range(75)]
    endless_call = [chunk(b"".join(hits[first:first + 15])) for first in range(0, 75, 15)]
    assert BOMB in refusal("report {}", recording_of(chunk(record(SESSION, b"\1" + bytes(11))), *endless_call))


@pytest.fixture(scope="module")
def samples():
    return EVENT.comm("task") + EVENT.mmap("/absent", BASE, 4096, 0) + b"".join(
        EVENT.sample([(BASE + time, BASE + 99)], time) + perf.ROUND for time in range(1, 5))


def test_a_cut_perf_data_is_an_error(refusal, samples):
    for records in (samples, perf.compress(samples, 64)):
        for contents in cuts(perf.file_form([EVENT], records, perf.build_id_record("/absent", "ab" * 20)), 20):
            assert re.search("cut short|empty|neither", refusal("report {}", contents))


def test_huge_sizes_in_every_word_of_a_perf_data(capped, samples):
    whole = perf.file_form([EVENT], samples, perf.build_id_record("/absent", "ab" * 20))
    results = [capped("report {}", patched(whole, at, "Q", 1 << 31 if at % 16 else (1 << 64) - 8))
               for at in range(8, len(whole), 8)]
    assert {result.status for result in results} == {0, 1}


def test_a_perf_data_that_is_a_bomb(refusal):
    padding = perf.compress(perf.record(99, bytes(65520)) * 1024, 60000)
    assert BOMB in refusal("report {}", perf.pipe_form([EVENT], padding * 1000))
    ids = bytes(4 * MIB - 8)
    attrs = (EVENT.attr + perf.words(104, len(ids))) * 60000
    header = perf.words(104, 128, 104 + len(ids), len(attrs), 104, 8, 0, 0, 0, 0, 0, 0)
    assert "too many events" in refusal("report {}", b"PERFILE2" + header + ids + attrs)


def test_a_cut_elf_file_is_an_error(refusal, seeds, tmp_path):
    (tmp_path / "perf.data").write_bytes(perf.file_form([EVENT], EVENT.sample([(1, 2)])))
    for contents in cuts(seeds["library"], 15)[1:]:
        assert re.search("cut short|not an ELF", refusal("-d -u {}:measure", contents))
    for name in ("module", "module.gzip", "module.xz", "module.zstd"):
        for contents in cuts(seeds[name], 4)[2:]:
            assert "cut short" in refusal("report perf.data --binary {}", contents)


def test_an_elf_file_that_is_cut_while_in_use(refusal, tmp_path):
    def cut_after_the_first_output():
        with open(tmp_path / "pipe", "rb") as pipe:
            pipe.read(1)
            os.truncate(tmp_path / "input", 0)
            pipe.read()

    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=cut_after_the_first_output, daemon=True).start()
    libc = Path("/lib/x86_64-linux-gnu/libc.so.6").read_bytes()
    assert "while it was in use" in refusal("-d -u {}:*printf* -o pipe", libc)


def test_huge_sizes_in_the_headers_of_an_elf_file(capped, refusal, seeds):
    library = seeds["library"]
    for name in elf.sections(library):
        for claim in ({"size": 1 << 40}, {"offset": (1 << 64) - 1}):
            assert "past its end" in refusal("-d -u {}:measure", elf.with_header(library, name, **claim))
    assert "overlap" in refusal("-d -u {}:measure", elf.with_header(library, ".symtab", offset=0, size=len(library)))
    table, = struct.unpack_from("<Q", library, elf.TABLE_AT)
    assert "too many sections" in refusal(
        "-d -u {}:measure", patched(patched(library, elf.COUNT_AT, "H", 0), table + 32, "Q", 1 << 31))
    for at in range(16, 64 + 2 * 56, 4):
        capped("-d -u {}:measure", patched(library, at, "I", 0xffffffff))


@pytest.mark.parametrize("name", [".symtab", ".dynsym", ".strtab", ".rela.dyn", ".text", ".debug_info", ".debug_abbrev",
                                  ".debug_line", ".debug_aranges", ".debug_rnglists"])
def test_wrong_bytes_in_a_section(capped, seeds, name):
    library = seeds["library"]
    header = elf.section(library, name)
    assert 0 in {capped(command, contents).status for contents in corruptions(library, header.offset, header.size, 6)
                 for command in ("-d -u {}:measure", "list -u {}:*")}


@pytest.mark.parametrize("packer", ["gzip", "xz", "zstd"])
def test_a_packed_file_that_is_a_bomb(refusal, seeds, tmp_path, packer):
    """It would unpack into a memory file, which the cap does not count."""
    (tmp_path / "perf.data").write_bytes(perf.file_form([EVENT], EVENT.sample([(1, 2)])))
    assert BOMB in refusal("report perf.data --vmlinux {}", pack(packer, seeds["library"] + bytes(64 * MIB)))


@pytest.mark.parametrize("name", [".debug_info", ".strtab"])
@pytest.mark.parametrize("kind, size", [(1, 32 * MIB), (2, 32 * MIB), (2, (1 << 64) - 1)])
def test_a_section_that_is_a_bomb(refusal, seeds, name, kind, size):
    zeros = bytes(32 * MIB)
    packed = struct.pack("<QQQ", kind, size, 1) + (zlib.compress(zeros) if kind == 1 else pack("zstd", zeros))
    assert BOMB in refusal("-d -u {}:measure", elf.with_contents(seeds["library"], name, packed, flags=elf.COMPRESSED))


def test_many_symbols_that_share_one_long_name(capped, seeds):
    text = elf.section(seeds["library"], ".text")
    symbols = b"".join(struct.pack("<IBBHQQ", 1 + number, 0x12, 0, 1, text.address, 1) for number in range(50000))
    spoilt = elf.with_contents(seeds["library"], ".strtab", b"\0" + b"x" * MIB + b"\0")
    result = capped("list -u {}:measure", elf.with_contents(spoilt, ".symtab", symbols), status=0)
    assert "measure" in result.stdout and result.notices("some symbols are missing")


UNIT, FUNCTION, PARAMETER, STRUCT, MEMBER, POINTER, SIGNATURE, BLOCK, LINKED_BLOCK, NUMBER = range(1, 11)
CODE, TYPE, SIZE = (0x11, 0x01, 0x12, 0x07), (0x49, 0x13), (0x0b, 0x0b)
# The tag, whether it has children, and pairs of attribute and form.
ABBREVIATIONS = [(0x11, 1, *CODE, 0x13, 0x0b, 0x10, 0x17), (0x2e, 1, *CODE), (0x05, 0, *TYPE), (0x17, 1, *SIZE),
                 (0x0d, 0, *TYPE), (0x0f, 0, *TYPE), (0x15, 1), (0x0b, 1), (0x0b, 1, 0x01, 0x13), (0x24, 0, *SIZE)]
FIRST_ENTRY = 33


def entry(kind, reference):
    return struct.pack("<BI", kind, reference)


def with_entries(library, entries, parameter_type, language=1):
    """Its DWARF becomes `entries`, from offset FIRST_ENTRY on, and a function with one parameter."""
    text = elf.section(library, ".text")
    code = perf.words(text.address, text.size)
    unit = (struct.pack("<HIBB", 4, 0, 8, UNIT) + code + struct.pack("<BI", language, 0) + entries + bytes([FUNCTION])
            + perf.words(elf.address_of(library, "measure"), 1) + entry(PARAMETER, parameter_type) + b"\0\0")
    table = b"".join(bytes([number, *row, 0, 0]) for number, row in enumerate(ABBREVIATIONS, 1)) + b"\0"
    return elf.with_contents(elf.with_contents(library, ".debug_abbrev", table), ".debug_info",
                             struct.pack("<I", len(unit)) + unit)


def doubling(link, levels):
    """Types that each refer twice to the one before, and the offset of the last."""
    entries, last = bytes([NUMBER, 8]), FIRST_ENTRY
    for _ in range(levels):
        at = FIRST_ENTRY + len(entries)
        entries, last = entries + link(at, last), at
    return entries, last


def union_of_two(_, inner):
    return bytes([STRUCT, 8]) + entry(MEMBER, inner) * 2 + b"\0"


def pointer_to_function_of_two(at, inner):
    return entry(POINTER, at + 5) + bytes([SIGNATURE]) + entry(PARAMETER, inner) * 2 + b"\0"


def test_sound_dwarf_of_the_same_make_gives_a_prototype(capped, seeds):
    spoilt = with_entries(seeds["library"], *doubling(union_of_two, 3))
    assert "measure(union {...})" in capped("list -u {}:measure", spoilt, status=0).stdout


@pytest.mark.parametrize("entries, parameter_type, language", [
    (union_of_two(0, FIRST_ENTRY), FIRST_ENTRY, 1),
    (*doubling(union_of_two, 50), 1),
    (*doubling(lambda _, inner: bytes([STRUCT, 8]) + entry(MEMBER, inner) * 20 + b"\0", 14), 4),
], ids=["holds-itself", "doubles", "multiplies-in-c++"])
def test_a_type_without_end_gives_no_prototype(capped, seeds, entries, parameter_type, language):
    result = capped("list -u {}:measure", with_entries(seeds["library"], entries, parameter_type, language), status=0)
    assert "measure" in result.stdout and "union" not in result.stdout


@pytest.mark.parametrize("entries, parameter_type", [
    doubling(pointer_to_function_of_two, 30),
    (bytes([NUMBER, 8]) + bytes([BLOCK]) * 300000 + bytes(300000), FIRST_ENTRY),
    (b"".join(entry(LINKED_BLOCK, FIRST_ENTRY + 5 * level) for level in range(1, 100)), FIRST_ENTRY),
], ids=["name-doubles", "deep", "siblings-are-children"])
def test_dwarf_that_would_take_for_ever(capped, seeds, entries, parameter_type):
    spoilt = with_entries(seeds["library"], entries, parameter_type)
    assert "measure" in capped("list -u {}:measure", spoilt, status=0).stdout
    assert "measure" in capped("-d -u {}:measure", status=0).stdout


def test_links_to_a_named_pipe_are_not_followed(capped, seeds, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "library").write_bytes(seeds["library"])
    (tmp_path / "link").write_bytes(b"pipe\0\0\0\0" + bytes(range(1, 21)))
    subprocess.run("objcopy -g --add-section .gnu_debuglink=link library input".split(), cwd=tmp_path, check=True)
    assert capped("-d -u {}:measure", status=0).notices("pipe is not a regular file")

    subprocess.run("objcopy --add-section .gnu_debugaltlink=link library input".split(), cwd=tmp_path, check=True)
    linked = (tmp_path / "input").read_bytes()
    table = elf.contents_of(linked, ".debug_abbrev")
    name_here, name_in_supplement = b"\x03\x0e", b"\x03" + varints(0x1f21)
    assert name_here in table
    spoilt = elf.with_contents(linked, ".debug_abbrev", table.replace(name_here, name_in_supplement))
    assert "sample.c" in capped("-d -u {}:measure", spoilt, status=0).stdout


def test_a_supplement_is_used_only_while_it_is_sound(capped, seeds, tmp_path):
    whole = capped("list -u {}:measure", seeds["library"], status=0).stdout
    (tmp_path / "twin").write_bytes(seeds["library"])
    subprocess.run("dwz -m shared input twin".split(), cwd=tmp_path, check=True)
    assert "struct list" in whole and capped("list -u {}:measure", status=0).stdout == whole
    os.truncate(tmp_path / "shared", 200)
    assert "raw registers" in capped("list -u {}:measure", status=0).stdout
