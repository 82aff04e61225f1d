"""report on a perf.data, against perf and binutils. Set LBRTRACE_RECORDINGS to a folder of real recordings."""
import os
import re
import resource
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import gsym, perf_file as perf
from harness.perf_file import Event, file_form, pipe_form, words

FOLDER = os.environ.get("LBRTRACE_RECORDINGS")
RECORDINGS = sorted(path for path in Path(FOLDER).iterdir() if path.read_bytes()[:8] == b"PERFILE2") if FOLDER else []
EVENT = Event()
BASE = 0x7f0000000000
SOURCE = """int callee(int value) { return value + 1; }
int main(int count, char **words) { return callee(count); }
"""


def output(*command, **options):
    return subprocess.run(command, capture_output=True, check=True, text=True, **options).stdout


def stacks(text):
    """Of each sample: from, to, prediction and cycles of its entries, but for the empty ones."""
    found = [re.findall(r"(0x\w+|0)/(0x\w+|0)/(.)/././(\d+)", line) for line in text.splitlines()]
    found = [[(int(source, 16), int(target, 16), *rest) for source, target, *rest in stack] for stack in found]
    return list(filter(None, ([entry for entry in stack if any(entry[:2])] for stack in found)))


def perf_stacks(path):
    return stacks(output("perf", "script", "-f", "-F", "brstack", "-i", path))


def limit_memory():
    resource.setrlimit(resource.RLIMIT_AS, (256 << 20, 256 << 20))


@pytest.fixture
def report(lbrtrace, tmp_path):
    """Runs on the bytes of a perf.data, which it leaves in tmp_path."""
    def run(contents, *arguments, form="json", piped=False, **options):
        (tmp_path / "perf.data").write_bytes(contents)
        return lbrtrace("report", "-" if piped else tmp_path / "perf.data", "--format", form, *arguments,
                        input=contents if piped else b"", env={"HOME": str(tmp_path)}, **options)
    return run


def newest(result):
    return [event["branches"]["entries"][-1] for event in result.events]


@pytest.mark.parametrize("path", RECORDINGS, ids=[path.name for path in RECORDINGS])
def test_real_recording_in_every_form(report, path):
    contents = path.read_bytes()
    head, records = perf.split_file(contents)
    expected = perf_stacks(path)
    assert expected
    assert stacks(report(contents, form="brstack").stdout) == expected
    for form in contents, head + records, head + perf.compress(records, 4001):
        assert stacks(report(form, form="brstack", piped=True).stdout) == expected


@pytest.mark.parametrize("size", [80, 112, 128])
def test_every_field_and_several_events(report, tmp_path, size):
    plain = Event(perf.IDENTIFIER | perf.IP | perf.TID | perf.TIME | perf.BRANCH_STACK, 1, size)
    full = Event(perf.IDENTIFIER | 0xfff, 2, size, perf.BRANCH_ANY | perf.HW_INDEX, read_format=7)
    without = Event(perf.IDENTIFIER | perf.IP | perf.TID | perf.TIME, 3, size, 0)
    records = (full.sample([(0x30, 0x40), (0, 0), (0x50, 0x60)], 20, counters=words(1, 2, 3, full.id)) +
               without.sample([(1, 2)], 15) + plain.sample([(0x10, 0x20)], 10))
    result = report(file_form([plain, full, without], records), form="brstack")
    assert [[entry[:2] for entry in stack] for stack in stacks(result.stdout)] == [
        [(0x10, 0x20)], [(0x30, 0x40), (0x50, 0x60)]]
    assert result.notices("without branch stacks")
    report(file_form([plain, full], records.replace(without.sample([(1, 2)], 15), b"")))
    assert stacks(result.stdout) == perf_stacks(tmp_path / "perf.data")


def test_group_counters_new_attr_loss_and_throttling(report):
    event = Event(EVENT.fields | perf.READ, size=200, read_format=31)
    records = (event.sample([(0x10, 0x20), (0, 0)], counters=words(2, *range(8))) +
               event.other(perf.LOST, words(1, 5), 2) + event.other(perf.THROTTLE, words(3, 1, 1), 3))
    result = report(pipe_form([event], perf.compress(records, 7)), piped=True)
    assert newest(result)[0]["to"]["addr"] == "0x20"
    assert [result.summary[key] for key in ("events", "lost", "throttled", "branches_captured")] == [1, 5, 1, 1]


def test_mappings_follow_time_fork_and_exec(report):
    def sample(time, pid, tid=None):
        return EVENT.sample([(BASE + 0x1010, BASE + 0x2020)], time, pid, tid)

    records = [sample(5, 7), perf.ROUND, EVENT.comm("first", time=1), EVENT.mmap("/no/a", BASE, 0x3000, 0x5000, time=2),
               EVENT.fork(7, 8, 8, 6), EVENT.fork(7, 7, 9, 7), EVENT.mmap("/no/b", BASE + 0x1000, 0x1000, 0, time=8),
               sample(9, 8), sample(10, 7, 9), EVENT.comm("second", 8, 11, is_exec=True), sample(12, 8)]
    result = report(file_form([EVENT], b"".join(records)))
    assert [event["comm"] for event in result.events] == ["first"] * 3 + ["second"]
    assert [[(entry[end].get("module"), entry[end].get("offset")) for end in ("from", "to")]
            for entry in newest(result)] == [
        [("/no/a", 0x6010), ("/no/a", 0x7020)], [("/no/a", 0x6010), ("/no/a", 0x7020)],
        [("/no/b", 0x10), ("/no/a", 0x7020)], [(None, None), (None, None)]]
    assert len(result.notices("no symbols for a")) == 1


GOOD = EVENT.sample([(0x10, 0x20)])
WHOLE = file_form([EVENT], GOOD * 2)
PLAIN = Event(perf.IP)
BAD = {
    "no branch stacks": (file_form([PLAIN], PLAIN.sample([(1, 2)])), 0),
    "big-endian": (b"2ELIFREP" + WHOLE[8:], 0),
    "header is cut short": (WHOLE[:50], 0),
    "too large": (WHOLE[:32] + words(1 << 60) + WHOLE[40:], 0),
    "unfinished": (WHOLE[:48] + words(0) + WHOLE[56:], 2),
    "cut short at byte": (WHOLE[:-9], 1),
    "after its samples": (file_form([EVENT], GOOD, perf.build_id_record("/a", "11"))[:-4], 1),
    "wrong size": (file_form([EVENT], GOOD + bytes(8) + GOOD), 1),
    "shorter than its fields": (file_form([EVENT], GOOD + GOOD[:32] + words(1 << 61) + GOOD[40:]), 1),
    "does not unpack": (pipe_form([EVENT], GOOD + perf.record(perf.COMPRESSED, b"not zstd")), 1),
}


@pytest.mark.parametrize("message", BAD)
def test_error_comes_after_what_could_be_read(report, message):
    contents, readable = BAD[message]
    result = report(contents, status=1)
    assert message in result.stderr
    assert len(result.events) == readable


def test_memory_is_bounded(report):
    """These 400 MB have no rounds, so nothing says when a record may leave the queue."""
    piece = perf.compress(b"".join(EVENT.sample([(0x10, 0x20)] * 32, time) for time in range(1, 10001)), 60000)
    assert "500,000 samples" in report(pipe_form([EVENT], piece * 50), form="text", preexec_fn=limit_memory).stdout


class Program:
    def __init__(self, folder, *options):
        self.path = folder / "program"
        (folder / "program.c").write_text(SOURCE)
        output("gcc", "-g", *options, "program.c", "-o", self.path, cwd=folder)
        self.build_id = re.search(r"Build ID: (\w+)", output("readelf", "-n", self.path))[1]
        self.symbols = {name: int(address, 16)
                        for address, name in re.findall(r"^(\w+) \w (\S+)$", output("nm", self.path), re.M)}

    def branch(self, shift):
        return [(self.symbols["main"] + shift + 1, self.symbols["callee"] + shift)]

    def recording(self, path, build_id):
        segment = re.search(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", output("readelf", "-lW", self.path))
        offset, address, size = (int(number, 16) for number in segment.groups())
        mapping = EVENT.mmap(path, BASE + address, -(-size // 4096) * 4096, offset)
        return file_form([EVENT], mapping + EVENT.sample(self.branch(BASE)), perf.build_id_record(path, build_id))

    def cache(self, home, name):
        folder = home / ".debug/.build-id" / self.build_id[:2] / self.build_id[2:]
        folder.mkdir(parents=True, exist_ok=True)
        return folder / name


@pytest.fixture(scope="module", params=["-pie", "-no-pie -Wl,--build-id=md5"])
def program(request, tmp_path_factory):
    return Program(tmp_path_factory.mktemp("program"), *request.param.split())


def places(result):
    return [tuple(newest(result)[0][end].get(key) for key in ("symbol", "offset", "line")) for end in ("from", "to")]


KNOWN = [("main", 1, 2), ("callee", 0, 1)]


def test_symbols_by_path_binary_and_build_id(report, program, tmp_path):
    moved = program.recording("/gone/renamed", program.build_id)
    assert places(report(program.recording(program.path, program.build_id))) == KNOWN
    assert places(report(moved, "--binary", program.path)) == KNOWN
    padded = program.recording(program.path, program.build_id.ljust(40, "0"))
    assert places(report(padded)) == KNOWN
    assert len(report(moved).notices(program.build_id)) == 1
    output("objcopy", "--only-keep-debug", program.path, program.cache(tmp_path, "debug"))
    assert places(report(moved)) == KNOWN
    output("strip", program.path, "-o", program.cache(tmp_path, "elf"))
    assert places(report(moved)) == KNOWN
    shown = report(moved, "--view", "asm", "-k", "main", form="text").stdout
    assert re.search(r"\bretq?\b", shown)


def test_never_the_symbols_of_another_build(report, program):
    result = report(program.recording(program.path, "ab" * 20), "--binary", program.path)
    assert [place[0] for place in places(result)] == ["program"] * 2
    assert len(result.notices("another build")) == 1
    unknown = program.recording(program.path, "")
    assert [place[0] for place in places(report(unknown))] == ["program"] * 2
    result = report(unknown, "--binary", program.path)
    assert places(result) == KNOWN and result.notices("no build ID was recorded")
    assert "missing" in report(unknown, "--binary", "missing", status=1).stderr


def test_kernel_is_relocated(report, tmp_path):
    start, shift = 0xffffffff81000000, 0x1e00000
    kernel = Program(tmp_path, "-nostdlib", "-static", "-fno-pie", "-mcmodel=kernel",
                     f"-Wl,-e,main,--build-id,-Ttext={start:#x},--defsym=_text=callee,--defsym=_stext=callee")

    def recording(build_id):
        mapping = EVENT.mmap("[kernel.kallsyms]_text", start + shift, 4096, start + shift, -1, build_id,
                             misc=perf.KERNEL)
        return pipe_form([EVENT], mapping + EVENT.sample(kernel.branch(shift)))

    assert places(report(recording(kernel.build_id), "--vmlinux", kernel.path)) == KNOWN
    other = report(recording("ab" * 20), "--vmlinux", kernel.path)
    assert places(other)[1] == ("[kernel]", 0, None) and other.notices("another build")
    small = gsym.convert(kernel.path, tmp_path / "small")
    assert report(recording(kernel.build_id), "--vmlinux", small, status=1).notices("is GSYM, which is not read")
    kernel.cache(tmp_path, "kallsyms").write_text(output("nm", "-n", kernel.path) + f"{start + 4096:x} T _etext\n")
    assert places(report(recording(kernel.build_id))) == [("main", 1, None), ("callee", 0, None)]
    shutil.copy(kernel.path, kernel.cache(tmp_path, "elf"))
    assert places(report(recording(kernel.build_id))) == KNOWN
