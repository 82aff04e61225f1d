"""-d -u against binutils. It needs no privileges."""
import os
import pty
import re
import struct
import subprocess

import pytest

from harness import BUILD, objdump

LIBC = os.path.realpath("/lib/x86_64-linux-gnu/libc.so.6")
SOURCE = r"""#include <stdio.h>
#include <unistd.h>
__attribute__((cold, noinline)) void complain(void) { puts("rare"); }
__attribute__((noinline)) int split(int value)
{
    if (value == 42) {
        complain();
        complain();
        return getpid();
    }
    return value + 1;
}
int other_name(int) __attribute__((alias("split")));
__asm__(".text; .globl garbled; garbled: nop; .byte 6; ret; .globl padded; padded: ret; int3; nop; nop\n"
        ".globl after; after: ret");
int main(int count, char **words) { puts("ready"); fflush(stdout); return split(count) + getchar(); }
"""


def compile_sample(folder, *options):
    (folder / "sample.c").write_text(SOURCE)
    subprocess.run(["gcc", "-O2", "-g", *options, "sample.c", "-o", "sample"], cwd=folder, check=True)
    return folder / "sample"


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return compile_sample(tmp_path_factory.mktemp("sample"))


@pytest.fixture
def listed(lbrtrace):
    return lambda *arguments, **options: lbrtrace("--format", "json", "-d", "-u", *arguments, **options).records


def names(instructions):
    return list(dict.fromkeys(each["place"]["symbol"] for each in instructions))


def test_each_function_of_libc_agrees_with_objdump_or_is_refused():
    functions = {each[1]: each for each in objdump.symbols(objdump.debug_file(LIBC)) if each[2]}
    agreed, differing, refused = objdump.compare_boundaries(LIBC, functions.values())
    assert differing == []
    assert len(agreed) > 3000 and len(refused) <= 10, refused


@pytest.mark.parametrize("options", ["-pie", "-no-pie", "-static", "-fcf-protection -Wl,-z,ibtplt,-z,now"])
def test_a_function_and_its_cold_part(listed, tmp_path, options):
    program = compile_sample(tmp_path, *options.split())
    instructions = listed(f"{program}:split,{program}:other_name")
    assert names(instructions) == ["split", "split.cold"]
    ranges = {name: (f"--start-address={start}", f"--stop-address={start + size}")
              for name, start, size in objdump.symbols(program)}
    assert objdump.reported_words(instructions) == [
        word for name in names(instructions) for word in objdump.words(program, *ranges[name]).split()]
    targets = {each["target"]["symbol"] for each in instructions if "target" in each}
    assert targets == {"split.cold", "complain", "getpid" if options == "-static" else "getpid@plt"}
    lines = objdump.output_of("addr2line", "-e", program, *(each["place"]["addr"] for each in instructions))
    assert [each["place"]["line"] for each in instructions] == [int(line) for line in re.findall(r":(\d+)", lines)]


def test_text(lbrtrace, sample, tmp_path):
    result = lbrtrace("-d", "-u", f"{sample}:split")
    assert result.stderr == "" and "\033" not in result.stdout
    assert re.search(r"sample\.c:6  if \(value == 42\) \{\n.*<\+0x0>: +83 ff 2a +cmpl +\$0x2a, %edi\n", result.stdout)
    assert re.search(r"je +0x\w+ <split\.cold>\n", result.stdout)
    assert lbrtrace("-d", "-u", f"{sample}:split", "--disasm-intel-syntax", "-o", tmp_path / "out").stdout == ""
    assert re.search(r"cmp +edi, 0x2a\n", (tmp_path / "out").read_text())


def test_colour_on_a_terminal(sample):
    reader, writer = pty.openpty()
    subprocess.run([BUILD / "lbrtrace", "-d", "-u", f"{sample}:padded"], stdout=writer, env={}, check=True)
    assert b"\033[1mpadded" in os.read(reader, 4096)
    os.close(reader)
    os.close(writer)


def test_byte_counts_and_addresses(lbrtrace, listed, sample):
    whole = listed(f"{sample}:main")
    assert listed(f"{sample}:main", "-B", "0") == whole
    assert listed(f"{sample}:main", "-B", "12") == [each for each in whole if each["place"]["offset"] < 12]
    address = whole[2]["place"]["addr"]
    assert listed(f"{sample}:{address}", "-B", "1") == whole[2:3]
    assert re.findall(r"^=> (\w+)", lbrtrace("-d", "-u", f"{sample}:{address}").stdout, re.M) == [address]
    assert names(listed(f"{sample}:padded", "-B", "5")) == ["padded", "after"]


def test_padding_is_dropped_and_unknown_bytes_are_shown(lbrtrace, listed, sample):
    assert [each["bytes"] for each in listed(f"{sample}:padded")] == ["c3"]
    result = lbrtrace("-d", "-u", f"{sample}:garbled")
    assert re.search(r" 06 +\(bad\)\n", result.stdout) and result.notices("cannot decode 1 byte")


@pytest.mark.parametrize("name", ["libc", "c", "libc.so", "libc.so.6", "/lib/x86_64-linux-gnu/libc.so.6"])
def test_a_library_by_name(listed, name):
    assert {each["place"]["module"] for each in listed(f"{name}:getpid")} == {LIBC}


def test_a_program_on_path_or_in_a_process(listed, sample):
    assert names(listed("sample:main", env={"PATH": str(sample.parent)})) == ["main"]
    with subprocess.Popen([sample], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert listed("sample:main", "--filter-pid", str(process.pid))[0]["place"]["module"] == str(sample)


def test_libc_has_local_functions_from_its_debug_file_and_ifuncs(lbrtrace, listed):
    assert listed("libc:_int_malloc", "-B", "1")[0]["place"]["file"].endswith("malloc.c")
    assert lbrtrace("-d", "-u", "libc:strlen").notices("IFUNC")


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_debug_link_is_followed_only_to_the_same_build(lbrtrace, listed, tmp_path, build_id):
    program, debug = compile_sample(tmp_path, f"-Wl,--build-id={build_id}"), tmp_path / "sample.debug"
    objdump.output_of("objcopy", "--only-keep-debug", program, debug)
    objdump.output_of("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program, tmp_path / "stripped")
    assert listed(f"{tmp_path}/stripped:split")[0]["place"]["line"] == 6
    assert lbrtrace("-d", "-u", f"{debug}:split", status=1).notices("holds no code")
    compile_sample(tmp_path, f"-Wl,--build-id={build_id}", "-O0").rename(debug)
    assert "is stripped" in lbrtrace("-d", "-u", f"{tmp_path}/stripped:split", status=1).stderr


@pytest.mark.parametrize("spoil, complaint", [
    (lambda elf: b"", "not an ELF file"),
    (lambda elf: b"#!/bin/sh\n", "script"),
    (lambda elf: elf[:30], "cut short"),
    (lambda elf: elf[:5000], "cut short"),
    (lambda elf: elf[:18] + struct.pack("<H", 183) + elf[20:], "not for 64-bit x86"),
    (lambda elf: elf[:16] + struct.pack("<H", 1) + elf[18:], "neither a program nor"),
])
def test_a_corrupt_or_foreign_file(lbrtrace, sample, tmp_path, spoil, complaint):
    (tmp_path / "bad").write_bytes(spoil(sample.read_bytes()))
    assert lbrtrace("-d", "-u", f"{tmp_path}/bad:main", status=1).notices(complaint)


@pytest.mark.parametrize("arguments, status, complaint", [
    ("-d -u libc", 2, "PATH:FUNCTION"),
    ("-d -u libnothing:f", 1, "no program or library named 'libnothing'"),
    ("-d -u /no/such:f", 1, "No such file"),
    ("-d -u /tmp/:f", 1, "not a regular file"),
    ("-d -u libc:mallco", 1, "did you mean malloc"),
    ("-d -u libc:0x1", 1, "holds the address"),
    ("-d -u libc:puts --exclude puts", 1, "leaves nothing"),
    ("-d -u libc:puts -B 2M", 2, "at most"),
    ("-d -u libc:puts -- true", 2, "runs no command"),
    ("-k f -B 8", 2, "add -d"),
    ("-d", 2, "no target"),
])
def test_errors(lbrtrace, arguments, status, complaint):
    result = lbrtrace(*arguments.split(), status=status)
    assert complaint in result.stderr and result.stdout == ""
