"""lbrtrace doctor, on each machine that the guest can play."""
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
    assert depth in found["lbr"]["detail"]
    assert found["kprobe_multi"]["ok"] == guest.has_kprobe_multi


@pytest.mark.parametrize("lbr", [NO_LBR, LBR_MUTE])
def test_each_lack_has_a_cause_and_a_fix(guest, lbr):
    found = checks(guest, "mount -t tmpfs none /usr/lib/debug; defer umount /usr/lib/debug", lbr=lbr)
    assert not found["lbr"]["ok"] and not found["debug_symbols"]["ok"]
    assert all(check["detail"] and check["fix"] for check in found.values() if not check["ok"])
    assert "-dbg" in found["debug_symbols"]["fix"]


def test_text(guest):
    text = guest.run("lbrtrace doctor", lbr=LBR_32).stdout.lower()
    assert [word for word in ("btf", "fentry", "kprobe", "lbr", "debug") if word not in text] == []
