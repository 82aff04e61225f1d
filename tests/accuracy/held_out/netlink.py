from ..case import Case, at

CASES = [
    Case("route-exists", "EEXIST", "ip route add default via 10.0.0.3",
         at("net/ipv4/fib_trie.c", "fib_table_insert", "if (cfg->fc_nlflags & NLM_F_EXCL)"),
         setup="veth; ip route add default via 10.0.0.2"),
    # v1 has no address, so the loop's own test is the only one that runs.
    Case("address-on-other-link", "EADDRNOTAVAIL", "ip address del 10.0.0.1/24 dev v1",
         at("net/ipv4/devinet.c", "inet_rtm_deladdr", "for (ifap = &in_dev->ifa_list; ...; ifap = &ifa->ifa_next)"),
         setup="veth"),
    Case("multicast-mac", "EADDRNOTAVAIL", "ip link set v0 address 11:22:33:44:55:66",
         at("net/ethernet/eth.c", "eth_prepare_mac_addr_change", "if (!is_valid_ether_addr("),
         at("include/linux/etherdevice.h", "is_valid_ether_addr", "return !is_multicast_ether_addr(addr)"),
         setup="veth"),
    Case("route-over-down-link", "ENETDOWN", "ip route add 10.9.0.0/24 dev v0",
         at("net/ipv4/fib_semantics.c", "fib_check_nh_nongw", "if (!(in_dev->dev->flags & IFF_UP))"),
         setup="veth; ip link set v0 down"),
]
