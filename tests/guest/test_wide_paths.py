"""A trace of more functions than get a hook each, on the emulated LBR."""
from harness.guest import LBR_32


def has_symbol(guest, name):
    return guest.run(f"grep -qw {name} /proc/kallsyms", status=None).status == 0


def test_functions_that_are_left_without_paths_are_counted(guest):
    plan = guest.run("lbrtrace -k 'tcp_*,*.isra.0' --dry-run --format json", lbr=LBR_32)
    left = sum(target.get("mechanism") == "kprobe.multi" for target in plan.records)
    expected = [f"lbrtrace: {left} functions"] if has_symbol(guest, "fprobe_return") else []
    assert [notice.partition(" will")[0] for notice in plan.notices("almost no path")] == expected
