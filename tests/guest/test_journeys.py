"""`lbrtrace why --filter-pkt` and `--track-pkt`, on the router of tests/rig/router.sh."""
import re

import pytest

from harness import ROOT
from harness.source import Condition

pytestmark = pytest.mark.every_kernel

ROUTER = ". tests/rig/router.sh"
# What the client sends, the kernel's reason, and the condition that drops it. Model-labelled, from the kernel's source.
FAULTS = {
    "rp-filter": ("-s 10.77.0.2 10.2.0.2 7005", "IP_RPFILTER",
                  Condition("net/ipv4/fib_frontend.c", "__fib_validate_source", r"if \(rpf\)")),
    "no-route": ("10.9.0.9 7006", "IP_INNOROUTES",
                 Condition("net/ipv4/route.c", "ip_error", r"switch \(rt->dst.error\) {\n\tcase EINVAL")),
    "ttl": ("-h 1 10.2.0.2 7007", "IP_INHDR", Condition("net/ipv4/ip_forward.c", "ip_forward", r"ttl <= 1")),
    "too-big": ("-l 1450 10.2.0.2 7008", "PKT_TOO_BIG",
                Condition("net/ipv4/ip_forward.c", "ip_exceeds_mtu", r"skb->len <= mtu")),
    "no-socket": ("10.2.0.2 7009", "NO_SOCKET",
                  Condition("net/ipv4/udp.c", "(__udp4_lib_rcv|udp_rcv)", r"if \(sk\)\n\t\treturn udp_unicast")),
    "receive-buffer": ("10.2.0.2 7003", "SOCKET_RCVBUFF",
                       Condition("net/ipv4/udp.c", "__udp_enqueue_schedule_skb", r"(?s)if \(rmem \+ size >.*?\n\t}")),
    "accept-queue": ("-t 10.2.0.2 7003", None,
                     Condition("net/ipv4/tcp_input.c", "tcp_conn_request", r"sk_acceptq_is_full")),
    "qdisc": ("10.3.0.2 7011", "QDISC_DROP",
              Condition("net/sched/sch_fifo.c", "bfifo_enqueue", r"(?s)if \(likely.*?\)\)\n")),
}
# The rest of them take a minute more, and are left to CI's run on the newest kernel.
QUICK = ["accept-queue", "too-big"]


def ask(guest, arguments, command, before=":"):
    return guest.run(f"{{\n{ROUTER}\n{before}\n}} >&2\nlbrtrace why --format json {arguments} -- {command}")


def knock(words):
    return f"ip netns exec cli knock {words}"


def stages(journey):
    return [(step["netns"], step["stage"]) for step in journey["steps"] if "stage" in step]


def hops(journey):
    return [(netns, stage) for netns, stage in stages(journey) if stage.startswith(("in ", "out "))]


def headers(journey):
    return [(step["packet"]["source"], step["packet"]["destination"]) for step in journey["steps"] if "packet" in step]


def needs_a_labelled_kernel(guest):
    if guest.kernel == "6.1":
        pytest.skip("the conditions are labelled for 6.12 and newest only")


@pytest.mark.parametrize("name", [pytest.param(name, marks=[] if name in QUICK else pytest.mark.slow)
                                  for name in FAULTS])
def test_the_condition_of_a_drop(guest, name):
    needs_a_labelled_kernel(guest)
    words, reason, condition = FAULTS[name]
    result = guest.run(f"""{ROUTER} >&2
        {knock(f'-n 900 -p 100 {words}')} & defer kill $!
        lbrtrace why --format json --filter-pkt 'dst port {words.split()[-1]}'""")
    journey = result.of_type("journey")[0]
    assert (journey["fate"], journey.get("reason")) == ("dropped", reason)
    assert condition.is_at(guest.source, journey["why"]) and journey["why"]["values"], journey["why"]


@pytest.fixture(scope="module")
def after_nat(guest):
    """Two SYNs meet the rule in srv, while tcpdump listens on every interface. The run is saved too."""
    listen = """
        for place in cli:eth0 host:c0 host:br0 host:s0 srv:eth0 host:q0; do
            enter=(ip netns exec ${place%:*}); [ ${place%:*} != host ] || enter=()
            "${enter[@]}" tcpdump -lnti ${place#*:} --immediate-mode dst port 7001 >$SHARED/$place 2>/run/$place &
            defer "kill $!; wait $!"
            until grep -qs listening /run/$place; do sleep 0.1; done
        done
        ip netns exec srv nft -a list ruleset >$SHARED/rules
        defer 'ip netns exec srv nft -a list ruleset >$SHARED/later'"""
    return ask(guest, "-w $SHARED/journey.lbr --filter-pkt 'src host 10.1.0.2 and port 7001'",
               knock("-t -n 2 10.2.0.2 7001"), listen)


def test_a_rule_in_a_jumped_to_chain_after_nat(guest, after_nat):
    [journey] = after_nat.of_type("journey")
    handle = int(re.search(r"dport 7001 drop # handle (\d+)", guest.read("rules").stdout)[1])
    assert (journey["count"], journey["fate"], journey["reason"]) == (2, "dropped", "NETFILTER_DROP")
    assert journey["rule"] == {"family": "inet", "table": "fw", "chain": "svc", "handle": handle}
    assert guest.read("later").stdout == guest.read("rules").stdout


def test_the_interfaces_and_headers_are_those_that_tcpdump_saw(guest, after_nat):
    [journey] = after_nat.of_type("journey")
    source, seen = None, {}
    for step in journey["steps"]:
        source = step.get("packet", {}).get("source", source)
        if step.get("stage", "").startswith(("in ", "out ")):
            seen[f"{step['netns']}:{step['interface']}"] = [source] * 2
    captured = {path.name: re.findall(r"IP ([\d.]+)\.\d+ >", path.read_text()) for path in guest.shared.glob("*:*")}
    assert captured.pop("host:q0") == [] and seen == captured
    assert list(seen) == ["cli:eth0", "host:c0", "host:br0", "host:s0", "srv:eth0"]


def test_journeys_replay_in_ten_lines(guest, after_nat, lbrtrace):
    recording = guest.shared / "journey.lbr"
    assert lbrtrace("report", recording, "--format", "json").stdout == after_nat.stdout
    text = lbrtrace("report", recording).stdout
    assert len(text.splitlines()) <= 10 and "chain svc, handle" in text and "now      10.2.0.1:" in text


def test_a_policy_and_a_delivery_are_told_apart_from_one_packet_each(guest):
    both = f"bash -c '{knock('10.2.0.2 7004')}; {knock('10.2.0.2 7002')}'"
    dropped, delivered = ask(guest, "--filter-pkt 'udp and src host 10.1.0.2'", both).of_type("journey")
    assert dropped["rule"] == {"family": "inet", "table": "fw", "chain": "guard", "policy": True}
    assert (delivered["fate"], stages(delivered)[-1]) == ("delivered", ("srv", "socket")) and "rule" not in delivered


def test_a_reused_address_joins_no_packets(guest):
    """The two flows take turns, so each packet gets the buffer that the other has just left."""
    turns = "bash -c 'for _ in {1..15}; do knock -p 0 10.2.0.2 7004; knock -p 0 10.2.0.2 7002; done'"
    result = ask(guest, "--filter-pkt 'dst port 7004'", f"ip netns exec cli {turns}")
    assert [(journey["fate"], journey["count"]) for journey in result.of_type("journey")] == [("dropped", 15)]


def test_programs_are_stages_and_the_one_that_drops_gives_its_line(guest):
    attach = """bpftool prog load build/triggers/drop_large.bpf.o /sys/fs/bpf/first; defer rm /sys/fs/bpf/first
        ip link set c0 xdpgeneric pinned /sys/fs/bpf/first
        tc qdisc add dev s0 clsact
        tc filter add dev s0 egress bpf direct-action object-file build/triggers/port_guard.bpf.o section tc"""
    [journey] = ask(guest, "--filter-pkt 'src host 10.1.0.2'", knock("-n 15 10.2.0.2 7012"), attach).of_type("journey")
    assert [stage for _, stage in stages(journey) if stage.startswith("bpf")] == [
        "bpf drop_large = XDP_PASS", "bpf port_guard = TC_ACT_SHOT"]
    line = (ROOT / "tests/triggers/port_guard.bpf.c").read_text().splitlines()[journey["why"]["line"] - 1]
    assert journey["program"] == "port_guard" and "7012" in line and journey["why"]["certain"]


@pytest.mark.slow
def test_a_native_xdp_program_drops(guest):
    attach = "ip -netns srv link set eth0 mtu 1400 xdpdrv object build/triggers/two_drops.bpf.o section xdp"
    result = ask(guest, "--filter-pkt 'dst port 7002'", knock("-n 15 -h 4 10.2.0.2 7002"), attach)
    journey = result.of_type("journey")[0]
    assert (journey["fate"], journey["program"]) == ("dropped", "two_drops")
    assert journey["why"]["source"].strip() == "if (frame[22] < 5)"


@pytest.mark.slow
def test_through_a_queue_another_cpu_and_vxlan(guest):
    tunnel = """modprobe -a vxlan sch_netem
        ip link add vx0 type vxlan id 7 remote 10.2.0.2 dstport 4789; defer ip link delete vx0
        ip address add 10.4.0.1/24 dev vx0; ip link set vx0 up
        ip neighbour add 10.4.0.2 lladdr 02:00:00:00:04:02 dev vx0
        ip -netns srv link add vx0 address 02:00:00:00:04:02 type vxlan id 7 remote 10.2.0.1 dstport 4789
        ip -netns srv address add 10.4.0.2/24 dev vx0; ip -netns srv link set vx0 up
        ip -netns srv route add default dev vx0
        tc qdisc add dev s0 root netem delay 50ms
        echo 2 >/sys/class/net/c0/queues/rx-0/rps_cpus"""
    result = ask(guest, "--filter-pkt 'src host 10.1.0.2 and dst port 7002'",
                 f"taskset 1 {knock('-p 600 10.4.0.2 7002')}",
                 tunnel)
    [journey] = result.of_type("journey")
    assert journey["fate"] == "delivered" and {step["cpu"] for step in journey["steps"]} == {0, 1}
    assert hops(journey)[-4:] == [("host", "out vx0"), ("host", "out s0"), ("srv", "in eth0"), ("srv", "in vx0")]
    assert headers(journey) == [("10.1.0.2", "10.4.0.2"), ("10.2.0.1", "10.2.0.2"), ("10.1.0.2", "10.4.0.2")]
    times = {step.get("stage"): step["time_ns"] for step in journey["steps"]}
    assert times["out s0"] - times["qdisc netem"] > 45e6


@pytest.mark.slow
def test_fragments_are_followed_or_their_trail_is_said_to_end(guest):
    result = ask(guest, "--filter-pkt 'src host 10.1.0.2'", knock("-f -l 2000 10.2.0.2 7002"))
    fates = [(journey["fate"], journey.get("note", "")) for journey in result.of_type("journey")]
    assert ("delivered", "") in fates, fates
    assert all(fate == "delivered" or "trail ends" in note for fate, note in fates), fates


def test_a_filter_that_nothing_matches(guest):
    text = guest.run(f"{ROUTER}; lbrtrace why --filter-pkt 'port 1' -- {knock('10.2.0.2 7002')}").stdout
    assert text.startswith("no packet matched")
    assert {"host/br0", "cli/eth0", "srv/eth0"} <= set(re.findall(r"\w+/\w+", text))


@pytest.mark.slow
def test_tree_lists_every_function(guest):
    if not guest.has_kprobe_multi:
        pytest.skip("the kernel hooks functions one by one")
    [journey] = ask(guest, "--tree --filter-pkt 'dst port 7002'", knock("10.2.0.2 7002")).of_type("journey")
    functions = iter(step["function"] for step in journey["steps"])
    assert all(name in functions for name in ["ip_output", "veth_xmit", "ip_rcv", "ip_forward", "veth_xmit", "udp_rcv"])


def test_track_pkt_keeps_a_packet_through_nat(guest):
    trace = "--suppress-lbr -a -k 'ip_[fl]o*(struct sk_buff *)' --exclude '*finish*,*_out,*_options' --format json"
    packets = knock("-n 2 10.2.0.2 7002")
    guest.run(f"""{ROUTER}
        lbrtrace record {trace.removesuffix(' --format json')} --track-pkt --filter-pkt 'src host 10.1.0.2' \\
            -w $SHARED/tracked.lbr -- {packets}
        lbrtrace {trace} --filter-netns srv -- {packets} >$SHARED/in-srv.json""")
    tracked = guest.run("lbrtrace report $SHARED/tracked.lbr --format json")
    assert [(event["probe"], *map(event["packet"].get, ["id", "netns", "source"])) for event in
            sorted(tracked.events, key=lambda event: event["time_ns"])] == [
        row for id_ in (1, 2) for row in [("ip_forward", id_, "host", "10.1.0.2"),
                                          ("ip_local_deliver", id_, "srv", "10.2.0.1")]]
    assert [event["packet"]["netns"] for event in guest.read("in-srv.json").events] == ["srv"] * 2
