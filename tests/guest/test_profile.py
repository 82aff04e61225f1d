"""The profile of a software recording, against the counts that the program's source gives, and llvm-profgen."""
import re
import subprocess
from pathlib import Path

import pytest

from harness import llvm_tool

SOURCE = Path(__file__).with_name("profiled.c")


@pytest.fixture(scope="module", params=["-pie", "-no-pie"])
def recorded(request, guest):
    """The program and its recording."""
    name = "profiled" + request.param
    subprocess.run(["gcc", "-g", "-O1", request.param, SOURCE, "-o", guest.shared / name], check=True)
    guest.run(f"cd $SHARED; cp {name} /run\n"
              f"lbrtrace record -u /run/{name}:work --continuous -w {name}.lbr -- /run/{name}")
    return guest.shared / name, guest.shared / f"{name}.lbr"


def row(text, ending):
    found, = [line.split() for line in text.splitlines() if line.endswith(ending)]
    return found


def test_hot_branches(lbrtrace, recorded):
    text = lbrtrace("report", recorded[1]).stdout
    calls = lbrtrace("report", recorded[1], "--format", "json").events
    total = sum(len(call["branches"]["entries"]) for call in calls)
    assert text.startswith(f"10 events, 0 lost; {total:,} branches")
    assert row(text, "  rare")[0] == "250"
    assert re.search(r"^ +750 +[\d.]+% +75.0% +jcc +work\+", text, re.M)
    assert "mispredicted" not in text and "cycles" not in text


def test_annotated_source_and_instructions(lbrtrace, recorded):
    source = lbrtrace("report", recorded[1], "--view", "source").stdout
    assert row(source, "if (i % 4 == 0)")[:2] == ["1,000", "75.0%"]
    assert row(source, "rare(i);")[0] == "250"
    assert row(source, "sink++;")[0] == "1,000"
    assert row(source, "if (turns < 0)")[:2] == ["10", "0%"]
    assert row(source, 'puts("never");')[0] == "."
    instructions = lbrtrace("report", recorded[1], "--view", "asm", "-k", "wo*").stdout
    assert row(instructions, " rare")[0] == "250" and row(instructions, "retq")[0] == "10"


def test_why_stays_per_call(lbrtrace, recorded):
    assert lbrtrace("report", recorded[1], "--why").stdout.count("work(turns=100)") == 10


def test_a_misspelt_function(lbrtrace, recorded):
    complaint = lbrtrace("report", recorded[1], "-k", "wrk", status=1).stderr
    assert "did you mean work?" in complaint and "damaged" not in complaint


def test_llvm_profgen_finds_the_same_counts(lbrtrace, recorded, tmp_path):
    program, recording = recorded
    lbrtrace("report", recording, "--format", "brstack", "-o", tmp_path / "stacks")
    subprocess.run([llvm_tool("llvm-profgen"), "--binary", program, "--perfscript", tmp_path / "stacks",
                    "--format=text", "-o", tmp_path / "profile"], check=True)
    profile = (tmp_path / "profile").read_text()
    assert re.search(r"^work:\d+:10$", profile, re.M)
    # Lines count from the function's first.
    assert "\n 3: 1000\n 4: 250 rare:250\n" in profile
