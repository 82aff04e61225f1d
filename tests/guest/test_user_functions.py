"""-u: functions of user programs. The program's own source and output, and objdump, are the oracles."""
import json
import re
import subprocess
from pathlib import Path

import pytest

from harness.guest import LBR_32

SOURCE = Path(__file__).resolve().parents[1] / "triggers" / "user_calls.c"
# Their switches jump through a register, through memory, and with a prefix that takes no uprobe.
BUILDS = {"pie": ["-fpie", "-pie", "-fcf-protection=none"], "fixed": ["-fno-pie", "-no-pie", "-fcf-protection=none"],
          "notrack": ["-fpie", "-pie", "-fcf-protection=full"]}
DECISIONS = ["no name", "hidden", "too big", "negative", "unsupported"]


def line_of(decision):
    return 1 + [f"decides: {decision} " in line for line in SOURCE.read_text().splitlines()].index(True)


@pytest.fixture(scope="module")
def programs(guest):
    folder = Path(guest.shared)

    def run(*command):
        subprocess.run(command, cwd=folder, check=True)

    for name, flags in BUILDS.items():
        run("gcc", "-O2", "-g", "-pthread", *flags, SOURCE, "-o", name)
    run("objcopy", "--only-keep-debug", "pie", "stripped.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=stripped.debug", "pie", "stripped")
    return folder


@pytest.fixture(scope="module")
def output(programs):
    return subprocess.run([programs / "pie"], capture_output=True, text=True, check=True).stdout


@pytest.fixture(scope="module")
def trace(guest, programs):
    """Every build in one run, on a machine whose LBR must be left alone."""
    targets = " ".join(f"-u ./{name}:{function}" for name in BUILDS for function in ("admit", "dispatch", "apply"))
    commands = "; ".join(f"./{name}" for name in BUILDS)
    return guest.trace(f"{targets} -u ./stripped:spread --why --follow check_size "
                       f"-- sh -c '({commands}; ./stripped) >printed'", before="cd $SHARED", lbr=LBR_32)


def calls(trace, build, *functions):
    return [event for event in trace.events if event["module"] == build and event["probe"] in functions]


def test_nothing_is_lost_and_the_programs_are_unharmed(trace, programs, output):
    assert (programs / "printed").read_text() == output * (len(BUILDS) + 1)
    assert trace.summary == trace.summary | {"events": 11 * len(BUILDS) + 1, "lost": 0, "unmatched": 0}


@pytest.mark.parametrize("build", BUILDS)
def test_values_are_those_that_the_program_prints(trace, output, build):
    events = calls(trace, build, "admit", "dispatch", "apply")
    assert [event["retval"] for event in events] == [int(line) for line in output.split()[:-1]]
    assert [event["args"]["size"] for event in events[:4]] == [7, 7, 7, 101]
    assert [event["args"] for event in events[4:10]] == [{"command": number, "value": -1} for number in range(6)]


def test_stack_argument_and_struct_result_with_a_separate_debug_file(trace):
    (event,) = trace.events_of("spread")
    assert event["args"] == dict(zip("abcdefg", range(1, 8)))
    assert event["retval"] == {"first": 6, "second": 9, "third": 42}


@pytest.mark.parametrize("build", BUILDS)
def test_why_names_the_deciding_line(trace, build):
    answers = [event["why"] for event in calls(trace, build, "admit", "dispatch") if event["retval"] < 0]
    assert [(why["line"], why["certain"]) for why in answers] == [(line_of(name), True) for name in DECISIONS]


@pytest.mark.parametrize("build", BUILDS)
def test_each_branch_is_in_the_code(trace, programs, build):
    listing = subprocess.run(["objdump", "-d", "--no-show-raw-insn", programs / build], capture_output=True,
                             text=True, check=True).stdout
    code = {int(address, 16): text for address, text in re.findall(r"^ *(\w+):\t(.*)", listing, re.M)}
    for event in calls(trace, build, "admit", "dispatch", "apply"):
        assert (event["branches"]["source"], event["branches"]["complete"]) == ("soft", True)
        for branch in event["branches"]["entries"]:
            start, end = (int(branch[side]["addr"], 16) for side in ("from", "to"))
            assert end in code and re.match(rf"ret|(notrack )?(jmp|call) +\*|(j\w+|call) +{end:x} ", code[start])


@pytest.mark.parametrize("build", BUILDS)
def test_cold_parts_and_calls_through_memory(trace, build):
    def visited(event):
        return [branch["to"]["symbol"] for branch in event["branches"]["entries"]]

    assert "admit.cold" in visited(calls(trace, build, "admit")[2])
    assert "dispatch.cold" in visited(calls(trace, build, "dispatch")[5])
    assert visited(*calls(trace, build, "apply")) == ["apply", "check_size", "note", "note", "apply", "main"]


def test_every_thread_of_a_process_in_another_mount_namespace(guest, programs):
    result = guest.run("""
        mkdir -p /run/private
        unshare -m sh -c 'mount -t tmpfs none /run/private; cp $SHARED/pie /run/private/app
                          exec /run/private/app /run/user-go' &
        pid=$!
        defer "kill $pid 2>/dev/null; rm -f /run/user-go"
        until [[ $(readlink /proc/$pid/exe) == */app ]]; do sleep 0.05; done
        start_lbrtrace --format json --filter-pid $pid -u /run/private/app:tick -m both
        touch /run/user-go
        wait $pid
        stop_lbrtrace""")
    exits = [event for event in result.events if event["phase"] == "exit"]
    assert sorted((event["args"]["number"], event["retval"]) for event in exits) == [(1, 2), (2, 4), (3, 6)]
    assert len({event["tid"] for event in exits}) == 3 and len(result.events) == 6


def test_library_by_name_beside_a_system_call(guest, programs):
    trace = guest.trace("-u libc:access -u libc:memcpy -u libc:vfork -u libc:dlopen -s access "
                        "--errors --comm pie -- sh -c '$SHARED/pie /run/user-late & "
                        "sleep 0.3; touch /run/user-late; wait; rm /run/user-late'")
    user = [event for event in trace.events if event.get("module") == "libc.so.6"]
    kernel = [event for event in trace.events if event not in user and "user-late" in json.dumps(event["args"])]
    assert len(user) == len(kernel) > 0
    assert all(event["branches"]["complete"] for event in user + kernel)
    assert trace.notices("IFUNC") and trace.notices("returns twice") and trace.notices("its return address")
