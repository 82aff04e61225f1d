"""GSYM, as llvm-gsymutil makes it, against addr2line; and damaged. tests/guest/test_desk.py has the kernel's."""
import re
import struct
import subprocess

import pytest

from harness import BUILD, ROOT, gsym

SOURCES = [ROOT / "src/base" / name for name in ("text.c", "buffer.c", "memory.c", "error.c", "table.c")]


@pytest.fixture(scope="module", params=["gcc", "clang"])
def library(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("gsym") / "library"
    subprocess.run([request.param, "-g", "-O2", "-shared", "-fPIC", "-D_GNU_SOURCE", "-Wl,--build-id", "-I",
                    ROOT / "src", "-o", path, *SOURCES], check=True)
    gsym.convert(path, path.with_suffix(".gsym"))
    return path


def code_addresses(library):
    symbols = subprocess.check_output(["nm", "-S", library], text=True)
    return [int(start, 16) + offset for start, size in re.findall(r"^(\w+) (\w{16}) [tT] ", symbols, re.M)
            for offset in range(int(size, 16))]


def test_every_address_has_the_frames_of_addr2line(library):
    addresses = code_addresses(library)
    read = gsym.read_frames(library.with_suffix(".gsym"), addresses)
    for address, ours, theirs in zip(addresses, read, gsym.true_frames(library, addresses)):
        # Code of line 0 has no place here, though addr2line still names the calls around it.
        expected = [(name.split(".")[0], line) for name, _, line in theirs] if theirs[0][2] else []
        assert [(name, line) for name, _, line in ours] == expected, address
        assert all(path.endswith(file) for (_, file, _), (_, path, _) in zip(ours, theirs)), address
    assert sum(map(bool, read)) > 4000 and max(map(len, read)) >= 3
    assert {"text.c", "buffer.h"} <= {file for frames in read for _, file, _ in frames}


@pytest.mark.parametrize("packer", ["zstd", "xz", "gzip"])
def test_compressed(library, tmp_path, packer):
    plain, addresses = library.with_suffix(".gsym"), code_addresses(library)[::7]
    (tmp_path / "packed").write_bytes(subprocess.check_output([packer, "-c", plain]))
    assert gsym.read_frames(tmp_path / "packed", addresses) == gsym.read_frames(plain, addresses)


def changed(data, offset, form, value):
    return data[:offset] + struct.pack(form, value) + data[offset + struct.calcsize(form):]


def with_endless_line_tables(data):
    """Each becomes a number that does not end."""
    count, = struct.unpack_from("<I", data, 16)
    data = bytearray(data)
    for offset in struct.unpack_from(f"<{count}I", data, (48 + count * data[6] + 3) // 4 * 4):
        kind, size = struct.unpack_from("<II", data, offset + 8)
        if kind == 1:
            data[offset + 16:offset + 16 + size] = b"\x80" * size
    return data


@pytest.mark.parametrize("damage, complaint", [
    (lambda data: data[:20], "its header is not valid"),
    (lambda data: data[:200], "a table reaches past its end"),
    (lambda data: data[:-5], "a function reaches past its end"),
    (lambda data: changed(data, 4, "<H", 2), "GSYM version 2"),
    (lambda data: changed(data, 6, "<B", 3), "its header is not valid"),
    (lambda data: changed(data, 7, "<B", 21), "its header is not valid"),
    (lambda data: changed(data, 16, "<I", 0xffffffff), "a table reaches past its end"),
    (lambda data: changed(data, 24, "<I", 0xffffffff), "a table reaches past its end"),
    (lambda data: changed(data, 24, "<I", 2), "its last string has no end"),
    (lambda data: changed(data, 48, "<H", 0xffff), "its addresses are out of order"),
    (with_endless_line_tables, "the lines of a function are not valid"),
])
def test_damage_is_named_and_gives_no_line(library, tmp_path, damage, complaint):
    (tmp_path / "bad").write_bytes(damage(library.with_suffix(".gsym").read_bytes()))
    done = subprocess.run([BUILD / "tests/unit/lines", tmp_path / "bad"], text=True, capture_output=True,
                          input="\n".join(map(hex, code_addresses(library))))
    assert done.returncode == 1 and complaint in done.stderr and ":" not in done.stdout
