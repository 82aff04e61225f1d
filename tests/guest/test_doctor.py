"""lbrtrace doctor, on each machine that the guest can play."""
import re
import subprocess

import pytest

from harness.guest import LBR_16_STALE, LBR_32, LBR_MUTE, NO_LBR

pytestmark = pytest.mark.every_kernel


def checks(guest, before=":", **options):
    result = guest.run(f"{before}; lbrtrace doctor --format json", status=None, **options)
    assert result.status in (0, 1), result
    return {check["name"]: check for check in result.of_type("check")}


@pytest.mark.parametrize("lbr, depth", [(LBR_32, "32"), (LBR_16_STALE, "16")])
def test_a_healthy_machine(guest, lbr, depth):
    found = checks(guest, lbr=lbr)
    assert [name for name in ("btf", "fentry", "kprobe", "lbr", "debug_symbols") if not found[name]["ok"]] == []
    assert f" {depth} entries" in found["lbr"]["detail"]
    assert found["kprobe_multi"]["ok"] == guest.has_kprobe_multi


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def number_in(check):
    return int(re.search(r"\d+", check["detail"])[0])


def test_each_claim_is_what_other_tools_find(guest):
    found = checks(guest, "cat /sys/kernel/btf/vmlinux >$SHARED/btf; cat /sys/kernel/notes >$SHARED/notes\n"
                          "cat /proc/kallsyms >$SHARED/kallsyms; ls /sys/bus/event_source/devices >$SHARED/units")
    types = output_of("/usr/sbin/bpftool", "btf", "dump", "file", guest.shared / "btf")
    assert number_in(found["btf"]) == len(re.findall(r"^\[\d+\]", types, re.M))

    debug_file = guest.debug_directory / found["debug_symbols"]["detail"].removeprefix("/usr/lib/debug/")
    build_id = re.search(r"Build ID: (\w+)", output_of("readelf", "-n", debug_file))[1]
    assert bytes.fromhex(build_id) in (guest.shared / "notes").read_bytes()

    # Init code has been freed, some data is marked as text, and a few symbols only mark the ends of sections.
    symbols = [line.split() for line in (guest.shared / "kallsyms").read_text().splitlines()]
    text_end = next(row[0] for row in symbols if row[2] == "_etext")
    functions = [row for row in symbols if row[1] in "tTwW" and not row[2].startswith(("__pfx_", "__cfi_"))
                 and (row[0] < text_end or row[3:])]
    assert number_in(found["kallsyms"]) == pytest.approx(len(functions), rel=0.02)

    units = (guest.shared / "units").read_text().split()
    assert [found[name]["ok"] for name in ("kprobe", "uprobe")] == ["kprobe" in units, "uprobe" in units]
    has_12 = tuple(map(int, guest.series.split("."))) >= (6, 6)
    assert number_in(found["fentry"]) == (12 if has_12 else 6)


@pytest.mark.parametrize("setting, value, lacks", [
    ("kptr_restrict", 2, {"kallsyms", "breakpoints"}),
    ("ftrace_enabled", 0, {"fentry", "kprobe", "kprobe_multi"}),
])
def test_a_setting_takes_away_just_what_depends_on_it(guest, setting, value, lacks):
    path = f"/proc/sys/kernel/{setting}"
    if setting == "ftrace_enabled" and guest.kernel == "newest":
        pytest.skip("the kernel no longer lets ftrace be switched off")
    usual = {name for name, check in checks(guest).items() if not check["ok"]}
    found = checks(guest, f'defer "echo $(cat {path}) >{path}"; echo {value} >{path}')
    assert {name for name, check in found.items() if not check["ok"]} == usual | lacks
    assert all(setting in found[name]["detail"] + found[name]["fix"] for name in lacks - usual)


@pytest.mark.parametrize("lbr", [NO_LBR, LBR_MUTE])
def test_each_lack_has_a_cause_and_a_fix(guest, lbr):
    found = checks(guest, "mount -t tmpfs none /usr/lib/debug; defer umount /usr/lib/debug", lbr=lbr)
    assert not found["lbr"]["ok"] and not found["debug_symbols"]["ok"]
    assert all(check["detail"] and check["fix"] for check in found.values() if not check["ok"])
    assert "-dbg" in found["debug_symbols"]["fix"]


def test_text(guest):
    text = guest.run("lbrtrace doctor", lbr=LBR_32).stdout.lower()
    assert [word for word in ("btf", "fentry", "kprobe", "lbr", "debug") if word not in text] == []
    details = [check["detail"].lower() for check in checks(guest, lbr=LBR_32).values()]
    assert [detail for detail in details if detail not in " ".join(text.split())] == []
