"""-d for the kernel and BPF programs, against objdump and bpftool."""
import json
import re

import pytest

from harness import objdump, oracle

pytestmark = pytest.mark.every_kernel

PIN = "/sys/fs/bpf/drop_large"
# In the order of the listing. The second cannot be traced.
PARTS = ["do_mprotect_pkey", "do_int3", "specimen_split", "specimen_split.cold", "drop_large", "verdict"]


@pytest.fixture(scope="module")
def listing(guest):
    """Made without /proc/kcore, from which objdump then reads the same live text into kcore.txt."""
    return guest.run(rf"""
        load-specimen
        attach_xdp drop_large
        bpftool -j prog show pinned {PIN} >$SHARED/program.json
        address=$(grep -m1 ' do_int3$' /proc/kallsyms | cut -d' ' -f1)
        unshare -m sh -c 'mount --bind /dev/null /proc/kcore && exec "$@"' - \
            lbrtrace -d -k do_mprotect_pkey,$(printf %#x $((0x$address + 1))) -k 'lbr-specimen:specimen_spli?' \
            -p n:drop_large --format json >/tmp/listing
        for name in {" ".join(PARTS)}; do
            set -- $(grep -o "\"place\":{{\"addr\":\"[0-9a-fx]*\",\"symbol\":\"$name\"" /tmp/listing |
                     cut -d'"' -f6 | sed -n '1p;$p')
            objdump -d --insn-width=15 --start-address=$1 --stop-address=$(printf %#x $(($2 + 16))) /proc/kcore
        done >$SHARED/kcore.txt
        cat /tmp/listing""").records


def part(listing, name):
    return [each for each in listing if each["place"]["symbol"] == name]


def test_names_addresses_cold_parts_and_subprograms(listing):
    assert [each["place"]["symbol"] for each in listing if each["place"]["offset"] == 0] == PARTS
    assert "verdict" in {each["target"]["symbol"] for each in part(listing, "drop_large") if "target" in each}


def test_instructions_are_those_of_the_live_text(guest, listing):
    rows = re.findall(r"^(\w+):\t([\w ]+)\t(.*)", (guest.shared / "kcore.txt").read_text(), re.M)
    truth = {f"0x{address}": (code.replace(" ", ""), text) for address, code, text in rows}
    for each in listing:
        code, text = truth[each["place"]["addr"]]
        assert each["bytes"] == code
        assert "target" not in each or text.endswith(each["target"]["addr"])


def test_functions_are_whole_and_without_padding(guest, listing):
    def size(name):
        return sum(len(each["bytes"]) // 2 for each in part(listing, name))

    program = json.loads((guest.shared / "program.json").read_text())
    assert 0 <= program["bytes_jited"] - size("drop_large") - size("verdict") <= 8
    # The kernel rewrites a jump to the return thunk as a return and four bytes of padding.
    built = next(each[2] for each in objdump.symbols(guest.vmlinux) if each[0] == "do_mprotect_pkey")
    assert built - size("do_mprotect_pkey") in (0, 4)


def test_lines(guest, listing):
    oracle.assert_kernel_lines(guest, [each["place"] for each in part(listing, "do_mprotect_pkey")])
    assert "if (length > 200)" in {each["place"].get("source") for each in part(listing, "verdict")}


def test_an_address_outside_the_kernel(guest):
    assert guest.run("lbrtrace -d -k 0x1234", status=1).notices("no kernel function holds")


def test_each_function_of_vmlinux_agrees_with_objdump_or_is_refused(guest):
    guest.run("true")  # The first boot downloads it.
    symbols = objdump.symbols(guest.vmlinux)
    # As in kallsyms, each reaches to the next.
    functions = [(name, start, following[1] - start) for (name, start, _), following in zip(symbols, symbols[1:])
                 if not name.startswith("__pfx_")]
    agreed, differing, refused = objdump.compare_boundaries(guest.vmlinux, functions)
    assert differing == []
    # The mitigations' thunks hide instructions inside others. The rest have one that Capstone does not know.
    others = [each for each in refused if not re.match(r"__x86_indirect_\w+_thunk_r|\w+_untrain_ret:", each)]
    assert len(agreed) > 30000 and len(others) <= 4, refused


def test_code_with_a_name_for_the_startup_code_goes_by_its_plain_one(guest):
    """Newer kernels list __pi_memcpy and __pi___x86_return_thunk first."""
    rows = [line.split() for line in guest.run("grep -E ' [tTW] .*(_thunk(_r.*)?|memcpy|memset)$' /proc/kallsyms")
            .stdout.splitlines()]
    names = {name: address for address, _, name in rows}
    wanted = ["__x86_indirect_thunk_rax", "__x86_indirect_thunk_r11", "__x86_return_thunk", "memcpy", "memset"]
    listing = guest.run(f"lbrtrace -d --format json -k {','.join('0x' + names[name] for name in wanted)}").records
    assert {each["place"]["symbol"] for each in listing} == set(wanted)
