"""Hostile names in programs, recordings, perf.data files and on the command line."""
import json
import os
import re
import subprocess

import pytest

from harness import ROOT, hostile, perf_file, recording

VIEWS = ["", "--why", "--view source", "--view asm", "--paths", "--why --format json", "--view source --format json",
         "--view asm --format json", "--format folded", "--format dot", "--format perfetto", "--format brstack"]


def check(result, view):
    """Reads the output as its own kind of reader would."""
    hostile.assert_harmless(result.stdout + result.stderr)
    if "json" in view:
        assert result.records
    elif "perfetto" in view:
        assert json.loads(result.stdout)["traceEvents"]
    elif "folded" in view:
        assert re.fullmatch(r"(.*\S(?<! \d) \d+\n)+", result.stdout)
    elif "brstack" in view:
        assert re.fullmatch(r"[0-9a-fxA-Z_/ \n-]+", result.stdout)
    elif "dot" in view:
        done = subprocess.run(["dot", "-Tsvg"], input=result.stdout, text=True, capture_output=True, check=True)
        assert not done.stderr


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return hostile.build_program(tmp_path_factory.mktemp("hostile"))


def perf_data(program, path):
    code = subprocess.check_output(["objdump", "--disassemble=check", program.parent / "plain"], text=True)
    start = int(re.search(r"(\w+) <check>:", code)[1], 16)
    jump, target = (int(address, 16) for address in re.search(r"(\w+):.*\tje +(\w+)", code).groups())
    event = perf_file.Event()
    records = event.comm(os.fsdecode(hostile.COMM)) + event.mmap(path, 0x400000, 0x10000, 0)
    return perf_file.pipe_form([event], records + event.sample([(jump, target), (start + 0x100, start)]))


@pytest.mark.parametrize("view", [view for view in VIEWS if "--why" not in view and view != "--paths"])
def test_a_perf_data(lbrtrace, program, view):
    result = lbrtrace("report", "-", "--binary", program, "--source-dir", program.parent, *view.split(),
                      input=perf_data(program, program))
    check(result, view)
    assert "FORGED" in result.stdout or "brstack" in view


def test_a_notice_about_a_missing_program(lbrtrace, program):
    result = lbrtrace("report", "-", input=perf_data(program, os.fsdecode(b"/gone" + hostile.TEXT)))
    check(result, "")
    assert result.notices(hostile.SHOWN)


@pytest.mark.parametrize("name", ["check" + "x" * 20000, "check 1"], ids=["long", "number"])
@pytest.mark.parametrize("view", ["--format dot", "--format folded"])
def test_names_that_only_one_reader_minds(lbrtrace, program, tmp_path, name, view):
    renamed = tmp_path / "renamed"
    subprocess.run(["objcopy", "--redefine-sym", f"check={name}", program.parent / "plain", renamed], check=True)
    result = lbrtrace("report", "-", "--binary", renamed, *view.split(), input=perf_data(program, renamed))
    check(result, view)
    assert "check" in result.stdout


def test_a_disassembly(lbrtrace, program):
    arguments = "-d", "-u", f"{program}:check*,{program}:main", "--source-dir", program.parent
    result = lbrtrace(*arguments)
    check(result, "")
    assert f"check{hostile.SHOWN}" in result.stdout and r"/* \x1b[2J" in result.stdout
    result = lbrtrace(*arguments, "--format", "json")
    check(result, "json")
    assert any(record["place"]["symbol"] == f"check{hostile.IN_JSON}" for record in result.records)


@pytest.mark.parametrize("arguments", [
    "@", "--@", "-k f @", "-k f --errors=@", "-k f --duration @", "-k f --source-dir @", "report @", "stat @",
    "report - -o /@/file", "-d -u @:f", "-d -u PROGRAM:chec", "-d -u PROGRAM:check", "lbr @",
])
def test_an_error_is_a_line_and_its_fix(lbrtrace, program, arguments):
    words = (word.replace("PROGRAM", str(program)).replace("@", os.fsdecode(hostile.TEXT))
             for word in arguments.split())
    result = lbrtrace(*words, status=None, input=(ROOT / "tests/recordings/v1-calls.lbr").read_bytes())
    check(result, "")
    assert result.status and "FORGED" in result.stderr and len(result.stderr.splitlines()) <= 2


def with_first_letters(letter):
    """The sample recording, in which every string starts with `letter`."""
    def replace(match):
        return match[1] + letter + match[2][1:] if match[1][0] == len(match[2]) + 1 else match[0]

    data = (ROOT / "tests/recordings/v1-calls.lbr").read_bytes()
    changed = data[:recording.HEADER_SIZE]
    for _, _, records in recording.chunks(data):
        records = re.sub(rb"([\x04-\x7f])([ -~]{3,})(?=\0)", replace, records)
        changed += recording.chunk(records)
    return changed


@pytest.mark.parametrize("view", VIEWS)
def test_every_string_of_a_recording(lbrtrace, view):
    plain = lbrtrace("report", "-", *view.split(), input=with_first_letters(b"Z"))
    assert "Zeserve" in plain.stdout or "brstack" in view
    for letter in b'\x1b\n"\\\xff':
        result = lbrtrace("report", "-", *view.split(), input=with_first_letters(bytes([letter])))
        check(result, view)
        assert result.stdout.count("\n") == plain.stdout.count("\n")
