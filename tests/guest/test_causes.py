"""lbrtrace why, from the symptom alone. The conditions are model-labelled, from the kernel's source."""
import json

import pytest

from harness.source import Condition

MOUNT = "mount -t tmpfs -o size=x none /mnt"
BAD_SIZE = Condition("mm/shmem.c", "shmem_parse_one", r"\*rest\)")
TWO_MOUNTS = """top=$(mktemp -d); defer "rm -r $top"; mkdir $top/a $top/b; touch $top/a/f
    mount --bind $top/b $top/b; defer "umount -l $top/b" """
LINK = "link $top/a/f $top/b/f"


def again_and_again(command):
    """The loop ends before anything that it uses is taken away."""
    return f'while :; do {command} 2>/dev/null || sleep 0.3; done & defer "kill $!; wait $!"'


def ask(guest, arguments, before=":"):
    """The exit status, the causes, the summary and all other output."""
    done = guest.run(f"{before}\nlbrtrace why --format json -o $SHARED/why.json {arguments} 2>&1 || echo status=$?",
                     timeout=600)
    *causes, summary = map(json.loads, guest.read("why.json").stdout.splitlines())
    return int(done.stdout.partition("status=")[2] or 0), causes, summary, done.stdout


def walk(call):
    yield call
    for inner in call["calls"]:
        yield from walk(inner)


def test_a_deep_failure_is_found_in_three_runs_and_replays(guest):
    status, (cause,), summary, said = ask(guest, f"-w $SHARED/why.lbr -- {MOUNT}")
    assert (status, summary["runs"], said.count("wrong fs type"), said.count("running the command again")) == (
        32, 3, 1, 2)
    assert (cause["probe"], cause["errno"], cause["count"]) == ("mount", "EINVAL", 1)
    assert BAD_SIZE.is_at(guest.source, cause["why"]) and cause["why"]["certain"], cause
    assert "Bad value for 'size'" in cause["message"]
    assert guest.run("lbrtrace report $SHARED/why.lbr --format json").stdout == guest.read("why.json").stdout
    assert len(guest.run("lbrtrace report $SHARED/why.lbr").stdout.splitlines()) <= 10
    listing = guest.run("lbrtrace report $SHARED/why.lbr --view source").stdout.partition("  path ")[2]
    assert "if (*rest)" in listing and "missing" not in listing and "shmem_parse_one+0x" not in listing, listing


def test_one_run_gives_the_function_and_candidates(guest):
    _, (cause,), summary, said = ask(guest, f"--runs 1 -- {MOUNT}")
    assert summary["runs"] == 1 and "again" not in said
    assert cause["why"]["symbol"].startswith("shmem_parse_one") and not cause["why"]["certain"], cause
    assert any(BAD_SIZE.is_at(guest.source, place) for place in cause["why"]["candidates"]), cause


def test_an_exit_that_no_call_explains_is_not_repeated(guest):
    status, causes, summary, _ = ask(guest, '-- sh -c "echo ran >>$SHARED/runs; exit 3"')
    assert (status, causes, summary["runs"], guest.read("runs").stdout) == (3, [], 1, "ran\n")


def test_a_running_process_is_explained_as_it_goes_on(guest):
    loop = f"{TWO_MOUNTS}; {again_and_again(LINK)}"
    status, causes, summary, _ = ask(guest, "--comm link --errors=EXDEV --duration 200s", before=loop)
    assert (status, summary["runs"]) == (0, 0)
    assert [cause["why"]["source"] for cause in causes] == ["if (old_path.mnt != new_path.mnt)"]


def test_a_running_process_in_a_body_that_takes_no_probes_is_watched_with_breakpoints(guest):
    loop = again_and_again("fails sample-rate")
    status, (cause,), _, _ = ask(guest, "--comm fails --errors=EINVAL", before=loop)
    assert (status, cause["probe"], cause["why"]["certain"]) == (0, "perf_event_open", True)
    rate = Condition("kernel/events/core.c", r"SYSCALL_DEFINE5(?=\(perf_event_open)", r"sample_freq > sysctl_perf")
    assert rate.is_at(guest.source, cause["why"]), cause


@pytest.mark.parametrize("failure, words", [
    ("result-not-set", "R0 !read_ok"),
    ("bad-mount-parameter", "tmpfs: Bad value for 'size'"),
])
def test_a_message_from_the_calls_own_log_is_shown(guest, failure, words):
    _, (cause,), _, _ = ask(guest, f"-- fails {failure}")
    assert cause["message"] == words


def test_the_tree_holds_the_way_of_the_error_and_replays(guest):
    _, (cause,), _, _ = ask(guest, f"--tree -w $SHARED/why.lbr -- {LINK}", before=TWO_MOUNTS)
    assert cause["why"]["source"] == "if (old_path.mnt != new_path.mnt)"
    calls = list(walk(cause["tree"]))
    assert {call["function"] for call in calls} >= {"filename_lookup", "filename_create"}
    assert guest.run("lbrtrace report $SHARED/why.lbr --format json").stdout == guest.read("why.json").stdout


def test_a_module_that_the_command_loads_is_looked_into(guest):
    before = "ip link add v0 type veth peer name v1; defer 'ip link del v0'; modprobe -r sch_tbf"
    command = "tc qdisc add dev v0 root tbf rate 1mbit burst 10k limit 10k mtu 2000 peakrate 1kbit"
    _, (cause,), _, _ = ask(guest, f"--runs 8 -- {command}", before=before)
    assert cause["why"]["symbol"] == "tbf_change", cause
