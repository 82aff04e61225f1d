"""The traffic of test_packets.py. It runs in the guest, in the network namespace that the test makes."""
import fcntl
import os
import socket
import struct

NEAR, FAR = bytes.fromhex("020000000001"), bytes.fromhex("020000000002")
PACKET_VNET_HDR, SOL_PACKET = 15, 263
TUNSETIFF, IFF_TUN_NO_PI = 0x400454ca, 0x1001
SYN, RST, PSH, ACK = 2, 4, 8, 16


def filler(size):
    return bytes(i % 251 for i in range(size))


def tcp(source, destination, flags, data=b"", options=b""):
    return struct.pack("!HHIIBBHI", source, destination, 1, 1, 80 + 4 * len(options), flags, 512, 0) + options + data


def udp(source, destination, size):
    return struct.pack("!HHHH", source, destination, 8 + size, 0) + filler(size)


def ip4(protocol, body, source="10.1.0.1", destination="10.1.0.2", options=b"", fragment=0, ttl=64):
    size = 20 + len(options)
    return (struct.pack("!BBHHHBBH", 64 + size // 4, 0, size + len(body), 1, fragment, ttl, protocol, 0)
            + socket.inet_aton(source) + socket.inet_aton(destination) + options + body)


def ip6(protocol, body):
    addresses = b"".join(socket.inet_pton(socket.AF_INET6, address) for address in ("fd00::1", "fd00::2"))
    return struct.pack("!IHBB", 6 << 28, len(body), protocol, 64) + addresses + body


def frame(body, *tags, kind=None, to=FAR):
    kind = kind or (0x800 if body[0] >> 4 == 4 else 0x86dd)
    return to + NEAR + b"".join(struct.pack("!HH", *tag) for tag in tags) + struct.pack("!H", kind) + body


ARP = struct.pack("!HHBBH", 1, 0x800, 6, 4, 1) + NEAR + bytes([10, 1, 0, 1]) + bytes(6) + bytes([10, 1, 0, 9])
FRAMES = {
    "syn": frame(ip4(6, tcp(4242, 80, SYN))),
    "syn-ack": frame(ip4(6, tcp(80, 4242, SYN | ACK, options=b"\1" * 4), "10.1.0.2", "10.1.0.1")),
    "get": frame(ip4(6, tcp(4242, 80, PSH | ACK, b"GET / HTTP/1.0", b"\1" * 12))),
    "options": frame(ip4(6, tcp(4243, 443, RST), options=b"\1" * 8, ttl=3)),
    "dns": frame(ip4(17, udp(5000, 53, 31), "192.168.7.7")),
    "multicast": frame(ip4(17, udp(5001, 5353, 33), destination="224.0.0.251"), to=bytes.fromhex("01005e0000fb")),
    "echo": frame(ip4(1, b"\x08\0" + filler(42))),
    "first fragment": frame(ip4(17, udp(5002, 53, 400), fragment=0x2000)),
    "later fragment": frame(ip4(17, udp(5002, 53, 300), fragment=51)),
    "tcp6": frame(ip6(6, tcp(4244, 80, SYN, b"six"))),
    "udp6": frame(ip6(17, udp(5003, 53, 17))),
    "echo6": frame(ip6(58, b"\x80\0" + filler(25))),
    "extensions": frame(ip6(0, b"\x3c\1" + bytes(14) + b"\x2c\0" + bytes(6) + b"\6\0\0\1" + bytes(4) + tcp(1, 2, ACK))),
    "arp": frame(ARP, kind=0x806, to=b"\xff" * 6),
    "vlan": frame(ip4(17, udp(5004, 53, 50)), (0x8100, 0x6005)),
    "qinq": frame(ip4(6, tcp(4245, 80, SYN, filler(60))), (0x88a8, 100), (0x8100, 5)),
    "cut": frame(ip4(6, b"\x10\x92\0")),
    "unknown": frame(filler(90), kind=0x88b5),
}
# Sent so that all but the Ethernet header lies in page fragments.
PAGED = [frame(ip4(17, udp(5005, 53, 6000))), frame(ip6(6, tcp(4246, 80, PSH | ACK, filler(5000))))]
TUNNELLED = [ip4(17, udp(5006, 53, 70)), ip4(6, tcp(4247, 80, SYN, filler(61))), ip6(17, udp(5007, 53, 71))]
DATAGRAM = filler(4000)


def send_frames():
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as link:
        link.bind(("near", 0))
        for each in FRAMES.values():
            link.send(each)
        link.setsockopt(SOL_PACKET, PACKET_VNET_HDR, 1)
        for each in PAGED:
            link.send(struct.pack("BBHHHH", 0, 0, 14, 0, 0, 0) + each)


def send_datagrams():
    with socket.socket(type=socket.SOCK_DGRAM) as sender, socket.socket(type=socket.SOCK_DGRAM) as receiver:
        sender.bind(("", 5008))
        sender.sendto(filler(111), ("10.7.0.2", 53))
        receiver.bind(("127.0.0.1", 7000))
        for datagram in DATAGRAM, DATAGRAM[1:]:
            sender.sendto(datagram, ("127.0.0.1", 7000))
            receiver.recv(len(datagram))


def converse():
    with socket.create_server(("127.0.0.1", 80)) as server:
        client = socket.create_connection(("127.0.0.1", 80), source_address=("127.0.0.1", 4242))
        with client, server.accept()[0] as peer:
            for request in b"GET /", b"PUT /a":
                client.send(request)
                peer.recv(100)


def send_tunnelled():
    tunnel = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tunnel, TUNSETIFF, struct.pack("16sH22x", b"tunnel", IFF_TUN_NO_PI))
    for packet in TUNNELLED:
        os.write(tunnel, packet)
    os.close(tunnel)


if __name__ == "__main__":
    send_frames()
    send_datagrams()
    converse()
    send_tunnelled()
