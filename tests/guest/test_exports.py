"""report --paths and the exports: recorded in the guest, reported on the host, and read by Graphviz."""
import json
import re
import subprocess
from collections import Counter

import pytest

SYMBOL = b'f";\n}\x1b[2J\xff&lt;\\'
SHOWN_SYMBOL = r'f";\n}\x1b[2J\xff&lt;' + "\\"
PROGRAM = r"""
#include <sys/prctl.h>
int check(int n)
{
    if (n % 4 == 0) /* "quoted" \N */
        return -22;
    return 0;
}
int main(void)
{
    prctl(PR_SET_NAME, "a;b\n\"\033\377 7");
    for (int n = 0; n < 8; n++)
        check(n);
    return check(1);
}
"""


@pytest.fixture(scope="module")
def recordings(guest):
    source, program = guest.shared / "odd.c", guest.shared / "odd"
    source.write_text(PROGRAM)
    subprocess.run(["gcc", "-g", "-O0", source, "-o", program], check=True)
    subprocess.run(["objcopy", "--redefine-sym", b"check=" + SYMBOL, program], check=True)
    guest.run("""
        cd $SHARED
        lbrtrace record -s mprotect --output-stack --comm step-mprotect -w mprotect.lbr -- mprotect
        lbrtrace record -u './odd:f"*' -m both --source-dir . -w odd.lbr -- ./odd
        chmod a+r mprotect.lbr odd.lbr
    """)
    return guest.shared


@pytest.fixture
def report(recordings, lbrtrace):
    return lambda name, *arguments, **options: lbrtrace("report", recordings / f"{name}.lbr", *arguments, **options)


def laid_out(text):
    """The blocks with the lines that Graphviz draws in them, the edges, and the titles."""
    done = subprocess.run(["dot", "-Tjson"], input=text, text=True, capture_output=True, check=True)
    assert not done.stderr
    graph = json.loads(done.stdout)
    texts = {item["name"]: [step["text"] for step in item["_ldraw_"] if step["op"] == "T"] for item in graph["objects"]}
    return ([lines for name, lines in texts.items() if name.startswith("b")], graph["edges"],
            [lines for name, lines in texts.items() if name.startswith("cluster")])


def test_each_check_of_mprotect_is_a_path_that_parts_from_success(report):
    result = report("mprotect", "--paths", "--format", "json")
    paths, partings = result.of_type("path"), result.of_type("parting")
    assert [(path["count"], path["share"], path["results"]) for path in paths] == [
        *[(1, 0.2, {"-EINVAL": 1})] * 4, (1, 0.2, {"0": 1})]
    assert [(parting["failing"]["rank"], parting["succeeding"]["rank"]) for parting in partings] == [
        (rank, 5) for rank in range(1, 5)]
    assert len({parting["at"]["addr"] for parting in partings}) == 4
    for parting in partings:
        assert parting["at"]["file"] == "mm/mprotect.c" or parting["at"]["inlined"][-1]["file"] == "mm/mprotect.c"
        assert parting["failing"]["taken"] != parting["succeeding"]["taken"]
    assert "PAGE_MASK" in partings[0]["at"]["source"]


def test_paths_count_a_call_once_whoever_made_it(report):
    result = report("odd", "--paths", "--format", "json")
    paths = result.of_type("path")
    assert [(path["count"], path["failed"], path["results"]) for path in paths] == [
        (7, 0, {"0": 7}), (2, 2, {"-EINVAL": 2})]
    durations = [event["duration_ns"] for event in report("odd", "--format", "json").events if event.get("retval")]
    assert paths[1]["mean_duration_ns"] == sum(durations) // 2
    assert "to" not in paths[0]["branches"]["entries"][-1]
    [parting] = result.of_type("parting")
    assert "n % 4" in PROGRAM.split("\n")[parting["at"]["line"] - 1]


@pytest.mark.parametrize("view", ["branches", "source", "asm"])
def test_text_shows_each_path_once(report, view):
    text = report("odd", "--paths", "--why", "--view", view).stdout
    assert re.findall(r"^#\d  (\d) calls  ([\d.]+)%", text, re.M) == [("7", "77.8"), ("2", "22.2")]
    assert text.count("\n  path ") == text.count("\n  why ") == 2
    assert "#2  = -EINVAL  leaves #1 at" in text and "\x1b" not in text


def test_folded_stacks_weigh_calls(report):
    [line] = report("mprotect", "--format", "folded").stdout.splitlines()
    assert re.fullmatch(r"step-mprotect;entry_SYSCALL_64[\w;.]*;mprotect 5", line)
    assert report("odd", "--format", "folded").stdout == (
        r'a_b\n"\x1b\xff 7;' + SHOWN_SYMBOL.replace(";", "_") + " 9\n")


def test_perfetto_has_a_slice_for_each_timed_call(report):
    items = json.loads(report("odd", "--format", "perfetto").stdout)["traceEvents"]
    events = report("odd", "--format", "json").events
    starts = [event["time_ns"] for event in events if event["phase"] == "entry"]
    exits = [event for event in events if event["phase"] == "exit"]
    slices = [item for item in items if item["ph"] == "X"]
    assert [(round(item["ts"] * 1000), round(item["dur"] * 1000)) for item in slices] == [
        (start, event["duration_ns"]) for start, event in zip(starts, exits, strict=True)]
    assert [item["args"]["n"] for item in slices] == [*range(8), 1]
    assert {item["name"] for item in slices} == {SYMBOL.decode(errors="backslashreplace")}
    assert [item["args"]["name"] for item in items if item["name"] == "thread_name"] == ['a;b\n"\x1b\\xff 7']


def test_perfetto_has_results(report):
    items = json.loads(report("mprotect", "--format", "perfetto").stdout)["traceEvents"]
    assert Counter(item["args"].get("errno") for item in items if item["name"] == "mprotect") == {"EINVAL": 4, None: 1}


def test_graphviz_draws_the_kernel_function(report):
    blocks, _, titles = laid_out(report("mprotect", "--format", "dot").stdout)
    assert titles == [["do_mprotect_pkey"]]
    assert blocks[0][0] == "+0x0  ran 5 times" and blocks[0][1].startswith("mprotect.c:")
    assert any("ran" not in block[0] for block in blocks)


def test_graphviz_shows_odd_names_as_they_are(report):
    blocks, edges, titles = laid_out(report("odd", "--format", "dot").stdout)
    assert titles == [[SHOWN_SYMBOL]]
    assert sorted(int(block[0].split()[2]) for block in blocks) == [2, 7, 9, 9]
    assert sorted(int(edge["label"]) for edge in edges) == [2, 2, 7, 7]
    assert blocks[0][-1].endswith(r'/* "quoted" \N */')


@pytest.mark.parametrize("arguments", [["--format", "dot", "-k", "absent"], ["--paths", "--format", "folded"]])
def test_what_cannot_be_reported_is_not_blamed_on_the_file(report, arguments):
    result = report("odd", *arguments, status=2)
    assert not result.stdout and "damaged" not in result.stderr
