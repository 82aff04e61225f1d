"""lbrtrace doctor --self-test: it passes on a sound emulated LBR, and names what is wrong with a faulty one."""
import re

import pytest

from harness.guest import LBR_16_STALE, LBR_32, LBR_MUTE, NO_LBR

FILTERS = {f"filter_{word}" for word in ("cond", "call", "any_call", "any_return", "ind_call", "ind_jump")}
SAMPLING = {"sampling", "sampling_cond"}
CHECKS = {"snapshot", "kinds", "call_stack", "rebuilding"} | FILTERS | SAMPLING

HARDEN = "sysctl -qw net.core.bpf_jit_harden=2; defer sysctl -qw net.core.bpf_jit_harden=0"
HYBRID = """
units=/sys/bus/event_source/devices
mount -t tmpfs none $units; defer umount $units
cpu=0
for unit in cpu_core cpu_atom; do
    mkdir -p $units/$unit/caps
    echo 4 >$units/$unit/type; echo 32 >$units/$unit/caps/branches; echo $((cpu++)) >$units/$unit/cpus
done
"""


class Report:
    def __init__(self, guest, lbr, before=":"):
        result = guest.run(f"{{\n{before}\n}} >&2\nlbrtrace doctor --self-test --format json", lbr=lbr, status=None)
        self.machine, = result.of_type("self_test_machine")
        self.checks = result.of_type("self_test_check")
        self.verdict = result.of_type("self_test")[0]["verdict"]
        assert result.status == (0 if self.verdict == "passed" else 1), result
        assert not re.search("[0-9a-f]{12}", result.stdout), "an address"

    def named(self, result, pmu="cpu"):
        return {check["name"] for check in self.checks if check["result"] == result and check["pmu"] == pmu}

    def __getitem__(self, name):
        return next(check for check in self.checks if check["name"] == name)


def assert_fit_to_paste(text, host_name):
    assert max(map(len, text.splitlines())) <= 80
    assert not re.search("[0-9a-f]{12}", text) and host_name not in text


def text_report(guest, lbr, status):
    script = "unshare --uts sh -c 'hostname name-of-the-host; lbrtrace doctor --self-test'"
    result = guest.run(script, lbr=lbr, status=status)
    assert_fit_to_paste(result.stdout, "name-of-the-host")
    assert not result.stderr
    return result.stdout


def test_a_sound_lbr_passes(guest):
    text = text_report(guest, LBR_32, 0)
    counts = dict(re.findall(r"^(\w+) +ok +(\d+) ", text, re.M))
    assert set(counts) == CHECKS and "0" not in counts.values() and int(counts["snapshot"]) > 32
    assert re.search(rf"^kernel +{re.escape(guest.series)}\.", text, re.M)
    assert re.search(r"^cpu +\w+ family \d+ model \d+", text, re.M)
    assert re.search(r"^hypervisor +TCG", text, re.M) and re.search(r"^pmu +cpu .* 32 entries", text, re.M)
    assert "not checked: far, other_branches" in text and text.splitlines()[-1].startswith("Passed")


def test_a_shallow_stale_ring_without_call_stacks_passes_with_a_hardened_jit(guest):
    report = Report(guest, f"{LBR_16_STALE} no_call_stack=1", HARDEN)
    assert report.verdict == "passed"
    assert (report.named("ok"), report.named("not_supported")) == (CHECKS - {"call_stack"}, {"call_stack"})
    assert (report.machine["pmus"][0]["depth"], report.machine["jit_hardening"]) == (16, 2)


def test_a_wrong_target_is_shown_beside_the_right_one(guest):
    text = text_report(guest, "fault=target", 1)
    assert set(re.findall(r"^(\w+) +FAILED", text, re.M)) == {"snapshot"} | SAMPLING
    rows = re.findall(r"^! jcc +(\S+) > \w+\+(\w+) +jcc +(\S+) > \w+\+(\w+)$", text, re.M)
    assert len(rows) == 3
    for source, target, seen_source, seen_target in rows:
        assert (seen_source, int(seen_target, 16)) == (source, int(target, 16) + 1)


@pytest.mark.parametrize("fault, failed", [
    ("reverse", {"snapshot"} | SAMPLING),
    ("short", {"snapshot"}),
    ("type", {"kinds", "rebuilding"}),
    ("no_pop", {"call_stack"}),
    ("samples", SAMPLING),
])
def test_a_fault_fails_its_own_checks(guest, fault, failed):
    report = Report(guest, f"fault={fault}")
    assert (report.verdict, report.named("failed")) == ("failed", failed)
    assert all(report[name]["expected"] and report[name]["seen"] for name in failed - {"rebuilding"})


def test_an_ignored_filter_fails_each_that_the_hardware_was_given(guest):
    report = Report(guest, "fault=filter")
    unfiltered = {"filter_ind_jump"} if report.machine["indirect_thunks"] else set()
    assert report.named("failed") == FILTERS - unfiltered | {"sampling_cond", "rebuilding"}


def test_each_kind_of_core_is_checked_and_interrupts_are_no_fault(guest):
    report = Report(guest, "interrupts=23 fault=drop fault_cpu=1", HYBRID)
    assert [pmu["pmu"] for pmu in report.machine["pmus"]] == ["cpu_core", "cpu_atom"]
    assert report.verdict == "failed" and report.named("ok", "cpu_core") == CHECKS
    assert report.named("failed", "cpu_atom") == {"snapshot"} | SAMPLING


def test_a_held_ring_is_left_alone_and_gives_no_pass(guest):
    hold = "mountpoint -q /sys/fs/bpf || mount -t bpf bpf /sys/fs/bpf\n" \
           "lbrtrace lbr enable; defer rm -r /sys/fs/bpf/lbrtrace; defer lbrtrace lbr disable"
    report = Report(guest, LBR_32, hold)
    assert report.verdict == "incomplete" and {"snapshot", "kinds", "sampling"} <= report.named("ok")
    assert {"filter_cond", "call_stack", "sampling_cond"} <= report.named("not_run")
    assert "lbr disable" in report["filter_cond"]["detail"]


def test_an_lbr_that_records_nothing_fails(guest):
    report = Report(guest, LBR_MUTE)
    assert report.named("failed") == {"snapshot"} | SAMPLING and not report.named("ok")


def test_no_lbr_is_no_pass(guest):
    report = Report(guest, NO_LBR)
    assert report.verdict == "no_lbr" and [check["result"] for check in report.checks] == ["not_supported"]
