"""GSYM files as LLVM makes them, and what lbrtrace and addr2line say of an address."""
import os
import re
import subprocess

from harness import BUILD, llvm_tool


def convert(binary, path):
    subprocess.run([llvm_tool("llvm-gsymutil"), "--convert", binary, "--out-file", path], check=True,
                   capture_output=True)
    return path


def build_id(binary):
    return re.search(r"Build ID: (\w+)", subprocess.check_output(["readelf", "-n", binary], text=True))[1]


def _frames(command, addresses):
    text = subprocess.check_output(command, input="".join(f"{address:#x}\n" for address in addresses), text=True)
    found = [[(function, os.path.normpath(file), int(line))
              for function, file, line in re.findall(r"^(.*)\n(.*):(\d+)", block, re.M)]
             for block in re.split(r"^0x\w+\n", text, flags=re.M)[1:]]
    assert len(found) == len(addresses)
    return found


def read_frames(debug_file, addresses):
    """For each address, the function, file and line of each frame, from the innermost."""
    return _frames([BUILD / "tests/unit/lines", debug_file], addresses)


def stored_lines(path, address):
    """The line of each frame, as LLVM reads it from the GSYM file."""
    text = subprocess.check_output([llvm_tool("llvm-gsymutil"), path, f"--address={address:#x}"], text=True)
    return [int(line) for line in re.findall(r" @ .*:(\d+)", text)]


def true_frames(binary, addresses):
    """The same from LLVM's addr2line, since GNU's 2.40 names the wrong file for some lines of DWARF 5."""
    return _frames([llvm_tool("llvm-addr2line"), "-a", "-f", "-i", "-e", binary], addresses)
