"""./dev bench --profile: which functions of the guest ran the instructions, as counter.c counted them."""
import bisect
import collections
import functools
import os
import re
import subprocess
from pathlib import Path

from harness import BUILD

SHOWN = int(os.environ.get("BENCH_FUNCTIONS", 12))


def plug_in(guest):
    plugin = BUILD / "counter.so"
    subprocess.run(["gcc", "-O2", "-shared", "-fPIC", "-o", plugin, Path(__file__).with_name("counter.c")], check=True)
    os.environ["GUEST_QEMU"] = f"-plugin {plugin},folder={guest.shared}"


def code_symbols(listing):
    return sorted((int(address, 16), name) for address, name in re.findall(r"^(\w+) [tTwWi] (\S+)", listing, re.M))


@functools.cache
def symbols_of(path):
    """A stripped library names only what it exports, so its other code would get a neighbour's name."""
    notes = subprocess.run(["readelf", "-n", path], capture_output=True, text=True).stdout
    debug_files = [f"/usr/lib/debug/.build-id/{first}/{rest}.debug"
                   for first, rest in re.findall(r"Build ID: (..)(\w+)", notes)]
    return code_symbols(subprocess.run(["nm", path, *debug_files], capture_output=True, text=True).stdout)


def name_at(symbols, address):
    index = bisect.bisect(symbols, (address, "~"))
    return symbols[index - 1][1] if index else "all of it"


def locator(folder):
    """From an address to its part of the machine and its function."""
    kernel = code_symbols((folder / "kallsyms").read_text())
    mappings = re.findall(r"^(\w+)-(\w+) r.x. (\w+) .* (/\S+)$", (folder / "maps").read_text(), re.M)

    def locate(address):
        if address >> 63:
            name = name_at(kernel, address)
            return ("BPF programs", name.split("_", 3)[-1]) if name.startswith("bpf_prog_") and \
                re.match(r"bpf_prog_[0-9a-f]{16}", name) else ("kernel", name)
        for start, end, offset, path in mappings:
            if int(start, 16) <= address < int(end, 16):
                return Path(path).name, name_at(symbols_of(path), address - int(start, 16) + int(offset, 16))
        return "other processes", "all of it"
    return locate


def show(folder, command, calls):
    locate = locator(folder)
    print(f"\n{command}")
    for mark, phase, divisor in ("R", "until ready, in millions", 1e6), ("C", "for each call", calls):
        functions, parts = collections.Counter(), collections.Counter()
        for line in (folder / f"counts-{mark}").read_text().splitlines():
            address, count = line.split()
            place = locate(int(address, 16))
            functions[place] += int(count) / divisor
            parts[place[0]] += int(count) / divisor
        print(f"  {phase}: {parts.total():,.0f} =",
              " + ".join(f"{count:,.0f} {part}" for part, count in parts.most_common() if count >= 1))
        for (part, function), count in functions.most_common(SHOWN):
            print(f"  {count:10,.1f}  {function} [{part}]")
