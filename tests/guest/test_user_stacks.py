"""--output-ustack, and prototypes from DWARF. The program's own source and output are the oracles."""
import re
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).with_name("user_stacks.c")
# A frame of 20000 bytes is more than is copied, so only frame pointers lead past it.
BUILDS = {"st_first": "-DROOM=8 -fpie -pie", "st_second": "-DROOM=20000 -fno-omit-frame-pointer -no-pie -gdwarf-4",
          "st_library.so": "-DROOM=8 -fpic -shared", "st_short": "-DROOM=20000"}
COMMAND = "$SHARED/st_first $SHARED/st_library.so $SHARED/st_second"
CALLERS = ["inner", "outer", "main"]


def line_in(function):
    return 1 + [f"/* in {function} */" in line for line in SOURCE.read_text().splitlines()].index(True)


def symbols(event):
    return [place.get("symbol") for place in event["ustack"]]


@pytest.fixture(scope="module", autouse=True)
def programs(guest):
    for name, flags in BUILDS.items():
        subprocess.run(["gcc", "-O2", "-g", *flags.split(), SOURCE, "-o", guest.shared / name], check=True)


def test_stacks_of_processes_that_are_gone_before_they_are_read(guest):
    trace = guest.trace("-s getppid --suppress-lbr --comm 'st_*' --output-ustack --output-stack",
                        during=f"kill -STOP $(pidof lbrtrace); {COMMAND} 2>$SHARED/said; $SHARED/st_short; "
                               "kill -CONT $(pidof lbrtrace)")
    *whole, short = trace.events
    assert [symbols(event)[:4] for event in whole] == [["getppid", *CALLERS]] * 4
    assert [Path(event["ustack"][1]["module"]).name for event in whole] == [
        "st_first", "st_first", "st_library.so", "st_second"]
    assert [event["ustack"][2]["addr"] for event in whole] == re.findall(r"0x\w+", (guest.shared / "said").read_text())
    assert [place["line"] for place in whole[0]["ustack"][1:4]] == [line_in(name) for name in CALLERS]
    assert symbols(whole[0])[-1] == "_start"
    assert [place["symbol"] for place in short["stack"] if place["symbol"].startswith("syscall_exit")] == []
    assert "do_syscall_64" in [place["symbol"] for place in short["stack"]]
    assert symbols(short) == ["getppid", "inner", "outer"]


def test_return_probes_hide_no_caller_and_arguments_have_types(guest):
    trace = guest.trace("-u $SHARED/st_second:inner -u $SHARED/st_second:outer -m both --suppress-lbr "
                        "--output-ustack -- $SHARED/st_second")
    assert [symbols(event)[:symbols(event).index("main")] for event in trace.events] == [
        ["outer"], ["inner", "outer"], ["outer"], []]
    assert trace.events[2]["ustack"][0]["line"] == line_in("outer")
    assert list(trace.events[1]["args"]) == ["p", "size", "label"]
    assert (trace.events[1]["args"]["label"], trace.events[2]["retval"]) == ("corner", 1)


def test_filters_follow_user_pointers_and_text_shows_the_stack(guest):
    text = guest.run("lbrtrace -u $SHARED/st_first:inner -u $SHARED/st_second:inner -m entry --suppress-lbr "
                     "--filter 'p->next->high == 17 && p->low == 5 && p->grid[1][2] == 6' --output-arg 'p->x' "
                     f"--output-ustack -- {COMMAND}").stdout
    assert re.findall(r"p->x ?= ?(\d)", text) == ["1", "2", "1"]
    assert text.count("LARGE") == 3
    assert re.search(rf"ustack inner \[st_first\].*\n +outer\+0x\w+ \[st_first\] +\S+:{line_in('outer')}\n", text)


def test_a_process_that_was_running_before_at_a_kernel_function(guest):
    trace = guest.trace("-k __x64_sys_kill --suppress-lbr --filter-pid $early --output-ustack",
                        before="mkfifo /tmp/st_go; sh -c 'read line </tmp/st_go; kill -0 $$' & early=$!",
                        during="echo >/tmp/st_go; wait $early; rm /tmp/st_go")
    assert len(trace.events[0]["ustack"]) > 2 and "kill" in symbols(trace.events[0])[0]
