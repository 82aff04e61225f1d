"""lbrtrace stat, against strace, a full trace of the same calls, and promtool."""
import math
import re
import subprocess

import pytest

MS = 1_000_000


def stat(guest, arguments, before=":", **options):
    return guest.run(f"{before}\nlbrtrace stat --format json -o $SHARED/stat.json {arguments} >&2\n"
                     "cat $SHARED/stat.json", **options)


def rows(result):
    return result.of_type("stat")


@pytest.fixture(scope="module")
def slow_reads(guest):
    return stat(guest, "-s read --filter 'count == 1' --hist duration --exemplars -- slow_reads")


def test_the_slow_reads_stand_apart(slow_reads):
    [row] = rows(slow_reads)
    assert row["count"] == sum(bucket["count"] for bucket in row["buckets"]) == slow_reads.summary["events"] == 1001
    # A busy machine can delay a few more, but never hurries the writer's ten long sleeps by much.
    assert 8 <= sum(bucket["count"] for bucket in row["buckets"] if bucket["from"] >= 20 * MS) < 100
    assert row["p50"] < 20 * MS < row["max"]


def test_exemplars_are_the_slowest_calls_whole(slow_reads):
    [row] = rows(slow_reads)
    durations = [event["duration_ns"] for event in row["exemplars"]]
    assert len(durations) == 3 and durations == sorted(durations, reverse=True) and durations[0] == row["max"]
    for event in row["exemplars"]:
        assert event["args"]["count"] == 1 and event["stack"] and event["branches"]["complete"]


def test_system_call_counts_are_those_of_strace(guest):
    command = "ls -l /etc/passwd /etc/group"
    result = stat(guest, f"syscalls --by pid,comm -- {command}", before=f"strace -c -o $SHARED/counts {command} >&2")
    expected = {}
    for line in (guest.shared / "counts").read_text().splitlines()[2:-2]:
        _, _, _, calls, *errors, name = line.split()
        expected[name] = (int(calls), int(*errors))
    assert {row["probe"]: (row["count"], row["errors"]) for row in rows(result)} == expected
    assert len({(row["key"]["pid"], row["key"]["comm"]) for row in rows(result)}) == 1


def test_figures_are_those_of_a_full_trace_of_the_same_calls(guest):
    """The values are offsets of both signs and all sizes, which unlike times are the same for both observers."""
    select = "-s lseek --filter 'fd == 999' --comm spread"
    trace = guest.trace(f"{select} --suppress-lbr", during="lbrtrace stat --format json -o $SHARED/stat.json "
                        f"{select} --hist offset --sum whence -- spread 3000")
    values = sorted(event["args"]["offset"] for event in trace.events)
    [row] = rows(guest.run("cat $SHARED/stat.json"))
    assert values[0] < 0 and 0 in values and values[-1] > 1 << 33
    assert (row["count"], row["min"], row["max"]) == (3000, values[0], values[-1])
    assert row["sum"] == sum(event["args"]["whence"] for event in trace.events)
    for percent in 50, 90, 99:
        assert row[f"p{percent}"] == pytest.approx(values[math.ceil(len(values) * percent / 100) - 1], rel=0.07)
    for bucket in row["buckets"]:
        assert bucket["count"] == sum(bucket["from"] <= value < bucket["to"] for value in values)
    assert {"from": 0, "to": 1, "count": values.count(0)} in row["buckets"]


def test_a_duration_over_32_bits(guest):
    [row] = rows(stat(guest, "-s clock_nanosleep --hist duration -- sleep 4.4"))
    assert row["min"] == row["sum"] > 1 << 32 and row["buckets"][0]["from"] <= row["min"] < row["buckets"][0]["to"]


def test_intervals_lose_nothing_and_surplus_keys_are_visible(guest):
    result = stat(guest, "-s lseek --filter 'fd == 999' --by offset --sum 1 --max-keys 50 -i 20ms -- spread 60000")
    assert len({row["time_ns"] for row in rows(result)}) > 1
    assert sum(row["count"] for row in rows(result)) == 60000
    assert all(row["count"] == row["sum"] for row in rows(result)) and any(row.get("other") for row in rows(result))


def test_strings_and_stacks_as_keys(guest):
    result = stat(guest, "-k do_sys_openat2 --by 'str(filename, 8), stack' --filter 'filename ~ \"/none*\"' "
                  "-- sh -c 'cat /none1 /none1 /none2 || true'")
    assert [(row["key"]["str(filename, 8)"], row["count"]) for row in rows(result)] == [("/none1", 2), ("/none2", 1)]
    assert [place["symbol"] for place in rows(result)[0]["key"]["stack"][:2]] == ["do_sys_openat2", "__x64_sys_openat"]


def test_text_has_bars_and_units_and_redraws_on_a_terminal(guest):
    text = guest.run("lbrtrace stat -s clock_nanosleep --hist duration -- sleep 0.05").stdout
    assert re.search(r"^ +[\d.]+ms \.\. [\d.]+m?s +1  #+$", text, re.M) and "\x1b" not in text
    screen = guest.run("TERM=xterm script -qec 'stty rows 24 cols 80; lbrtrace stat syscalls -i 100ms --duration 0.5s' "
                       "/dev/null").stdout
    assert screen.count("\x1b[H\x1b[J") > 1


def test_promtool_accepts_cumulative_metrics(guest):
    guest.run("""cp /bin/sleep $'/run/a"b\\\\\\n\\xff'
        lbrtrace stat syscalls --by 'comm, $pid + 0' --sum retval -i 100ms --format prometheus -o $SHARED/calls.prom \\
            -- $'/run/a"b\\\\\\n\\xff' 0.4""")
    metrics = (guest.shared / "calls.prom").read_text()
    subprocess.run(["promtool", "check", "metrics"], input=metrics, text=True, check=True)
    assert re.search(r'^lbrtrace_calls_total\{probe="execve",.*\} 1$', metrics, re.M)
    assert re.search(r'^lbrtrace_duration_seconds_sum\{probe="clock_nanosleep",.*\} \d', metrics, re.M)
    assert [path.name for path in guest.shared.glob("calls.prom*")] == ["calls.prom"]
