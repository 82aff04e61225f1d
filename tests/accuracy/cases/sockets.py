from ..case import Case, at

# Of the two definitions, the one for CONFIG_IP_MULTIPLE_TABLES.
NO_ROUTE = at("include/net/ip_fib.h", r"fib_lookup(?=\(struct net \*net, struct)", "if (err == -EAGAIN)")

CASES = [
    # Both sockets have SO_REUSEADDR, so the reason is that the other one listens.
    Case("port-has-listener", "EADDRINUSE", "fails port-has-listener",
         at("net/ipv4/inet_connection_sock.c", "inet_bind_conflict", "if (sk->sk_reuse && ... != TCP_LISTEN)")),
    Case("no-route", "ENETUNREACH", "bash -c ': </dev/tcp/10.99.0.1/80'", NO_ROUTE,
         at("net/ipv4/route.c", "ip_route_output_key_hash_rcu", "err = fib_lookup(net, fl4, res, 0); if (err)")),
    Case("keepalive-too-long", "EINVAL", "fails keepalive-too-long",
         at("net/ipv4/tcp.c", "tcp_sock_set_keepidle_locked", "val > MAX_TCP_KEEPIDLE")),
    Case("privileged-port", "EACCES", "setpriv --bounding-set -net_bind_service fails privileged-port",
         at("net/ipv4/af_inet.c", "__inet_bind", "if (!(flags & BIND_NO_CAP_NET_BIND_SERVICE) ... _BIND_SERVICE))")),
    Case("broadcast", "EACCES", "bash -c ': >/dev/udp/127.255.255.255/9'",
         at("net/ipv4/datagram.c", "__ip4_datagram_connect", "RTCF_BROADCAST) && !sock_flag(sk, SOCK_BROADCAST)")),
    Case("bad-address-pointer", "EFAULT", "fails bad-address-pointer",
         at("net/socket.c", "move_addr_to_kernel", "if (copy_from_user(")),
    Case("stale-socket-file", "ECONNREFUSED", "fails stale-socket-file",
         at("net/unix/af_unix.c", "unix_find_bsd", "if (!sk)")),
]
