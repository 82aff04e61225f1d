"""--load, -u and --vmlinux with files that are cut, corrupt or claim huge sizes, in a cgroup of 256 MiB."""
import struct
import subprocess

import pytest

from harness import TRIGGERS, elf_file as elf

pytestmark = pytest.mark.slow

OBJECT = TRIGGERS / "watch_calls.bpf.o"
BOMB = "unpacks to far more than real data would"
CAPPED = """
    echo +memory >/sys/fs/cgroup/cgroup.subtree_control
    mkdir /sys/fs/cgroup/capped
    defer 'rmdir /sys/fs/cgroup/capped'
    echo 256M >/sys/fs/cgroup/capped/memory.max
    mkfifo /tmp/pipe
    defer 'rm /tmp/pipe'
    cd $SHARED/objects
    (echo 0 >/sys/fs/cgroup/capped/cgroup.procs; exec lbrtrace {})
"""


def with_dangling_pointers(bpf):
    """Its BTF has pointers to a type that does not exist, which libbpf 1.1 follows."""
    pointer = struct.pack("<II", 0, 2 << 24)
    start, types = elf.section(bpf, ".BTF").offset, elf.contents_of(bpf, ".BTF")
    for at in range(0, len(types), 4):
        if types.startswith(pointer, at):
            bpf = elf.patched(bpf, start + at + len(pointer), "I", 0x7f7f)
    return bpf


@pytest.fixture(scope="module")
def capped(guest):
    bpf, program = OBJECT.read_bytes(), (TRIGGERS / "mprotect").read_bytes()
    files = {
        "cut.o": bpf[:len(bpf) // 2],
        "dangling.o": with_dangling_pointers(bpf),
        "variables.o": elf.with_header(bpf, "license", type=elf.NOBITS, size=1 << 30),
        "cut": program[:len(program) // 2],
        "bomb": elf.with_contents(program, ".debug_info", struct.pack("<QQQ", 2, 1 << 31, 1), flags=elf.COMPRESSED),
        "bomb.zst": subprocess.check_output("head -c 300M /dev/zero | zstd", shell=True),
        "cut.zst": subprocess.check_output(["zstd", "-c"], input=program)[:-100],
    }
    (guest.shared / "objects").mkdir()
    for name, contents in files.items():
        (guest.shared / "objects" / name).write_bytes(contents)
    return lambda arguments, status: guest.run(CAPPED.format(arguments), status=status)


@pytest.mark.parametrize("arguments, complaint", [
    ("trace --load cut.o", "cut.o is corrupt or cut short"),
    ("trace --load /tmp/pipe", "not a regular file"),
    ("trace --load dangling.o", "dangling.o"),
    ("stat --load variables.o", "claims over 64 MiB"),
    ("record -w /tmp/unwritten --load bomb.zst", BOMB),
    ("trace -u ./cut:main", "cut short"),
    ("stat -u /tmp/pipe:main", "not a regular file"),
    ("record -w /tmp/unwritten -u ./bomb:main", BOMB),
    ("trace -k do_mprotect_pkey --vmlinux bomb.zst", BOMB),
    ("record -w /tmp/unwritten -k do_mprotect_pkey --vmlinux cut.zst", "damaged or cut short"),
    ("trace -k do_mprotect_pkey --vmlinux /tmp/pipe", "not a regular file"),
])
def test_it_is_refused_before_anything_is_traced(capped, arguments, complaint):
    result = capped(f"{arguments} -- echo ran", status=1)
    assert complaint in result.notices("error: ")[0] and not result.stdout
