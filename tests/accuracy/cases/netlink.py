from ..case import Case, at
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
]
