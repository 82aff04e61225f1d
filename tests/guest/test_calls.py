"""Which calls are kept, what each event says about them, and when tracing ends."""

import pytest

from harness import oracle

MPROTECT = "-k do_mprotect_pkey --suppress-lbr"
STEPPED = f"{MPROTECT} --comm 'step-mp*'"
UMASK = "-k __x64_sys_umask --suppress-lbr"
RESULTS = [-22, -22, -22, -22, 0]


def results(trace):
    return [event["retval"] for event in trace.events]


def shared_number(guest, name):
    return int((guest.shared / name).read_text())


@pytest.fixture(scope="module")
def both(guest):
    return guest.trace(f"{STEPPED} -m both --output-stack -- "
                       "bash -c 'echo $$ >$SHARED/pid; exec taskset -c 1 mprotect'")


def test_events_name_the_task_cpu_and_time(guest, both):
    pid = shared_number(guest, "pid")
    assert {(event["pid"], event["tid"], event["comm"], event["cpu"]) for event in both.events} == {
        (pid, pid, "step-mprotect", 1)}
    times = [event["time_ns"] for event in both.events]
    assert times == sorted(set(times))


def test_both_pairs_each_entry_with_its_exit(both):
    assert [event["phase"] for event in both.events] == ["entry", "exit"] * 5
    for entry, exit in zip(both.events[::2], both.events[1::2]):
        assert entry["args"] == exit["args"] and "retval" not in entry
        assert exit["duration_ns"] > 0
    assert [event["args"]["len"] for event in both.events] == [4096] * 10


def test_the_stack_leads_to_the_system_call(guest, both):
    for event in both.events:
        symbols = [place.get("symbol", "") for place in event["stack"]]
        assert symbols.index("__x64_sys_mprotect") < symbols.index("do_syscall_64")
        assert not [symbol for symbol in symbols if "bpf" in symbol]
    [caller] = [place for place in both.events[0]["stack"] if place["symbol"] == "__x64_sys_mprotect"]
    [frames] = oracle.frames(guest.vmlinux, [int(caller["addr"], 16) - 1 - oracle.kaslr_slide(guest)])
    oracle.assert_same_frames(caller, frames)


def test_the_summary_and_the_ready_line(both):
    assert both.summary.items() >= {"events": 10, "lost": 0, "missed": 0, "unmatched": 0}.items()
    assert both.stderr.count("lbrtrace: tracing") == 1


def test_entry_mode(guest):
    trace = guest.trace(f"{STEPPED} --mode entry -- mprotect")
    assert [(event["phase"], "retval" in event) for event in trace.events] == [("entry", False)] * 5


def test_errors(guest):
    assert results(guest.trace(f"{MPROTECT} --errors -- mprotect")) == RESULTS[:4]


def test_chosen_errors_as_integers_and_pointers(guest):
    trace = guest.trace("-k 'lbr_specimen:specimen_*' --suppress-lbr --errors=EBUSY,EPERM -- specimen",
                        before="load-specimen")
    assert [event["probe"] for event in trace.events] == ["specimen_error_pointer"]


@pytest.mark.parametrize("flag, expected", [("", 3), ("-a", 10)])
def test_a_command_keeps_its_descendants_and_no_others(guest, flag, expected):
    trace = guest.trace(f"{UMASK} --comm flood {flag} -- bash -c 'echo >/run/go; (flood 3; :); read </run/done'",
                        before="mkfifo /run/go /run/done; defer rm /run/go /run/done\n"
                               "{ read </run/go; flood 7; echo >/run/done; } &")
    assert len(trace.events) == expected


def test_filter_pid(guest):
    trace = guest.trace(f"{UMASK} --filter-pid $chosen",
                        before="mkfifo /run/go; defer rm /run/go; { read </run/go; exec flood 3; } & chosen=$!",
                        during="flood 7; echo >/run/go; wait $chosen; echo $chosen >$SHARED/chosen")
    assert [event["pid"] for event in trace.events] == [shared_number(guest, "chosen")] * 3


def test_cgroup_includes_its_children(guest):
    group = "/sys/fs/cgroup/chosen"
    trace = guest.trace(f"{UMASK} --cgroup {group}",
                        before=f"mkdir -p {group}/child; defer rmdir {group}/child {group}",
                        during=f"flood 7; (echo $BASHPID >{group}/child/cgroup.procs; exec flood 3)")
    assert len(trace.events) == 3


def test_it_never_traces_itself(guest):
    trace = guest.trace("-k ksys_write --suppress-lbr", during="bash -c 'echo >/dev/null'; sleep 0.5")
    names = {event["comm"] for event in trace.events}
    assert "bash" in names and "lbrtrace" not in names


def test_limit_events_stops_a_flood(guest):
    trace = guest.run(f"start_lbrtrace {UMASK} --format json --limit-events 3; flood 0 & wait_lbrtrace")
    assert len(trace.events) == trace.summary["events"] == 3


def test_duration_ends_the_run(guest):
    assert guest.trace(f"{UMASK} --duration 200ms").summary["events"] == 0


def test_functions_of_many_signatures_share_one_pair_of_links(guest):
    if not guest.has_kprobe_multi:
        pytest.skip("this kernel has no kprobe.multi")
    trace = guest.trace("-k 'lbr_specimen:*' --suppress-lbr", before="load-specimen",
                        during="specimen; bpftool link | grep -c kprobe_multi >$SHARED/links")
    assert shared_number(guest, "links") == 2
    calls = {event["probe"]: event for event in trace.events}
    assert (len(calls["specimen_six"]["args"]), len(calls["specimen_thirteen"]["args"])) == (6, 13)
    assert calls["specimen_thirteen"]["retval"] == 91


def test_output_file_and_verbose(guest):
    trace = guest.trace(f"{STEPPED} -v -o $SHARED/out.json -- mprotect")
    records = guest.read("out.json").records
    assert trace.stdout == "" and trace.notices()
    assert [record.get("retval") for record in records] == [*RESULTS, None]


@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -TERM $$", 143)])
def test_the_status_is_the_commands(guest, script, status):
    assert guest.trace(f"{UMASK} -- bash -c '{script}'", status=status).summary["events"] == 0


@pytest.mark.parametrize("arguments, cause", [
    ("-- no-such-command", "no-such-command"),
    ("-o /no/such/directory/out -- true", "/no/such/directory/out"),
    ("--cgroup /no/such/cgroup -- true", "/no/such/cgroup"),
])
def test_a_failure_names_its_cause(guest, arguments, cause):
    assert guest.trace(f"{UMASK} {arguments}", status=1).notices(cause)
