"""Recordings of every released format version, whole and damaged."""
import json
import struct

import pytest

from harness import ROOT, recording

SAMPLES = sorted((ROOT / "tests/recordings").glob("*.lbr"))
NEWEST = ROOT / "tests/recordings/v1-calls.lbr"


def contains(actual, expected):
    """Later releases may add keys, and change none."""
    if isinstance(expected, dict):
        return all(key in actual and contains(actual[key], value) for key, value in expected.items())
    if isinstance(expected, list):
        return len(actual) == len(expected) and all(map(contains, actual, expected))
    return actual == expected


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)
def test_every_released_version_opens_whole(lbrtrace, sample):
    expected = [json.loads(line) for line in sample.with_suffix(".json").read_text().splitlines()]
    assert len(expected) > 1 and contains(lbrtrace("report", sample, "--format", "json").records, expected)


def test_standard_input(lbrtrace):
    assert lbrtrace("report", "-", input=NEWEST.read_bytes()).stdout == lbrtrace("report", NEWEST).stdout != ""


@pytest.mark.parametrize("damage, complaint", [
    (lambda data: data[:-5], "cut short"),
    (lambda data: data[:-5] + bytes([data[-5] ^ 1]) + data[-4:], "checksum"),
    (lambda data: data + b"CHNK" + struct.pack("<III", 1 << 31, 1 << 31, 0), "damaged"),
], ids=["cut", "flipped", "huge"])
def test_damage_is_an_error_after_what_could_be_read(lbrtrace, tmp_path, damage, complaint):
    data = NEWEST.read_bytes()
    assert len(list(recording.chunks(data))) > 1
    (tmp_path / "bad").write_bytes(damage(data))
    result = lbrtrace("report", tmp_path / "bad", "--format", "json", status=1)
    assert result.notices(complaint)
    assert result.events and result.events == lbrtrace("report", NEWEST, "--format", "json").events[:len(result.events)]


@pytest.mark.parametrize("contents, complaint", [
    (b"", "empty"), (b"#!/bin/sh\necho hello\n", "neither"), (b"LBRTRACE" + struct.pack("<II", 999, 0), "version 999"),
])
def test_foreign_and_newer_files(lbrtrace, tmp_path, contents, complaint):
    (tmp_path / "other").write_bytes(contents)
    result = lbrtrace("report", tmp_path / "other", status=1)
    assert result.notices(complaint) and not result.stdout
