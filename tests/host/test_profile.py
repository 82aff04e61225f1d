"""Reports of sampled branch stacks, against perf script on public recordings."""
import os
import re
import subprocess
from collections import Counter, namedtuple
from pathlib import Path

import pytest

FOLDER = os.environ.get("LBRTRACE_RECORDINGS")
NAMES = ["perf.data.branch-4.14", "perf.data.branch_stack_hw_index", "perf.data.branch_stack_spec",
         "perf.data.callgraph_and_branch-3.8", "perf.data.raw_callgraph_branch-3.4", "propeller_sample_1.perfdata1"]
Entry = namedtuple("Entry", "source target prediction cycles")
Sampled = namedtuple("Sampled", "path script stacks")

pytestmark = pytest.mark.skipif(not FOLDER, reason="LBRTRACE_RECORDINGS names no folder of perf.data files")


@pytest.fixture(scope="module", params=NAMES)
def sampled(request):
    path = Path(FOLDER) / request.param
    script = subprocess.run(["perf", "script", "-f", "-G", "-F", "ip,brstack", "-i", path], check=True,
                            capture_output=True, text=True).stdout
    script = re.sub(r" 0x0/0x0/\S* ", "", script)
    stacks = [[Entry(*fields[:3], int(fields[5])) for fields in (word.split("/") for word in line.split()[1:])]
              for line in script.splitlines()]
    assert stacks
    return Sampled(path, script, stacks)


def test_brstack_is_the_text_of_perf_script(lbrtrace, sampled):
    assert lbrtrace("report", sampled.path, "--format", "brstack").stdout.splitlines() == sampled.script.splitlines()


def entry_of(entry):
    return Entry(*(entry.get(end, {"addr": "0x0"})["addr"] for end in ("from", "to")),
                 {True: "M", False: "P", None: "-"}[entry.get("mispredicted")], entry.get("cycles", 0))


def test_json_has_each_stack_oldest_first(lbrtrace, sampled):
    result = lbrtrace("report", sampled.path, "--format", "json")
    assert [list(map(entry_of, reversed(event["branches"]["entries"]))) for event in result.events] == sampled.stacks
    assert {(event["phase"], event["branches"]["source"], event["branches"]["complete"])
            for event in result.events} == {("sample", "lbr", False)}
    assert result.summary["events"] == len(sampled.stacks)


def test_the_profile_counts_every_entry(lbrtrace, sampled):
    result = lbrtrace("report", sampled.path, "--top", "0")
    samples = lbrtrace("report", sampled.path, "--format", "json").events
    ran = [(entry, ours) for event, stack in zip(samples, sampled.stacks)
           for entry, ours in zip(stack, reversed(event["branches"]["entries"])) if not ours.get("wrong_path")]
    header, functions, branches = result.stdout.split("\n\n")
    assert header.startswith(f"{len(sampled.stacks):,} samples, 0 lost; {len(ran):,} branches")
    for table in functions, branches:
        counts = [int(line.split()[0].replace(",", "")) for line in table.splitlines()[2:]]
        assert sum(counts) == len(ran) and counts == sorted(counts, reverse=True)
    # Processes share the rows of user code, so only the kernel's can be matched with perf's addresses.
    expected = Counter((entry.source, entry.target, ours["from"]["offset"], ours["to"]["offset"]) for entry, ours in ran
                       if {ours.get(end, {}).get("symbol") for end in ("from", "to")} == {"[kernel]"})
    rows = re.findall(r"^ +([\d,]+) .* \[kernel\]\+(\w+) +\+(\w+)$", branches, re.M)
    assert rows or "[kernel]" not in functions
    assert ({(int(source, 16), int(target, 16)): int(count.replace(",", "")) for count, source, target in rows}
            == {key[2:]: count for key, count in expected.items()})


def test_throttling_cycles_and_the_number_of_rows(lbrtrace):
    text = lbrtrace("report", Path(FOLDER) / "propeller_sample_1.perfdata1", "--top", "3").stdout
    assert "Throttled 926 times; the share of branches captured is unknown" in text
    title, columns, *rows = text.split("\n\n")[-1].splitlines()
    assert title.startswith("Hot branches (3 of ") and len(rows) == 3
    assert {"mispredicted", "cycles"} <= set(columns.split())


@pytest.mark.parametrize("options, status, complaint", [
    ("--why", 2, "holds samples"),
    ("--view asm", 1, "--binary"),
    ("-k absent", 1, "matches absent"),
    ("--program absent", 2, "--format brstack"),
    ("--format brstack --program absent", 1, "named absent"),
])
def test_what_cannot_be_reported(lbrtrace, options, status, complaint):
    result = lbrtrace("report", Path(FOLDER) / "perf.data.branch-4.14", *options.split(), status=status)
    assert complaint in result.stderr and "damaged" not in result.stderr
