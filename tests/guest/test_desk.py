"""Recorded in a guest that has no debug symbols and no source, and read on the host; and GSYM in their place."""
import os
import random
import re
import struct
import subprocess

import pytest

from harness import TRIGGERS, gsym, oracle, recording, split_program

BARE = "mount -t tmpfs none /usr/lib/debug; mount -t tmpfs none /usr/src; defer umount /usr/lib/debug /usr/src"
MPROTECT = "-k do_mprotect_pkey --errors"
MOUNT = "mount -t tmpfs -o size=x none /mnt"
RECORD_BUILD = 17


@pytest.fixture(scope="module")
def program(guest):
    return split_program.make(guest.shared / "desk")


@pytest.fixture(scope="module")
def recorded(guest, program):
    """The folder with the recordings. full.lbr and full-why.lbr were made with debug symbols and source."""
    guest.run(f"""cd $SHARED/desk; modprobe loop; cat /sys/module/loop/sections/.text >loop-text
        lbrtrace record {MPROTECT} -w full.lbr -- mprotect
        lbrtrace why -w full-why.lbr -- {MOUNT} || true
        {BARE}
        lbrtrace record {MPROTECT} -k loop:lo_ioctl -u ./split:weigh --output-ustack -w bare.lbr \\
            -- sh -c 'mprotect; loop_status; ./split'
        lbrtrace why -w bare-why.lbr -- {MOUNT} || true
        lbrtrace doctor --format json >doctor""", timeout=300)
    return guest.shared / "desk"


@pytest.fixture(scope="module")
def small(guest, recorded):
    """The kernel's GSYM, made by the command that doctor gives."""
    [check] = [check for check in guest.read("desk/doctor").of_type("check") if check["name"] == "debug_symbols"]
    command = re.search(r"`(.*)`, and copy the result to /usr/lib/debug/gsym", check["fix"])[1]
    (recorded / "vmlinux").symlink_to(guest.vmlinux)
    subprocess.run(command, shell=True, cwd=recorded, check=True, capture_output=True)
    return recorded / f"{gsym.build_id(guest.vmlinux)}.gsym"


@pytest.fixture(scope="module")
def report(lbrtrace, recorded):
    return lambda name, *flags, **options: lbrtrace("report", recorded / name, "--why", "--format", "json", *flags,
                                                    **options)


def places_of(events):
    return [place for event in events for place in oracle.reported_places(event)]


def answers(records):
    return [[record["why"].get(key) for key in ("function", "file", "line", "source", "certain")] for record in records]


def mprotect_answers(result):
    return answers(result.events_of("do_mprotect_pkey"))


def without_builds(data):
    """As version 1 had it."""
    records = b"".join(struct.pack("<II", kind, len(body)) + body + bytes(-len(body) % 8)
                       for kind, body in recording.records(data) if kind != RECORD_BUILD)
    return b"LBRTRACE" + struct.pack("<II", 1, 0) + recording.chunk(records)


def test_without_files_the_desk_says_what_to_install(guest, report):
    result = report("bare.lbr")
    release = guest.vmlinux.name.removeprefix("vmlinux-")
    if not os.path.exists(f"/usr/lib/debug/boot/vmlinux-{release}"):
        assert result.notices(f"install linux-image-{release}-dbg, or give --vmlinux FILE")
        assert [place for place in places_of(result.events) if "line" in place] == []
    assert result.notices("no source lines for split")


@pytest.mark.parametrize("form", ["dwarf", "gsym"])
def test_the_desk_gives_the_answers_of_a_server_with_debug_symbols(guest, report, small, form):
    flags = ["--vmlinux", guest.vmlinux if form == "dwarf" else small, "--source-dir", guest.source]
    result = report("bare.lbr", *flags)
    oracle.assert_kernel_lines(guest, places_of(result.events_of("do_mprotect_pkey")))
    assert mprotect_answers(result) == mprotect_answers(report("full.lbr")) != []
    causes = report("bare-why.lbr", *flags).of_type("cause")
    assert answers(causes) == answers(report("full-why.lbr").of_type("cause"))
    assert causes[0]["why"]["file"] == "mm/shmem.c" and causes[0]["why"]["source"]


@pytest.mark.parametrize("way", ["--vmlinux", "--binary"])
def test_a_module_is_found_beside_vmlinux_or_given(guest, report, recorded, way):
    module = next(guest.debug_directory.glob("lib/modules/*/kernel/drivers/block/loop.ko"))
    result = report("bare.lbr", way, guest.vmlinux if way == "--vmlinux" else module)
    text = int((recorded / "loop-text").read_text(), 16)
    places = [place for place in places_of(result.events_of("lo_ioctl"))
              if place.get("module") == "loop" and not place["symbol"].endswith(".cold")]
    assert places
    expected = oracle.frames(module, [int(place["addr"], 16) - text for place in places], ".text")
    for place, frames in zip(places, expected):
        oracle.assert_same_frames(place, frames)


@pytest.mark.parametrize("way", ["debug file", "gsym", "debuginfod"])
def test_a_program_gets_its_lines_and_source(report, program, tmp_path, way):
    flags = ["--source-dir", program.served / "source", "--binary", program.debug]
    environment = dict(os.environ)
    if way == "gsym":
        flags[-1] = gsym.convert(program.debug, tmp_path / "split.gsym")
    if way == "debuginfod":
        (tmp_path / "buildid").symlink_to(program.served)
        environment.update(DEBUGINFOD_URLS=tmp_path.as_uri(), DEBUGINFOD_CACHE_PATH=str(tmp_path / "cache"))
        flags = flags[:2]
    result = report("bare.lbr", *flags, env=environment)
    places = [place for place in places_of(result.events_of("weigh")) if place.get("symbol") == "weigh"]
    assert places and "if (is_odd(n)" in result.stdout
    assert ("hidden", 12) in [(frame.get("symbol"), frame.get("line")) for frame in result.events[-1]["ustack"]]
    assert not result.notices("not used")
    for place, frames in zip(places, oracle.frames(program.debug, [int(place["addr"], 16) for place in places])):
        oracle.assert_same_frames(place, frames)


def test_files_of_another_build_are_refused(report, small, tmp_path):
    other = split_program.make(tmp_path, "\n" + split_program.SOURCE)
    result = report("bare.lbr", "--binary", other.debug.rename(tmp_path / "split.debug"))
    assert result.notices("split.debug is from another build")
    assert [place for place in places_of(result.events_of("weigh")) if "line" in place] == []

    # The same kernel but for 16 more bytes half way through.
    data = bytearray(small.read_bytes())
    count, = struct.unpack_from("<I", data, 16)
    starts = struct.unpack_from(f"<{count}I", data, 48)
    struct.pack_into(f"<{count}I", data, 48, *(start + 16 * (i > count // 2) for i, start in enumerate(starts)))
    (tmp_path / "grown.gsym").write_bytes(data)
    (tmp_path / "cut.gsym").write_bytes(data[:len(data) // 2])
    for file, complaint in [(tmp_path / "split.debug", "its build ID is"), (tmp_path / "grown.gsym", "another build"),
                            (tmp_path / "cut.gsym", "cut short"), (tmp_path / "absent", "No such file")]:
        result = report("bare.lbr", "--vmlinux", file, status=1)
        assert result.notices(complaint) and not result.notices("damaged") and not result.events


def test_a_recording_without_build_ids_is_checked_by_its_functions(guest, report, recorded, small):
    (recorded / "old.lbr").write_bytes(without_builds((recorded / "bare.lbr").read_bytes()))
    assert report("old.lbr").notices("no build IDs; give --vmlinux FILE")
    for file in guest.vmlinux, small:
        result = report("old.lbr", "--vmlinux", file, "--source-dir", guest.source)
        assert mprotect_answers(result) == mprotect_answers(report("full.lbr"))
        assert result.notices("cannot be checked by build ID") and result.notices("no source lines for loop")
    assert report("old.lbr", "--vmlinux", TRIGGERS / "mprotect", status=1).notices("another build")


def test_a_server_finds_compressed_gsym_by_build_id_and_the_desk_adds_the_text(guest, report, recorded, small, program):
    subprocess.run(["zstd", "-q", small], check=True)
    gsym.convert(program.debug, recorded / f"{gsym.build_id(program.path)}.gsym")
    guest.run(f"""cd $SHARED/desk; {BARE}; mkdir /usr/lib/debug/gsym
        cp {small.name}.zst {gsym.build_id(program.path)}.gsym /usr/lib/debug/gsym
        lbrtrace record {MPROTECT} -u ./split:weigh -w small.lbr -- sh -c 'mprotect; ./split'""")
    result = report("small.lbr")
    oracle.assert_kernel_lines(guest, places_of(result.events_of("do_mprotect_pkey")))
    assert "split.c" in [place.get("file") for place in places_of(result.events_of("weigh"))]
    assert mprotect_answers(report("small.lbr", "--source-dir", guest.source)) == mprotect_answers(report("full.lbr"))


def test_gsym_has_the_frames_of_addr2line_all_over_the_kernel(guest, small):
    # By their type, since nm takes the variables of Linux 7.3 for code.
    symbols = subprocess.check_output(["readelf", "--syms", "--wide", guest.vmlinux], text=True)
    functions = [(int(start, 16), int(size, 0))
                 for start, size in re.findall(r": (\w{16}) +(\w+) FUNC +\w+ +\w+ +\w+ (?!__pfx)", symbols)]
    draw = random.Random(1)
    addresses = sorted(start + draw.randrange(size) for start, size in
                       draw.choices(functions, [size for _, size in functions], k=1000))
    read = gsym.read_frames(small, addresses)
    # The converter leaves out the few functions that DWARF gives no range, such as those merged with another.
    assert sum(map(bool, read)) > 980
    misconverted = 0
    for address, ours, theirs in zip(addresses, read, gsym.true_frames(guest.vmlinux, addresses)):
        if ours:
            lines = [line for _, _, line in ours]
            if lines != [line for _, _, line in theirs]:
                assert lines == gsym.stored_lines(small, address)
                misconverted += 1
            assert [name for name, _, _ in ours[:-1]] == [name for name, _, _ in theirs[:-1]]
            assert all(path.endswith(file) for (_, file, _), (_, path, _) in zip(ours, theirs))
    assert misconverted <= 3
