"""The rebuilt test of an answer, its values and its objects.

For a program, the compiler is the oracle: each test and each value has to be C that holds for the same arguments. For
the kernel, the values are those that the command passes in, and debug symbols and source are hidden.
"""
import re
import subprocess
from pathlib import Path

import pytest

from accuracy.run import HIDE_SYMBOLS
from harness import ROOT

SHAPES = Path(__file__).with_name("shapes.c")
OPERANDS = {
    "mask": {"flags"}, "second_byte": {"job->flags"}, "alignment": {"size"}, "range": {"slot"}, "clause": {"size"},
    "one_bit": {"job->urgent"}, "bit_field": {"job->level"}, "wide_bit_field": {"job->retries"},
    "constant": {"job->phase"}, "chain": {"job->parent->quota->used", "size", "job->quota->limit"},
    "element": {"job->shares[slot].used", "job->shares[slot].limit"}, "null": {"job->parent->parent"},
    "negative": {"job->nice"}, "short": {"job->quota->weight", "slot"}, "byte_order": {"job->port"},
    "truth": {"job->is_frozen"}, "bit_number": {"job->flags", "slot"},
}
ORACLE = """#define ORACLE
#include "%s"
#include <stdio.h>
#define swab16 __builtin_bswap16
typedef uint8_t u8; typedef uint16_t u16; typedef uint32_t u32; typedef uint64_t u64;
typedef int8_t s8; typedef int16_t s16; typedef int32_t s32; typedef int64_t s64;
#define CHECK(...) if (!(__VA_ARGS__)) puts(#__VA_ARGS__);
static void check(PARAMETERS) { %s }
int main(void) { check(ARGUMENTS); }
"""


def untrue(folder, claims):
    source = folder / "oracle.c"
    source.write_text(ORACLE % (SHAPES, "\n".join(f"CHECK({claim})" for claim in claims)))
    subprocess.run(["gcc", "-w", source, "-o", folder / "oracle"], check=True)
    return subprocess.run([folder / "oracle"], check=True, capture_output=True, text=True).stdout.splitlines()


def claims_of(why):
    yield why["test"]
    for value in why["values"]:
        yield f"(long)({value['expr']}) == {value['value']}L"
        if "name" in value:
            yield f"({value['expr']}) == {value['name']}"


@pytest.mark.parametrize("compiler", ["gcc -O2", "gcc -O0", "clang -O2"])
def test_tests_and_values_are_c_that_holds(guest, tmp_path, compiler):
    subprocess.run([*compiler.split(), "-gdwarf-4", SHAPES, "-o", guest.shared / "shapes"], check=True)
    guest.run("cp $SHARED/shapes /run; cd /run; lbrtrace why --format json -o $SHARED/why.json "
              "-u './shapes:shape_*' -- ./shapes", status=len(OPERANDS))
    answers = {cause["probe"].partition("shape_")[2]: cause["why"] for cause in guest.read("why.json").of_type("cause")}
    lacking = {name: answers[name] for name, operands in OPERANDS.items()
               if not operands <= {value["expr"] for value in answers[name].get("values", [])}}
    assert not lacking
    assert not untrue(tmp_path, [claim for why in answers.values() for claim in claims_of(why)])


def explain(guest, command, before=""):
    guest.run(f""". {ROOT}/tests/accuracy/setup.sh; in_scratch; {HIDE_SYMBOLS}
        {before}
        ! lbrtrace why --format json -o $SHARED/why.json -w $SHARED/why.lbr -- {command}""", timeout=300)
    [cause] = guest.read("why.json").of_type("cause")
    assert "line" not in cause["why"]
    return cause, {value.pop("expr"): value for value in cause["why"]["values"]}


@pytest.mark.every_kernel
def test_a_member_and_its_device_are_named_and_replay(guest):
    """Linux 7.3 tests whether there is a limit after it has compared with it."""
    cause, values = explain(guest, "ip link set v0 mtu 70000", "veth")
    assert values == {"dev->max_mtu": {"value": 65535}, "new_mtu": {"value": 70000}}
    assert cause["about"] == [{"kind": "device", "name": "v0"}]
    assert guest.run("lbrtrace report $SHARED/why.lbr --format json").of_type("cause")[0]["why"]["test"] == \
        cause["why"]["test"]
    text = guest.run("lbrtrace report $SHARED/why.lbr").stdout
    assert re.search(r'test +dev->max_mtu < .*new_mtu\n +dev->max_mtu = 65535\n +new_mtu = 70000\n +about +device "v0"',
                     text), text


def test_the_denied_part_of_a_path_is_named(guest):
    cause, values = explain(guest, "setpriv --reuid 65534 cat a/b/c/f", "mkdir -p a/b/c; chgrp 7 a/b; chmod 750 a/b")
    assert values["inode->i_mode"] == {"value": 0o40750}
    assert cause["about"] == [{"kind": "file", "name": "b"}]


def test_a_limit_of_another_namespace_shows_as_its_sysctl(guest):
    _, values = explain(guest, "unshare --ipc sh -c 'echo 4096 >/proc/sys/kernel/shmmax; ipcmk --shmem 1M'")
    assert values["ns->shm_ctlmax"] == {"value": 4096, "setting": "kernel.shmmax"}


def test_a_global_limit_shows_as_its_sysctl(guest):
    _, values = explain(guest, "prlimit --nofile=5000 true", "ulimit -n 1024; set_sysctl fs/nr_open 4096")
    assert values == {"new_rlim->rlim_max": {"value": 5000}, "sysctl_nr_open": {"value": 4096, "setting": "fs.nr_open"}}


def test_a_helpers_limit_shows_as_its_callers_resource_limit(guest):
    _, values = explain(guest, "prlimit --nofile=32 paste f{1..40}", "touch f{1..40}")
    assert values["current->signal->rlim[RLIMIT_NOFILE].rlim_cur"] == {"value": 32, "setting": "RLIMIT_NOFILE"}


def test_a_socket_shows_its_state_and_addresses(guest):
    script = ("import socket; s = socket.create_server(('127.0.0.1', 7001)); "
              "s.setsockopt(socket.IPPROTO_TCP, 19, 1)")  # TCP_REPAIR
    cause, values = explain(guest, f'/usr/bin/python3 -S -c "{script}"')
    assert values == {"sk->sk_state": {"value": 10, "name": "TCP_LISTEN"}}
    assert cause["about"] == [{"kind": "socket", "name": "127.0.0.1:7001"}]


@pytest.mark.every_kernel
def test_trace_and_report_show_the_test_with_the_arguments(guest):
    result = guest.run(f"""{HIDE_SYMBOLS}
        lbrtrace record -w $SHARED/calls.lbr -k ksys_dup3 --errors -- failing_calls >/dev/null
        lbrtrace trace -k ksys_dup3 --errors --why --format json -o $SHARED/live.json -- failing_calls >/dev/null
        lbrtrace report $SHARED/calls.lbr --why --format json""")
    for events in result.events, guest.read("live.json").events:
        same = next(event for event in events if event["args"]["oldfd"] == event["args"]["newfd"])
        assert set(same["why"]["test"].split(" == ")) == {"oldfd", "newfd"}
        assert {value["expr"]: value["value"] for value in same["why"]["values"]} == {
            name: same["args"][name] for name in ("oldfd", "newfd")}
        # No gauge has read the limit, and it is not looked up afterwards.
        limit = next(event["why"] for event in events if "rlim_cur" in event["why"].get("test", ""))
        assert [value["expr"] for value in limit["values"]] == ["newfd"]
