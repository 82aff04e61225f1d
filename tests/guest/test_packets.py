"""--filter-pkt and --output-pkt. Every run watches one burst of traffic, which tcpdump records too."""
import shlex
import struct
import subprocess

import pytest

from harness.result import Result

NETWORK = """
    modprobe -a veth 8021q tun
    for name in near far; do ip netns add $name; defer ip netns delete $name; done
    near() { ip netns exec near "$@"; }
    for name in near far; do
        ip netns exec $name sh -c 'echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6'
    done
    bpftool prog load build/triggers/drop_large.bpf.o /sys/fs/bpf/drop_large
    defer 'ip -n far link delete far; rm /sys/fs/bpf/drop_large'
    ip -n near -batch - <<END
        link set lo up mtu 1500
        link add near mtu 9000 type veth peer name far mtu 9000 netns far
        link set near up
        link add link near name tagged up type vlan id 7
        address add 10.7.0.1/24 dev tagged
        neighbour add 10.7.0.2 lladdr 02:00:00:00:00:02 dev tagged
        tuntap add tunnel mode tun
        link set tunnel up
END
    nsenter --net=/run/netns/far ip link set far up xdpgeneric pinned /sys/fs/bpf/drop_large
"""
OFFLOADED_TAG = bytes.fromhex("81000007")
LINK_ETHERNET = 1
LARGE = " or ".join(f"port {port}" for port in [*range(1000, 1300, 2), 443])
PAYLOAD_IS_GET = "tcp[((tcp[12] & 0xf0) >> 2):4] = 0x47455420"

# What is traced, and the device on which tcpdump sees the same packets.
SEND = ("-m entry -k veth:veth_xmit", "near")
RECEIVE = ("-m entry -k __netif_rx", "near lo")
XDP = ("-p n:drop_large:drop_large", "near")
LOOPBACK = ("-k ip_output,__dev_queue_xmit,tcp_v4_rcv --filter-pkt 'net 127'", "lo")
TUNNEL = ("""-m entry -k ip_rcv,ipv6_rcv --filter 'dev->name == "tunnel"'""", "tunnel")
CASES = [
    (SEND, "len > 0"),
    (SEND, "udp port 53"),
    (SEND, "tcp dst port 80"),
    (SEND, "src net 192.168.0.0/16 or dst host 10.1.0.1"),
    (SEND, "ip6 host fd00::2 and not icmp6"),
    (SEND, "icmp[icmptype] = icmp-echo or arp"),
    (SEND, "ether multicast"),
    (SEND, "ip[6:2] & 0x3fff != 0"),
    (SEND, "vlan 7 and udp"),
    (SEND, "vlan 100 and vlan 5 and tcp"),
    (SEND, "not vlan"),
    (SEND, "udp[3000:4] > 0x80000000 or ip6[3000] != 0"),
    (SEND, "(((ip[2:2] - ((ip[0] & 0xf) << 2)) * 3 / ip[8]) % 5) ^ 1 > -ip[9] & 1"),
    (SEND, "ip[100] >= 0"),
    (SEND, LARGE),
    (RECEIVE, "vlan and udp dst portrange 50-60"),
    (RECEIVE, "tcp[tcpflags] & (tcp-syn|tcp-rst) != 0"),
    (RECEIVE, "greater 400"),
    (XDP, PAYLOAD_IS_GET),
    (XDP, "less 1000 and udp and ip[ip[2:2] - 1] > 40"),
    (XDP, "ip6 or ether broadcast"),
    (LOOPBACK, "tcp src port 80"),
    (LOOPBACK, PAYLOAD_IS_GET),
    (TUNNEL, "udp port 53"),
    (TUNNEL, "ip and tcp[13] = 2"),
]
OTHER_RUNS = {
    "text": "-k __netif_rx,vfs_rmdir --output-pkt --format text",
    "paged": "-m entry -k veth:veth_xmit --filter 'skb->len - skb->data_len == 14' --filter-pkt 'port 53 or port 80'",
    "listed": "-k ip_output,udp_rcv,vfs_rmdir --output-pkt --filter-pkt 'udp[3008] = 3000 % 251'",
    "beyond": "-m entry -k veth:veth_xmit --filter-pkt 'udp[5000] >= 0'",
    "ethernet": "-m entry -k ip_rcv --output-pkt --filter-pkt 'not ether broadcast'",
}
LIVE_FILTERS = ["udp port 53", "vlan 7 and udp"]


def script():
    runs = {number: f"{target} --output-pkt --filter-pkt {shlex.quote(text)}"
            for number, ((target, _), text) in enumerate(CASES)} | OTHER_RUNS
    captures = {device: f"-i {device}" for device in ("near", "lo", "tunnel")}
    captures |= {f"live{number}": f"-i near '{text}'" for number, text in enumerate(LIVE_FILTERS)}
    lines = [NETWORK, "mkdir /run/packets; defer 'mv /run/packets $SHARED'", "defer 'kill $(jobs -p); wait'",
             "start() { env --default-signal=INT \"${@:2}\" >/run/packets/$1 2>/run/packets/$1.err & }"]
    lines += [f"start {name} lbrtrace --suppress-lbr --buffer-size 256k --format json {arguments}"
              for name, arguments in runs.items()]
    lines += [f"start {name}.pcap ip netns exec near tcpdump -Z root -s 9100 --immediate-mode -U -w - {arguments}"
              for name, arguments in captures.items()]
    return "\n".join(lines) + """
        for log in /run/packets/*.err; do
            until grep -q 'lbrtrace: tracing\\|listening on' $log; do
                [ $(jobs -r | wc -l) = $(ls /run/packets/*.err | wc -l) ] || { tail /run/packets/*.err; exit 1; }
                sleep 1
            done
        done
        near python3 -S tests/guest/packet_traffic.py
        sleep 1
        kill -INT $(jobs -p)
        wait"""


@pytest.fixture(scope="module")
def burst(guest):
    guest.run(script(), timeout=300)
    return guest.shared / "packets"


def run_of(burst, name):
    return Result.from_bytes(0, (burst / str(name)).read_bytes(), (burst / f"{name}.err").read_bytes())


def frames_of(capture):
    at = 24
    while at < len(capture):
        size, = struct.unpack_from("I", capture, at + 8)
        yield capture[at + 16:at + 16 + size]
        at += 16 + size


def without_offloaded_tags(capture):
    """tcpdump puts such a tag back into the frames that it saves, after its filter has run."""
    frames = [frame[:12] + frame[16:] if frame[12:16] == OFFLOADED_TAG else frame for frame in frames_of(capture)]
    return capture[:24] + b"".join(struct.pack("4I", 0, 0, len(frame), len(frame)) + frame for frame in frames)


def network_lengths(capture):
    """These tell the packets of the burst apart."""
    lengths = []
    for frame in frames_of(capture):
        start = 14 if capture[20] == LINK_ETHERNET else 0
        while start and frame[start - 2:start] in (b"\x81\x00", b"\x88\xa8"):
            start += 4
        lengths.append(len(frame) - start)
    return lengths


def kept_by_tcpdump(burst, device, text):
    capture = (burst / f"{device}.pcap").read_bytes()
    kept = subprocess.run(["tcpdump", "-r", "-", "-w", "-", text], capture_output=True, check=True,
                          input=capture if "vlan" in text else without_offloaded_tags(capture))
    return network_lengths(kept.stdout)


def lengths_of(events):
    return sorted(event["packet"]["length"] for event in events)


@pytest.mark.parametrize("number", range(len(CASES)), ids=[text[:40] for _, text in CASES])
def test_filter_keeps_what_tcpdump_keeps(burst, number):
    place, text = CASES[number]
    trace = run_of(burst, number)
    expected = sorted(length for device in place[1].split() for length in kept_by_tcpdump(burst, device, text))
    assert expected
    if place is LOOPBACK:
        for probe in "ip_output", "__dev_queue_xmit", "tcp_v4_rcv":
            assert lengths_of(trace.events_of(probe)) == expected, probe
    else:
        assert lengths_of(trace.events) == expected
    assert trace.summary["filter_errors"] == trace.summary["lost"] == 0


@pytest.mark.parametrize("number, text", enumerate(LIVE_FILTERS))
def test_offloaded_tag_is_seen_as_by_a_live_tcpdump(burst, number, text):
    trace = run_of(burst, CASES.index((SEND, text)))
    assert lengths_of(trace.events) == sorted(network_lengths((burst / f"live{number}.pcap").read_bytes()))
    assert [event for event in trace.events if event["packet"].get("vlan") == 7]


def test_headers_in_page_fragments_are_read(burst):
    assert len(run_of(burst, "paged").events) == 2


def test_bytes_in_later_ip_fragments_are_read(burst):
    trace = run_of(burst, "listed")
    assert lengths_of(trace.events_of("ip_output")) == lengths_of(trace.events_of("udp_rcv")) == [4028]
    assert trace.summary["filter_errors"] == 0
    assert trace.notices("skipping vfs_rmdir: it has no sk_buff")


def test_load_beyond_the_copy_is_counted(burst):
    trace = run_of(burst, "beyond")
    assert (trace.summary["events"], trace.summary["filter_errors"]) == (0, 1)


def test_ethernet_filter_does_not_match_without_that_header(burst):
    interfaces = {event["packet"]["interface"] for event in run_of(burst, "ethernet").events}
    assert "lo" in interfaces and "tunnel" not in interfaces


def test_text_summaries(burst):
    lines = run_of(burst, "text").stdout.splitlines()
    assert {line.removeprefix("  pkt   ") for line in lines} >= {
        "lo 127.0.0.1:80 > 127.0.0.1:4242 TCP [S.] len 60",
        "far 10.1.0.1:4243 > 10.1.0.2:443 TCP [R] len 48",
        "far 10.1.0.1 > 10.1.0.2 ICMP type 8 code 0 len 64",
        "far 10.1.0.1:5002 > 10.1.0.2:53 UDP fragment at 0 len 428",
        "far 10.1.0.1 > 10.1.0.2 UDP fragment at 408 len 328",
        "far [fd00::1]:1 > [fd00::2]:2 TCP [.] fragment at 0 len 92",
        "far [fd00::1]:4246 > [fd00::2]:80 TCP [P.] len 5060",
        "far 10.1.0.1 > 10.1.0.9 ARP len 28",
        "far vlan 5 10.1.0.1:5004 > 10.1.0.2:53 UDP len 78",
        "far vlan 7 10.7.0.1:5008 > 10.7.0.2:53 UDP len 139",
        "far 10.1.0.1:4242 > 10.1.0.2 TCP len 23",
        "far ethertype 0x88b5 len 90",
    }


def test_json_summary(burst):
    event, = run_of(burst, CASES.index((SEND, "vlan 100 and vlan 5 and tcp"))).events
    assert event["packet"] == {
        "interface": "near", "vlan": 100, "inner_vlan": 5, "protocol": "TCP", "source": "10.1.0.1",
        "destination": "10.1.0.2", "source_port": 4245, "destination_port": 80, "tcp_flags": "S", "length": 100}


@pytest.mark.parametrize("arguments, reason", [
    ("-k ip_rcv --filter-pkt 'tcp port'", "syntax error"),
    ("-k ip_rcv --filter-pkt 'ip6 protochain 6'", "needs a loop"),
    ("-k ip_rcv --filter-pkt inbound", "capture socket"),
    ("-k vfs_rmdir --output-pkt", "vfs_rmdir has none"),
])
def test_refusals(guest, arguments, reason):
    assert guest.trace(f"--suppress-lbr --dry-run {arguments}", status=2).notices(reason)
