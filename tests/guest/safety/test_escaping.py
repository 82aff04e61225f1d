"""Hostile names in live runs, and links that another user has planted for a run's files."""
import json
import re
import subprocess

import pytest

from harness import hostile

MODULE = b'l\x1b"\xff\\specime'
BPF_SOURCE = b"""
__attribute__((section("xdp"))) int odd(int *context)
{
    return *context ? 2 : 1; %s
}
""" % hostile.COMMENT


@pytest.fixture(scope="module")
def output(guest):
    """What a run printed, on both streams, after the check that all of it is harmless."""
    folder = guest.shared / "hostile"
    folder.mkdir()
    hostile.build_program(folder)
    (folder / "module").write_bytes(MODULE)
    (folder / "odd.c").write_bytes(BPF_SOURCE)
    subprocess.run(["clang", "-O2", "-g", "-w", "-target", "bpf", "-c", "odd.c"], cwd=folder, check=True)
    result = guest.run(r"""
        cd $SHARED/hostile
        program=$(echo ./program*)
        check=(-u "$program:check*" --source-dir .)
        lbrtrace -s access -v --suppress-lbr --output-ustack -- "$program" >live-text
        lbrtrace -s access --suppress-lbr --format json -- "$program" >live-json
        lbrtrace record "${check[@]}" --output-ustack -w calls.lbr -- "$program"
        for format in json folded dot perfetto; do lbrtrace report calls.lbr --format $format >$format; done
        lbrtrace report calls.lbr --why --view source >text
        for format in text prometheus; do
            lbrtrace stat -s access --by comm,filename --format $format -- "$program" >stat-$format
        done
        lbrtrace stat "${check[@]}" --by comm --format prometheus -- "$program" >stat-function
        lbrtrace "${check[@]}" --dry-run >plan
        lbrtrace doctor --vmlinux "$program" >doctor || true

        . /run/io/settings
        NAME=$(cat module) perl -0777 -pe 's/lbr_specimen\0/$ENV{NAME}\0/g' "$specimen" >/tmp/odd.ko
        ! test -d /sys/module/lbr_specimen || rmmod lbr_specimen
        insmod /tmp/odd.ko
        defer 'busybox rmmod "$(cat module)"'
        lbrtrace list -v -u "$program:check*" -k "$(head -c 4 module)"'\\specime:*' >list

        bpftool prog load odd.o /sys/fs/bpf/odd
        defer 'rm /sys/fs/bpf/odd'
        lbrtrace -d -p name:odd >bpf
    """, timeout=300)
    hostile.assert_harmless(result.stderr)

    def read(name):
        text = (folder / name).read_bytes().decode()
        hostile.assert_harmless(text)
        return text
    return read


@pytest.mark.parametrize("name, parts", [
    ("text", [f"check{hostile.SHOWN}", f"source{hostile.SHOWN}.c", r"/* \x1b[2J"]),
    ("live-text", [r"\x1b\nFORGED", r'filename="\x1b[2J\nFORGED\"']),
    ("stat-text", [r"\x1b\nFORGED"]),
    ("plan", [f"check{hostile.SHOWN}"]),
    ("doctor", ["FORGED"]),
    ("list", [f"check{hostile.SHOWN}", r'[l\x1b"\xff\specime]']),
    ("bpf", [r"/* \x1b[2J"]),
])
def test_text_shows_escapes(output, name, parts):
    assert [part for part in parts if part not in output(name)] == []


def test_json_reads_back(output):
    events = [record for record in map(json.loads, output("json").splitlines()) if record["type"] == "event"]
    assert events[-1]["probe"] == f"check{hostile.IN_JSON}"
    assert events[-1]["comm"] == hostile.COMM.decode(errors="backslashreplace")
    live = map(json.loads, output("live-json").splitlines())
    assert hostile.IN_JSON in [record["args"]["filename"] for record in live if record["type"] == "event"]
    assert f"check{hostile.IN_JSON}" in [item["name"] for item in json.loads(output("perfetto"))["traceEvents"]]


def test_folded_stacks_and_graphs_keep_their_shape(output):
    stacks = [line.rsplit(" ", 1) for line in output("folded").splitlines()]
    assert sum(int(count) for stack, count in stacks if stack.endswith(f";main;check{hostile.SHOWN}")) == 9
    done = subprocess.run(["dot", "-Tjson"], input=output("dot"), text=True, capture_output=True, check=True)
    [title] = [step["text"] for step in json.loads(done.stdout)["objects"][0]["_ldraw_"] if step["op"] == "T"]
    assert title == f"check{hostile.SHOWN}"


@pytest.mark.parametrize("name, counts", [("stat-prometheus", [1] * 9), ("stat-function", [9])])
def test_each_key_is_a_series_of_its_own(output, name, counts):
    subprocess.run(["promtool", "check", "metrics"], input=output(name), text=True, check=True)
    series = dict(re.findall(r"^lbrtrace_calls_total(.*FORGED.*) (\d+)$", output(name), re.M))
    assert [int(count) for count in series.values()] == counts


@pytest.fixture(scope="module")
def planted(guest):
    return guest.run("""
        mkdir -m 1777 /tmp/public
        mkdir /tmp/private
        defer 'rm -r /tmp/public /tmp/private'
        cd /tmp/public
        echo precious >../private/victim
        setpriv --reuid 54321 sh -ec 'ln -s ../private folder; mkfifo fifo; mkdir theirs; touch taken metrics
            ln -s ../private/victim link; ln -s ../private/victim taken.old; ln -s /tmp/private/victim theirs/link'
        ln ../private/victim hard
        calls=(-s umask --suppress-lbr)
        for path in link folder/victim theirs/link fifo; do
            lbrtrace record "${calls[@]}" -w $path -- true || echo "refused $path"
            lbrtrace stat "${calls[@]}" --format prometheus -o $path -- true || echo "refused $path"
        done
        lbrtrace "${calls[@]}" -o folder/victim -- true || echo "refused trace"

        lbrtrace record "${calls[@]}" -w taken -- flood 1
        lbrtrace stat "${calls[@]}" --format prometheus -o hard -- flood 1
        lbrtrace record "${calls[@]}" -w >(cat >piped) -- flood 1
        wait $!
        echo "kept $(stat -c %u taken taken.old2 hard | xargs) $(lbrtrace report piped | grep -c umask)"

        # The folder becomes a link while the run still has its smaller copies to make.
        start_lbrtrace record "${calls[@]}" --max-size 64K --buffer-size 16M -w theirs/victim
        mv theirs moved
        ln -s ../private theirs
        flood 50000
        stop_lbrtrace
        lbrtrace report moved/victim >/dev/null
        echo "trimmed $(ls moved | xargs)"
        echo "private $(ls ../private) $(cat ../private/victim)"
    """)


def test_planted_paths_are_refused(planted):
    assert planted.stdout.count("refused") == 9
    assert len(planted.notices("anyone could have planted")) == 8


def test_planted_files_are_replaced_and_not_written(planted):
    assert "kept 0 54321 0 1\n" in planted.stdout
    assert "private victim precious\n" in planted.stdout


def test_a_trimmed_recording_stays_in_its_folder(planted):
    assert planted.notices("dropped by --max-size")
    assert "trimmed link victim\n" in planted.stdout
