"""The commands of docs/cookbook.md, as the page has them, each in the scene that its recipe describes.

The assertions are what the scene makes true, and do not depend on the layout of the text.
"""
import re
import shlex

import pytest

from harness import manual
from harness.source import Condition

RECIPES = manual.sections("cookbook.md")
SCENES = {
    "failure": "Why did this call fail?",
    "denial": "Who denied me?",
    "drop": "Where was my packet dropped?",
    "xdp": "Which branch did my XDP program take?",
    "slow": "Why is 1% slow?",
    "disk": "Is it the disk or the queue?",
    "hot": "What does this hot function usually do?",
}
SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1}


def prompted(recipe):
    return [command for command in manual.commands(recipe) if f"$ {command}" in recipe]


@pytest.fixture
def cook(guest):
    """What each command of a recipe printed. `status` is that of the traced program."""
    def run(scene, status=0):
        script = "".join(f"{command}; echo status=$?\n" for command in prompted(RECIPES[SCENES[scene]]))
        result = guest.run(f"tests/rig/scene {scene} {shlex.quote(script)}")
        *parts, _ = re.split(r"^status=(\d+)\n", result.stdout, flags=re.M)
        assert set(parts[1::2]) == {str(status)}, result
        return parts[::2]
    return run


def assert_decided_by(guest, text, condition):
    file, line = re.search(r"^ +(?:why|because) +(\S+):(\d+)", text, re.M).groups()
    assert condition.is_at(guest.source, {"file": file, "line": int(line)}) and "unsure" not in text, text


def median(label, text):
    number, unit = re.search(rf"{label}([\d.]+)([num]?s)", text).groups()
    return float(number) * SECONDS[unit]


def test_every_recipe_has_a_scene():
    assert [title for title, recipe in RECIPES.items() if prompted(recipe)] == list(SCENES.values())


def test_a_link_fails_across_a_bind_mount(guest, cook):
    mounts_differ = Condition("fs/namei.c", "(do|filename)_linkat", r"old_path.mnt != new_path.mnt")
    found, named = cook("failure", status=1)
    for text in found, named:
        assert "= -EXDEV" in text
        assert_decided_by(guest, text, mounts_differ)


def test_landlock_denies(cook):
    [text] = cook("denial", status=1)
    assert re.search(r'"/etc/passwd".* = -EACCES\n +because +security/landlock/', text), text


def test_the_reverse_path_filter_drops(guest, cook):
    [text] = cook("drop")
    assert re.match(r"192.0.2.7:\d+ > 10.0.0.1:514 UDP .*: dropped, IP_RPFILTER", text), text
    assert_decided_by(guest, text, Condition("net/ipv4/fib_frontend.c", "__fib_validate_source", r"if \(rpf\)"))


def test_xdp_drops_for_the_length(cook):
    [text] = cook("xdp")
    assert "= XDP_DROP" in text and "length = 428" in text
    assert re.search(r"because +\S*drop_large.bpf.c:\d+\s+if \(length > 200\)", text), text


def test_the_slow_reads_miss_the_page_cache(cook):
    [text] = cook("slow")
    assert re.search(r"of which \S+ms asleep in folio_wait", text) and "if (!folio_batch_count(fbatch))" in text
    assert re.search(r"holds in (\d+) of \1 slow calls, 0 of \d+ fast", text)


def test_one_disk_is_slow_and_the_other_has_a_queue(cook):
    [text] = cook("disk")
    # The columns are count, sum, min and p50.
    device = {disk: median(rf" {disk}(?: +\S+){{3}} +", text) for disk in ("sda", "sdb")}
    queued = {disk: median(rf"(?s)device={disk}.*?queued: p50 ", text) for disk in device}
    assert device["sda"] > 0.035 and device["sda"] > 4 * queued["sda"]
    assert queued["sdb"] > 0.035 and queued["sdb"] > 4 * device["sdb"]


def test_the_hot_function_mostly_finds_nothing(cook):
    _, lines, paths = cook("hot")
    assert re.search(r"^ +1,000 .*if \(!?ctx->count\b", lines, re.M) and re.search(r"^ +900 .*-EAGAIN", lines, re.M)
    assert re.findall(r"^#\d +(\d+) calls .*= (\S+)", paths, re.M) == [("900", "-EAGAIN"), ("100", "8")]
