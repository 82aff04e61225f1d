from ..case import Case, at

TCP_INPUT = "net/ipv4/tcp_input.c"

CASES = [
    # The reset that answers the SYN makes the errno, and connect() only collects it.
    Case("nobody-listens", "ECONNREFUSED", "bash -c ': </dev/tcp/127.0.0.1/8080'",
         at(TCP_INPUT, "tcp_reset", "switch (sk->sk_state) { case TCP_SYN_SENT:"),
         at(TCP_INPUT, "tcp_rcv_synsent_state_process", "if (th->rst) {", then="tcp_reset(")),
    Case("bind-foreign-address", "EADDRNOTAVAIL", "busybox httpd -f -p 10.99.0.1:8080",
         at("net/ipv4/af_inet.c", "__inet_bind", "if (!inet_addr_valid_or_nonlocal(...chk_addr_ret))"),
         at("include/net/inet_sock.h", "inet_addr_valid_or_nonlocal", "return ... RTN_BROADCAST")),
    Case("datagram-too-large", "EMSGSIZE",
         "bash -c 'dd if=/dev/zero bs=100K count=1 status=none >/dev/udp/127.0.0.1/9'",
         at("net/ipv4/udp.c", "udp_sendmsg", "if (len > 0xFFFF)")),
    Case("capture-without-net-raw", "EPERM", "setpriv --bounding-set -net_raw tcpdump -i lo -c 1",
         at("net/packet/af_packet.c", "packet_create", "if (!ns_capable(net->user_ns, CAP_NET_RAW))")),
]
