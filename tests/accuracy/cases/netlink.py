from ..case import NOBODY, Case, at
from .sockets import NO_ROUTE

RTNETLINK = "net/core/rtnetlink.c"
NF_TABLES = "net/netfilter/nf_tables_api.c"

CASES = [
    Case("link-exists", "EEXIST", "ip link add v0 type veth peer name v9",
         at(RTNETLINK, "__rtnl_newlink", "if (nlh->nlmsg_flags & NLM_F_EXCL)", then="return -EEXIST; if"),
         at(RTNETLINK, "rtnl_changelink", "nlh->nlmsg_flags & NLM_F_EXCL"),
         setup="veth"),
    Case("gateway-off-link", "ENETUNREACH", "ip route add 10.9.0.0/24 via 10.5.5.5", NO_ROUTE,
         at("net/ipv4/fib_semantics.c", "fib_check_nh_v4_gw", "if (err) {", then="NL_SET_ERR_MSG"),
         setup="veth"),
    # The command itself loads the module.
    Case("peak-below-rate", "EINVAL",
         "tc qdisc add dev v0 root tbf rate 1mbit burst 10k limit 10k mtu 2000 peakrate 1kbit",
         at("net/sched/sch_tbf.c", "tbf_change", "peak.rate_bytes_ps <= rate.rate_bytes_ps"),
         setup="veth; modprobe -r sch_tbf", symbols=["tbf_change"]),
    Case("masquerade-in-filter", "EOPNOTSUPP", "nft add rule ip t c masquerade",
         at(NF_TABLES, "nft_chain_validate_dependency", "basechain->type->type != type"),
         setup="nft_table 'chain c { type filter hook input priority 0; };'",
         symbols=["nft_chain_validate_dependency"]),
    Case("not-admin", "EPERM", f"{NOBODY} ip link set lo mtu 1500",
         at(RTNETLINK, "rtnetlink_rcv_msg", "!netlink_net_capable(skb, CAP_NET_ADMIN)")),
    Case("mtu-too-large", "EINVAL", "ip link set v0 mtu 70000",
         at("net/core/dev.c", "dev_validate_mtu", "new_mtu > dev->max_mtu"),
         setup="veth"),
    Case("host-bits-in-prefix", "EINVAL", "ip route add 10.9.0.1/24 dev lo",
         at("net/ipv4/fib_frontend.c", "rtm_to_fib_config", "ntohl(cfg->fc_dst) << cfg->fc_dst_len")),
    Case("ipv6-disabled", "EACCES", "ip address add fd00::1/64 dev v0",
         at("net/ipv6/addrconf.c", "addrconf_add_dev", "if (idev->cnf.disable_ipv6)"),
         setup="veth; set_sysctl net/ipv6/conf/v0/disable_ipv6 1"),
    Case("delete-default-qdisc", "ENOENT", "tc qdisc del dev lo root",
         at("net/sched/sch_api.c", "tc_get_qdisc", "if (q->handle == 0)"),
         at("net/sched/sch_api.c", "__tc_get_qdisc", "if (q->handle == 0)")),
    Case("chain-in-use", "EBUSY", "nft delete chain ip t target",
         at(NF_TABLES, "nf_tables_delchain", "if (use > 0)"),
         setup="nft_table 'chain target { }; chain c { jump target; };'", symbols=["nf_tables_delchain"]),
]
