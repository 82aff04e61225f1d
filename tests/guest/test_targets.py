"""Which kernel functions -k finds, and what it says about those it cannot trace."""
import pytest

pytestmark = pytest.mark.every_kernel


def plan(guest, arguments):
    result = guest.trace(f"--dry-run --suppress-lbr {arguments}", before="load-specimen")
    assert "lbrtrace: tracing" not in result.stderr
    return ({record["probe"]: record["mechanism"] for record in result.of_type("probe")},
            {record["probe"]: record["reason"] for record in result.of_type("skip")})


def usual_hook(guest):
    """For a few functions without branches."""
    if not guest.preempts:
        return "fentry"
    return "kprobe.multi" if guest.has_kprobe_multi else "kprobe"


def test_lists_wildcards_and_exclude(guest):
    probes, _ = plan(guest, "-k do_mprotect_pkey,'lbr-specimen:specimen_s*' -k do_tcp_setsockopt "
                            "--exclude '*_split*,*_shadow'")
    assert set(probes) == {"do_mprotect_pkey", "do_tcp_setsockopt", "specimen_six", "specimen_seven"}
    assert probes["do_mprotect_pkey"] == usual_hook(guest)


def test_all_kmods_and_the_kprobe_fallback(guest):
    probes, _ = plan(guest, "--kfunc-all-kmods -k 'specimen_*'")
    assert "specimen_six" in probes and "specimen_notrace" not in probes
    assert not [name for name in probes if name.endswith(".cold")]
    probes, _ = plan(guest, "--kfunc-all-kmods -k specimen_six,specimen_thirteen,specimen_variadic")
    assert probes == {"specimen_six": usual_hook(guest), "specimen_thirteen": "kprobe", "specimen_variadic": "kprobe"}


def test_dangerous_functions_are_skipped_with_a_reason(guest):
    probes, skipped = plan(guest, "-k 'do_mprotect_pkey,_raw_spin_lock*,__rcu_read_*lock,bpf_dispatcher_xdp*'")
    assert set(probes) == {"do_mprotect_pkey"}
    assert skipped["_raw_spin_lock"] and skipped["__rcu_read_lock"]


def test_dry_run_as_text_does_not_run_the_command(guest):
    result = guest.run("lbrtrace --dry-run -k do_mprotect_pkey -- touch $SHARED/ran")
    assert "do_mprotect_pkey" in result.stdout and ("kprobe" if guest.preempts else "fentry") in result.stdout
    assert not (guest.shared / "ran").exists()


@pytest.mark.parametrize("target, words", [
    ("do_tcp_setsockopt,do_mprotect_pkye", ["do_mprotect_pkye", "do_mprotect_pkey"]),
    ("lbr_specimen:do_mprotect_pkey", ["lbr_specimen", "do_mprotect_pkey"]),
    ("no_such_module:*", ["no_such_module"]),
    ("lbr_specimen:specimen_notrace", ["specimen_notrace", "ftrace"]),
    ("arch_validate_prot", ["arch_validate_prot", "inline"]),
    ("_raw_spin_lock", ["_raw_spin_lock"]),
], ids=["typo", "wrong-module", "unknown-module", "notrace", "inlined", "denied"])
def test_an_untraceable_name_is_an_error_that_says_why(guest, target, words):
    result = guest.run(f"load-specimen; lbrtrace -k '{target}' -- true", status=1)
    assert "lbrtrace: tracing" not in result.stderr
    assert [word for word in words if word not in result.stderr] == []
