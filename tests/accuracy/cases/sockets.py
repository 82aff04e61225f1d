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
]
