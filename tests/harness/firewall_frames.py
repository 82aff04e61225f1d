"""A frame for each drop of tests/triggers/firewall.bpf.c, by the name in its comment, and some that it passes."""
import socket
import struct

ICMP, TCP, UDP, ROUTING, ICMPV6 = 1, 6, 17, 43, 58
FIN, SYN, ACK = 1, 2, 16
BLOCKED = "10.9.9.9"


def ethernet(kind, payload, source=2):
    return struct.pack("!6s6sH", b"\2" * 6, bytes([source]) * 6, kind) + payload


def ipv4(protocol, payload, source="10.2.0.2", words=5, ttl=64, fragment=0):
    return ethernet(0x800, struct.pack("!BBHHHBBH4s4s", 0x40 | words, 0, 20 + len(payload), 1, fragment, ttl, protocol,
                                       0, socket.inet_aton(source), socket.inet_aton("10.0.0.1")) + payload)


def ipv6(protocol, hops=64):
    return ethernet(0x86dd, struct.pack("!IHBB32x", 6 << 28, 8, protocol, hops) + bytes(8))


def tcp(port=8080, flags=SYN, source=40000, words=5, window=1000, urgent=0):
    return ipv4(TCP, struct.pack("!HHIIBBHHH", source, port, 1, 0, words << 4, flags, window, 0, urgent))


def udp(port=5000, source=40000, length=8, checksum=1):
    return ipv4(UDP, struct.pack("!HHHH", source, port, length, checksum))


def icmp(kind=8, size=8, **header):
    return ipv4(ICMP, bytes([kind]).ljust(size, b"\0"), **header)


DROPPED = {
    "group-source": ethernet(0x800, bytes(40), source=1),
    "short-ip": ethernet(0x800, bytes(10)),
    "options": icmp(words=6),
    "ttl": icmp(ttl=1),
    "fragment": icmp(fragment=0x2000),
    "land": icmp(source="10.0.0.1"),
    "blocked": icmp(source=BLOCKED),
    "multicast-source": icmp(source="224.0.0.5"),
    "short-tcp": ipv4(TCP, bytes(10)),
    "tcp-offset": tcp(words=4),
    "syn-fin": tcp(flags=SYN | FIN),
    "port-zero": tcp(source=0),
    "ssh": tcp(22),
    "no-window": tcp(window=0),
    "x11": tcp(6010),
    "urgent": tcp(urgent=3),
    "short-udp": ipv4(UDP, bytes(4)),
    "udp-length": udp(length=4),
    "large-dns": udp(source=53, length=600),
    "snmp": udp(161, checksum=0),
    "udp-loop": udp(7, source=7),
    "short-icmp": icmp(size=4),
    "redirect": icmp(5),
    "large-ping": icmp(size=1200),
    "short-ipv6": ethernet(0x86dd, bytes(20)),
    "routing-header": ipv6(ROUTING),
    "routed-icmpv6": ipv6(ICMPV6),
}
PASSED = {"web": tcp(443), "reply": tcp(flags=ACK), "datagram": udp(), "ping": icmp(), "neighbour": ipv6(ICMPV6, 255),
          "arp": ethernet(0x806, bytes(28))}
