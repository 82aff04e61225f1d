"""Probes on many functions at once harm neither the kernel nor a program. `./dev soak` runs this at full size.

The harness fails a script that hangs or makes the kernel warn. The loads' output is compared with a run without probes.
Few functions of a uniform draw ever run, so half of each draw is from those that the load calls.
"""
import random
import re
import shutil
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

pytestmark = [pytest.mark.every_kernel, pytest.mark.slow]

# Numbers of functions; None is all. `apart` is for a kernel that hooks them one by one.
SHORT = SimpleNamespace(rounds=1, kernel_paths=10, risky=2, kernel_together=300, kernel_apart=12, libc_paths=20,
                        libc_together=100, libc_apart=0, timeout=300)
LONG = SimpleNamespace(rounds=5, kernel_paths=280, risky=50, kernel_together=None, kernel_apart=300, libc_paths=400,
                       libc_together=None, libc_apart=240, timeout=600)

STATED_CAP = 60_000
TRACEFS = "/sys/kernel/tracing"
DISK = """modprobe loop; truncate -s 1M /run/soak-disk; disk=$(losetup -f --show /run/soak-disk)
          defer "losetup -d $disk; rm /run/soak-disk" """
# Removing each probe waits for a grace period, and a guest that has oopsed may hang.
HASTE = """echo 1 | tee /sys/kernel/rcu_expedited >/proc/sys/kernel/panic_on_oops
           defer 'echo 0 | tee /sys/kernel/rcu_expedited >/proc/sys/kernel/panic_on_oops'"""
# The backtraces that this prints are no trouble, so only the rest of the log is checked.
NMI = "echo l >/proc/sysrq-trigger; if dmesg -c | grep -E -A 40 'WARNING:|BUG:|Oops|detected stall'; then exit 1; fi"
# Functions that run in an NMI or an exception, patch code, or lie beside the code that runs hooks.
RISKY = re.compile("nmi|exc_|exception|fixup|_trap|die|bpf|trace|perf_|irq|ipi|smp_call|tlb|fpu|switch|unwind|static_")
# Hot functions, and those that the program leaves by an exception, a jump, a switch of stacks or a cancellation.
DELICATE = ["malloc", "free", "qsort", "qsort_r", "pthread_once", "tsearch", "ftw", "read", "pthread_kill", "longjmp",
            "fork", "posix_spawnp", "makecontext", "__strlen_sse2", "__memmove_sse2_unaligned_erms",
            "_setjmp", "vfork", "clone", "swapcontext", "dl_iterate_phdr", "dlopen", "memcpy"]
PROGRAMS = """export LD_LIBRARY_PATH=$PWD LC_ALL=C
              ./unwinding; echo "status $?"
              sort -k 2 -n words | mawk '{ sum += $2; printf "%s %.2f\\n", toupper($1), sum / NR }'; echo "status $?"
              exit 5"""


@pytest.fixture(scope="module")
def size(request):
    return LONG if request.config.getoption("--soak") else SHORT


@pytest.fixture
def draw(request):
    """Draws `count` names, half of them from `called`."""
    generator = random.Random(f"{request.config.getoption('--seed')} {request.node.name}")

    def some(names, called, count):
        chosen = generator.sample(sorted(called & names), min(count // 2, len(called & names)))
        return chosen + generator.sample(sorted(names - set(chosen)), count - len(chosen))
    return some


@pytest.fixture
def tell(request):
    start = time.monotonic()
    return lambda text: print(f"\n{request.node.name}: {text}; {time.monotonic() - start:.0f} s")


def announced(result, what):
    return int(re.search(rf"lbrtrace: tracing .*?(\d+) {what}", result.stderr)[1])


def called_functions(log, probes):
    """The names of those whose ftrace site is in a raw log of the function tracer."""
    log = log[:len(log) // 8 * 8]
    words = set(memoryview(log).cast("Q")) | set(memoryview(log[4:-4]).cast("Q"))
    return {name for name, address in probes if {address, address + 4} & words}


@pytest.fixture(scope="module")
def kernel(guest, size):
    load = f"mixed_load {size.rounds} $disk"
    result = guest.run(f"""{DISK}
        {load}
        lbrtrace --format json --dry-run --suppress-lbr -k '*' --kfunc-all-kmods -o /run/soak-plan
        mv /run/soak-plan $SHARED/soak-plan
        mkdir {TRACEFS}/instances/soak; cd {TRACEFS}/instances/soak; defer "cd /; rmdir $PWD"
        echo 16384 >buffer_size_kb; echo 0 >tracing_on; echo function >current_tracer
        echo 1 >tracing_on; mixed_load 1 $disk >/dev/null; {NMI}; echo 0 >tracing_on
        for log in per_cpu/*/trace_pipe_raw; do dd if=$log iflag=nonblock bs=4096 2>/dev/null || true; done >/run/log
        mv /run/log $SHARED/soak-calls""", timeout=size.timeout)
    plan = guest.read("soak-plan").of_type("probe")
    probes = [(":".join(filter(None, [probe.get("module"), probe["probe"]])), int(probe["address"], 16))
              for probe in plan]
    called = called_functions((guest.shared / "soak-calls").read_bytes(), probes)
    assert len(called) > 1000
    return SimpleNamespace(load=load, output=result.stdout, count=len(plan), names={name for name, _ in probes},
                           called=called, together=plan[0]["mechanism"] == "kprobe.multi")


def under_load(guest, size, kernel, arguments, meanwhile=":"):
    result = guest.run(f"""{DISK}
        {HASTE}
        start_lbrtrace {arguments} --format json -o /run/soak-events
        {kernel.load}
        {NMI}
        {meanwhile}
        stop_lbrtrace
        mv /run/soak-events $SHARED/soak-events""", timeout=size.timeout)
    assert result.stdout == kernel.output
    return result


def test_a_wide_wildcard_meets_the_cap(guest, kernel):
    refusal = guest.run("lbrtrace -k '*' --suppress-lbr -- touch /run/soak-ran", status=1)
    count, cap = map(int, re.search(r"(\d+) functions match, more than the cap of (\d+)", refusal.stderr).groups())
    assert cap == (4096 if kernel.together else 512) < count <= kernel.count
    assert f"--max-functions {count}" in refusal.stderr
    guest.run("test ! -e /run/soak-ran")


def test_only_functions_that_ftrace_lists_are_hooked(guest, kernel):
    listed = guest.run(f"cat {TRACEFS}/available_filter_functions >/run/listed; cat /run/listed").stdout
    # Of several names for one address, either may show another.
    with_aliases = subprocess.run(["nm", guest.vmlinux], capture_output=True, text=True, check=True).stdout
    address_of = {name: address for address, name in re.findall(r"^(\w+) [tTwW] (\S+)$", with_aliases, re.M)}
    known = {address_of.get(line.split()[0]) for line in listed.splitlines()}
    assert [name for name in kernel.names if ":" not in name and address_of[name] not in known] == []


def test_a_call_with_a_prefix_takes_no_probe_and_keeps_its_target(guest):
    code = guest.run("load-specimen; lbrtrace -k lbr_specimen:path_prefixed -d --format json").of_type("instruction")
    assert any(instruction["bytes"].startswith("2e") for instruction in code)
    trace = guest.trace("-k lbr_specimen:path_prefixed --branch-source soft -- specimen_path prefixed:0 prefixed:1")
    assert [event["retval"] for event in trace.events] == [21, 41]
    assert [[entry["to"]["symbol"] for entry in event["branches"]["entries"] if entry["kind"] == "ind_call"]
            for event in trace.events] == [["path_left"] * 2, ["path_right"] * 2]


def test_software_engine_on_kernel_functions(guest, size, kernel, draw, tell):
    names = draw(kernel.names, kernel.called, size.kernel_paths)
    risky = set(filter(RISKY.search, kernel.called)) - set(names)
    names += draw(risky, risky, size.risky)
    result = under_load(guest, size, kernel,
                        f"-k {','.join(names)} --branch-source soft --max-probes 100000 --buffer-size 256K",
                        meanwhile=f"grep path_ {TRACEFS}/kprobe_profile >$SHARED/soak-hits")
    hits = [int(line.split()[1]) for line in (guest.shared / "soak-hits").read_text().splitlines()]
    events = guest.read("soak-events").of_type("event")
    whole = {event["probe"] for event in events if event.get("branches", {}).get("complete")}
    functions = announced(result, "targets") - len(result.notices("no path"))
    tell(f"{functions} functions with {len(hits)} probes, of which {sum(map(bool, hits))} fired {sum(hits)} times; "
         f"{len(whole)} functions gave a complete path")
    assert len(hits) == announced(result, "probes")
    assert functions >= len(names) - 2 - len(names) // 20 and sum(map(bool, hits)) >= len(names) // 2 and whole


def test_plain_probes_on_kernel_functions(guest, size, kernel, draw, tell):
    count = size.kernel_together if kernel.together else size.kernel_apart
    targets = ",".join(draw(kernel.names, kernel.called, count)) if count else "'*' --kfunc-all-kmods"
    result = under_load(guest, size, kernel,
                        f"stat -k {targets} --max-functions {STATED_CAP} --sum duration")
    rows = guest.read("soak-events").of_type("stat")
    tell(f"{announced(result, 'targets')} functions, of which {len(rows)} fired "
         f"{sum(row['count'] for row in rows)} times")
    assert announced(result, "targets") >= (count or kernel.count) * 9 // 10
    assert len(rows) >= (count or len(kernel.called)) // 4


@pytest.fixture(scope="module")
def libc(guest, size):
    """A copy, so that only the programs under test meet the probes."""
    folder = guest.shared / "soak"
    folder.mkdir()
    shutil.copy("/lib/x86_64-linux-gnu/libc.so.6", folder)
    subprocess.run(["g++", "-O2", "-g", "-pthread", Path(__file__).with_name("unwinding.cc"), "-o",
                    folder / "unwinding"], check=True)
    (folder / "words").write_text("".join(f"word{i} {i * 7919 % 1009}\n" for i in range(10 * size.rounds)))
    (folder / "programs").write_text(PROGRAMS)
    output = guest.run("""cp -r $SHARED/soak /run/; cd /run/soak
                          lbrtrace --format json --dry-run --suppress-lbr -u './libc.so.6:*' -o $SHARED/soak-plan
                          sh programs""", status=5, timeout=size.timeout).stdout
    assert "unwound reader\ncancelled 1\n" in output and "status 3\n" in output
    plan = guest.read("soak-plan").of_type("probe")
    imports = subprocess.run(["nm", "-Du", folder / "unwinding", shutil.which("sort"), shutil.which("mawk")],
                             capture_output=True, text=True, check=True).stdout
    return SimpleNamespace(output=output, names={probe["probe"] for probe in plan},
                           called=set(re.findall(r" U (\w+)", imports)),
                           together=plan[0]["mechanism"] == "uprobe.multi")


def under_programs(guest, size, libc, verb, names, options):
    targets = ",".join(f"./libc.so.6:{name}" for name in names)
    result = guest.run(f"""{HASTE}
        cd /run/soak; defer mv /run/soak-events $SHARED/soak-events
        lbrtrace {verb} -u '{targets},./unwinding:thrower,./unwinding:catcher' {options} --max-functions 10000 \
            --format json -o /run/soak-events -- sh programs""", status=5, timeout=size.timeout)
    assert result.stdout == libc.output
    return result


def test_plain_probes_on_libc(guest, size, libc, draw, tell):
    count = size.libc_together if libc.together else size.libc_apart
    names = ["*"] if count is None else DELICATE + draw(libc.names, libc.called, count)
    result = under_programs(guest, size, libc, "stat", names, "--sum duration")
    rows = guest.read("soak-events").of_type("stat")
    tell(f"{announced(result, 'targets')} functions, of which {len(rows)} fired "
         f"{sum(row['count'] for row in rows)} times")
    assert {"malloc", "qsort", "qsort_r", "pthread_kill", "tsearch", "fork"} <= {row["probe"] for row in rows}


def test_software_engine_on_libc(guest, size, libc, draw, tell):
    count = size.libc_paths if libc.together else size.libc_apart // 6
    names = (DELICATE if count else ["qsort", "tsearch"]) + draw(libc.names, libc.called, count)
    result = under_programs(guest, size, libc, "trace", names, "--branch-source soft --max-probes 100000")
    events = guest.read("soak-events").of_type("event")
    fired = {event["probe"] for event in events if "branches" in event}
    tell(f"{announced(result, 'targets')} functions with {announced(result, 'probes')} probes; {len(fired)} functions "
         f"gave {len(events)} calls")
    assert len(fired) > count // 5 and {"qsort", "tsearch"} <= fired
    assert [event["retval"] for event in events if event["probe"] == "catcher"] == [1, -5]


def test_a_file_that_is_replaced_before_the_attach_gets_no_probes(guest, libc):
    """Opening the FIFO holds lbrtrace between its plan and its attach."""
    trace = guest.run("""cd /run/soak; cp unwinding old; ln old upgraded; cp unwinding new; mkfifo fifo
        lbrtrace -u ./upgraded:catcher --format json -o fifo -- sh -c '(./upgraded; ./old) >/dev/null; exit 0' &
        until grep -qE 'partner|fifo_open' /proc/$!/wchan; do sleep 0.1; done
        mv new upgraded
        cat fifo; wait $!""")
    assert [event["comm"] for event in trace.events] == ["old", "old"]


def test_a_call_that_an_exception_left_gets_no_other_calls_result(guest):
    subprocess.run(["g++", "-O2", "-g", Path(__file__).with_name("abandoned_call.cc"), "-o",
                    guest.shared / "abandoned"], check=True)
    trace = guest.trace("-u /run/abandoned:outer --suppress-lbr -- /run/abandoned", before="cp $SHARED/abandoned /run/")
    assert [(event["args"]["value"], event["retval"]) for event in trace.events] == [(0, 100)]
    assert trace.of_type("exception") and not any("retval" in call for call in trace.of_type("exception"))
