"""./dev bench: what lbrtrace costs beside its peers. docs/performance.md has the method."""
import os
import re
import sys

import offline
import profiles
from harness.guest import Guest

F = "__task_pid_nr_ns"
CALLS, BATCH = 4000, 200
TRACING = "'lbrtrace: tracing'"
WITH_PATHS = f"lbrtrace -k {F}"
PRINTED = f"{WITH_PATHS} --suppress-lbr"
BPFTRACE_PRINTS = f'fexit:{F} {{ printf("%p %d %p = %d\\n", args.task, args.type, args.ns, retval) }}'
ABOUT_2000 = "tcp_* inet* ip_* ip6* ipv6* udp* sk_* skb_* sock* xfrm*".split()
SUSTAINED, BURST = 200000, 10000
MILLION = 1e6
PEERS = f"PATH={os.environ['PEERS_FOLDER']}:$PATH"


class Bench:
    def __init__(self, is_profiled):
        os.environ["GUEST_ICOUNT"] = "1"
        self.guest = Guest("newest")
        self._bare = {}
        self._is_profiled = is_profiled
        if is_profiled:
            profiles.plug_in(self.guest)

    def measure(self, ready, tracer, call="getppid", count=CALLS, batch=BATCH):
        """Adds `per_call`, the load's extra instructions and the tracer's own, and `output`, its last lines."""
        def run(words):
            keep = "MEASURE_KEEP=$SHARED" if self._is_profiled else ""
            result = self.guest.run(f"{PEERS}; : >/run/measure.out\n"
                                    f"{keep} measure {ready} {call} {count} {batch} {words}\n"
                                    "sleep 1; tail -n 2 /run/measure.out >&2", timeout=900)
            return {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", result.stdout)}, result.stderr

        load = (call, count, batch)
        if load not in self._bare:
            self._bare[load] = run("")[0]["load"]
        # The first start of a program reads it, and its libraries, from the host.
        self.guest.run(f"{PEERS}; {tracer.removeprefix('stdbuf -oL ').split()[0]} --help >/dev/null 2>&1 || true")
        figures, output = run(tracer)
        if self._is_profiled:
            profiles.show(self.guest.shared, tracer, count)
        in_hooks = (figures["load"] - self._bare[load]) / count
        return dict(figures, in_hooks=in_hooks, per_call=in_hooks + figures["tracer"] / count, output=output)

    def ours(self, arguments, **load):
        return self.measure(TRACING, arguments, **load)

    def bpftrace(self, program, **load):
        self.guest.run(f"{PEERS}; bpftrace -e 'BEGIN {{ exit() }}'")
        return self.measure("ready", "env BPFTRACE_MAX_PROBES=9999 BPFTRACE_MAX_BPF_PROGS=9999 "
                            f"bpftrace -B full -e 'BEGIN {{ print(\"ready\") }} {program}'", **load)


def row(job, unit, ours, peer=None, theirs=None, goal=None):
    def number(value):
        return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.1f}"

    cells = [job, f"{number(ours)} {unit}".strip(), "", "", ""]
    if peer:
        cells[2:] = [f"{peer}, {number(theirs)}", f"{ours / theirs:.2f}",
                     f"{goal:g}{'' if ours <= goal * theirs else ', missed'}"]
    print("| " + " | ".join(cells) + " |", flush=True)


def printing(bench):
    bench.ours(WITH_PATHS, count=BATCH)
    ours, plain, peer = bench.ours(WITH_PATHS), bench.ours(PRINTED), bench.bpftrace(BPFTRACE_PRINTS)
    for mode, figures in ("with paths", ours), ("no paths", plain):
        row(f"Start until tracing F, {mode}", "million", figures["start"] / MILLION, "bpftrace",
            peer["start"] / MILLION, 0.15)
        row(f"Peak RSS, {mode}", "MiB", figures["rss"] / 1024, "bpftrace", peer["rss"] / 1024, 0.25)
        row(f"A printed call of F, {mode}", "", figures["per_call"], "bpftrace", peer["per_call"], 1)
    row("A printed call of F as JSON, no paths", "", bench.ours(f"{PRINTED} --format json")["per_call"])


def rejected(bench):
    peer = bench.bpftrace(BPFTRACE_PRINTS.replace(" {", " /pid == 1/ {"))["per_call"]
    # The guard would withdraw the probes, and it times one of them once.
    probed = bench.ours(f"{WITH_PATHS} --filter-pid 1 --max-overhead 1000", count=10 * CALLS)
    row("A call of F by an untraced task, with paths", "", probed["per_call"], "bpftrace", peer, 6)
    ours = bench.ours(f"{PRINTED} --filter-pid 1")["per_call"]
    row("The same, no paths", "", ours, "bpftrace", peer, 1)
    like = bench.bpftrace(f"kprobe:{F}* /pid == 1/ {{ print(1) }} kretprobe:{F}* /pid == 1/ {{ print(2) }}")
    row("The same, beside a peer that uses kprobe.multi too", "", ours, "bpftrace", like["per_call"], 1)


def histogram(bench):
    row("Latency histogram of F", "", bench.ours(f"lbrtrace stat -k {F} --hist duration")["per_call"],
        "funclatency", bench.measure("Tracing", f"stdbuf -oL funclatency {F}")["per_call"], 0.6)


def syscalls(bench):
    row("`stat -s read --by comm --hist duration`, per read", "",
        bench.ours("lbrtrace stat -s read --by comm --hist duration", call="read")["per_call"],
        "syscount -L", bench.measure("Tracing", "stdbuf -oL syscount -L", call="read")["per_call"], 0.6)


def wildcards(bench):
    for patterns in ["tcp_*"], ABOUT_2000:
        words = ",".join(patterns)
        count = bench.guest.run(f"lbrtrace list -k '{words}' | wc -l", timeout=600).stdout.strip()
        kprobes = ",".join(f"kprobe:{word}" for word in patterns)
        peer = bench.bpftrace(kprobes + ' { printf("%x\\n", arg0) }', count=BATCH)
        ours = bench.ours(f"lbrtrace -k '{words}' --suppress-lbr", count=BATCH)
        for moment in "ready", "exit":
            row(f"{count} functions, until {moment}", "million", ours[moment] / MILLION, "bpftrace",
                peer[moment] / MILLION, 1)


def journeys(bench):
    ours = bench.ours("lbrtrace why --filter-pkt 'port 7001' --duration 1h", call="udp")
    peer = bench.measure("Listening", "pwru --filter-track-skb 'port 7001'", call="udp")
    # pwru polls while it has nothing to print, which is no cost of a packet.
    row("A loopback packet that `why --filter-pkt` does not match", "", ours["in_hooks"], "pwru", peer["in_hooks"], 0.5)
    row("`why --filter-pkt`, until ready", "million", ours["ready"] / MILLION, "pwru", peer["ready"] / MILLION, 1)


def answer(bench):
    command = "lbrtrace why -- mount -t tmpfs -o size=x none /mnt >/dev/null 2>&1 || true"
    bench.guest.run(command, timeout=900)
    start, end = bench.guest.run(f"date +%s%N; {command}; date +%s%N", timeout=900).stdout.split()
    row("`why` for the README's failing mount, until its answer", "million", (int(end) - int(start)) / MILLION)


def tree(bench):
    graph = ("cd /sys/kernel/tracing; echo vfs_read >set_graph_function; echo 3 >max_graph_depth; "
             "echo $PPID >set_ftrace_pid; echo function_graph >current_tracer; "
             "echo ready; exec cat trace_pipe")
    peer = bench.measure("ready", f"sh -c '{graph}'", call="read")
    bench.guest.run("cd /sys/kernel/tracing; echo nop >current_tracer; echo >set_graph_function; echo >set_ftrace_pid")
    ours = bench.ours("lbrtrace -k vfs_read --tree --depth 2 --suppress-lbr --comm measure", call="read")
    row("A read with `--tree --depth 2`", "", ours["per_call"], "ftrace's function graph", peer["per_call"], 1)


def lines(bench):
    def cost(command):
        """Of the second run, which finds the files in memory."""
        times = bench.guest.run(f"{command} >/dev/null; /usr/bin/time -o $SHARED/time -f '%U %S %M' {command}",
                                timeout=900)
        user, system, peak = map(float, (bench.guest.shared / "time").read_text().split())
        return times.stdout, (user + system) * 1000, peak / 1024

    output, ours, peak = cost(f"{PRINTED} --output-stack --limit-events 1 --format json -- measure x getppid 1 9")
    slide = int(bench.guest.run("grep -m 1 ' _text$' /proc/kallsyms").stdout.split()[0], 16) - 0xffffffff81000000
    addresses = " ".join(hex(int(address, 16) - slide) for address in re.findall(r'"addr":"(\w+)"', output))
    _, theirs, _ = cost(f"addr2line -i -e /usr/lib/debug/boot/vmlinux-$(uname -r) {addresses}")
    row("First event with a stack and lines", "million", ours, "addr2line -i", theirs, 1)
    row("Its peak RSS", "MiB", peak, "the limit", 150, 1)


def software(bench):
    function = "-k do_tcp_setsockopt"
    [plan] = bench.guest.run(f"lbrtrace {function} --dry-run --format json").of_type("function")
    row(f"Software engine: probes per 100 of the {plan['blocks']} blocks of `do_tcp_setsockopt`", "",
        100 * plan["probes"] / plan["blocks"], "the aim", 60, 1)
    # The filter drops each call at its end, so that only the probes are measured.
    command = f"lbrtrace {function} --errors --slower-than 0 --branch-source"
    probed, plain = (bench.ours(f"{command} {source}", call="sockopt") for source in ("soft", "none"))
    counts = bench.guest.trace(function, during="measure x sockopt 90 90; cat /sys/kernel/tracing/kprobe_profile")
    hits = sum(map(int, re.findall(r"path_\S+ +(\d+)", counts.stderr))) // len(counts.events)
    row(f"Software engine: one of a call's {hits} probe hits", "", (probed["per_call"] - plain["per_call"]) / hits)
    row("Software engine: until ready", "million", probed["ready"] / MILLION)
    row("Software engine: until exit", "million", probed["exit"] / MILLION)


def scale(bench):
    more = bench.ours(PRINTED, count=10 * CALLS)
    row("A printed call, at ten times the events", "", more["per_call"])
    row("Peak RSS then", "MiB", more["rss"] / 1024)
    others = ",".join(f"vfs_{name}" for name in "mkdir rmdir link unlink symlink rename mknod create fsync".split())
    wide = bench.ours(f"{PRINTED} -k {others}")
    row("A printed call, at ten times the targets", "", wide["per_call"])
    row("Peak RSS then", "MiB", wide["rss"] / 1024)


def rate(bench):
    for verb, command in ("trace", PRINTED), ("record", PRINTED.replace("-k", "record -w /run/bench.lbr -k")):
        burst = bench.ours(command, count=SUSTAINED, batch=BURST)
        lost = re.search(r"(\d+) lost", burst["output"])[1]
        row(f"`{verb}` in bursts of {BURST:,} ({lost} lost): events per 10^9 instructions", "",
            1e9 * SUSTAINED / (burst["load"] + burst["tracer"]))
        bench.guest.run("rm -f /run/bench.lbr* /run/measure.out")


def report(_):
    ours, theirs = offline.compare()
    row("`report` of a perf.data of 200 MB, natively", "ms", ours[0] * 1000, "perf report -b", theirs[0] * 1000, 0.2)
    row("Its peak RSS", "MiB", ours[1], "perf report -b", theirs[1], 1)


JOBS = {job.__name__: job for job in
        (printing, rejected, histogram, syscalls, wildcards, journeys, answer, tree, lines,
         software, scale, rate, report)}


def main(words):
    names = [word for word in words if word != "--profile"]
    if not set(names) <= set(JOBS):
        sys.exit(f"the jobs are: {' '.join(JOBS)}")
    bench = Bench("--profile" in words)
    print("Figures without a unit, and millions, are guest instructions, not hardware time.\n")
    print("| Job | lbrtrace | Peer | Ratio | Goal |\n|---|---|---|---|---|", flush=True)
    try:
        for name in names or JOBS:
            JOBS[name](bench)
    finally:
        bench.guest.close()


if __name__ == "__main__":
    main(sys.argv[1:])
