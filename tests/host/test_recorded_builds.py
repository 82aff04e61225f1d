"""report with --vmlinux and --binary, on the samples and on build records written from the documented format.

The kernel is made up: one `nop` to a line, so that an address tells its line. tests/guest/test_desk.py has a real one.
"""
import struct
import subprocess

import pytest

from harness import ROOT, gsym, oracle, recording

SAMPLE = ROOT / "tests/recordings/v2-why.lbr"  # of the kernel, and without build records
LINE, BUILD = 5, 17
FIRST_LINE, SIZE = 3, 4096


def number(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7f | 0x80]) + number(value >> 7)


def string(text):
    return number(len(text) + 1) + text.encode() + b"\0" if text else b"\0"


def build_record(build_id, text_start):
    return BUILD, (number(0) + string(None) + string(build_id) + number(1) + string(".text") + number(text_start)
                   + number(0) + string("6.12.9-made-up") + string("6.12.9") + string("debian"))


def line_record(address, file):
    return LINE, number(address) + number(1) + number(0) + string("f") + string(file) + string(None) + number(0)


def rewritten(*records, sample=SAMPLE):
    """The sample without its lines, and with those records ahead of its own."""
    kept = [record for record in recording.records(sample.read_bytes()) if record[0] != LINE]
    return sample.read_bytes()[:recording.HEADER_SIZE] + recording.chunk(b"".join(
        struct.pack("<II", kind, len(body)) + body + bytes(-len(body) % 8) for kind, body in [*records, *kept]))


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernel")
    (folder / "nops.s").write_text(".globl _start\n_start:\n" + "nop\n" * SIZE)
    subprocess.run("gcc -g -static -nostdlib -Wl,--build-id -o vmlinux nops.s".split(), cwd=folder, check=True)
    return folder / "vmlinux"


@pytest.fixture(scope="module")
def place(lbrtrace):
    """A place in the sample's first path."""
    return next(place for place in oracle.reported_places(lbrtrace("report", SAMPLE, "--format", "json").events[0])
                if place.get("line") and 0 < place["offset"] < SIZE)


@pytest.fixture
def report(lbrtrace):
    return lambda data, *flags, **options: lbrtrace("report", "-", "--format", "json", *flags, input=data, **options)


def places_of(result):
    return [place for event in result.events for place in oracle.reported_places(event)]


def test_lines_follow_the_recorded_load_address(report, kernel, place):
    start = int(place["addr"], 16) - place["offset"]
    result = report(rewritten(build_record(gsym.build_id(kernel), start)), "--vmlinux", kernel)
    found = {int(place["addr"], 16) - start: place.get("line") for place in places_of(result) if "symbol" in place}
    assert place["offset"] in found
    assert found == {offset: FIRST_LINE + offset if 0 <= offset < SIZE else None for offset in found}


def test_the_advice_is_for_the_recorded_kernel(report):
    assert report(rewritten(build_record("ab" * 20, 1 << 63))).notices("install linux-image-6.12.9-made-up-dbg")


def test_another_build_is_refused_before_any_event(report, kernel):
    result = report(rewritten(build_record("ab" * 20, 1 << 63)), "--vmlinux", kernel, status=1)
    assert result.notices(f"its build ID is {gsym.build_id(kernel)}, not {'ab' * 20}") and not result.stdout


def test_an_old_recording_says_why_it_gets_no_lines(report, kernel):
    program = report(rewritten(sample=SAMPLE.with_name("v1-calls.lbr")))
    assert program.events and program.notices("no source lines for reserve: the recording is from an older lbrtrace")
    assert report(rewritten()).notices("no build IDs; give --vmlinux FILE")
    assert report(rewritten(), "--vmlinux", kernel, status=1).notices("is from another build")


def test_no_flag_is_ignored_in_silence(report, kernel, tmp_path):
    whole = report(SAMPLE.read_bytes(), "--vmlinux", kernel, "--binary", kernel)
    assert whole.stdout == report(SAMPLE.read_bytes()).stdout
    assert whole.notices("--vmlinux is not used") and whole.notices(f"{kernel} is not used")
    assert report(SAMPLE.read_bytes(), "--binary", kernel.with_name("nops.s"), status=1).notices("not an ELF file")
    assert report(SAMPLE.read_bytes(), "--vmlinux", tmp_path / "absent", status=1).notices("No such file")


@pytest.mark.parametrize("records", [[build_record("../../etc", 1)], [build_record("ab", 1)] * 2,
                                     [(BUILD, build_record("ab", 1)[1][:9])]], ids=["path", "twice", "cut"])
def test_a_malformed_build_is_damage(report, records):
    assert report(rewritten(*records), status=1).notices("a record of type 17 is malformed")


def test_a_recording_gets_text_only_from_inside_the_source_folder(report, place, tmp_path):
    (tmp_path / "source").mkdir()
    (tmp_path / "source/inside.c").write_text("welcome\n")
    (tmp_path / "outside.c").write_text("private\n")
    for file, text in ("inside.c", "welcome"), ("../outside.c", None), (str(tmp_path / "outside.c"), None):
        result = report(rewritten(line_record(int(place["addr"], 16), file)), "--why", "--source-dir",
                        tmp_path / "source")
        assert {each.get("source") for each in places_of(result) if each.get("file") == file} == {text}
