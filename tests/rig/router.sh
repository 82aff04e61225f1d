# shellcheck shell=bash
# A router with many faults, for a script of a guest test to source.
#
#   cli 10.1.0.2 eth0 - c0 br0 10.1.0.1 [host: masquerade] s0 10.2.0.1 - eth0 10.2.0.2 srv
#                                                          q0 10.3.0.1 - q1, behind a queue that never moves
#
# In srv, nftables drops port 7001 by a rule and 7004 by a policy. Port 7002 has room, 7003 has none, and 7009 has no
# socket. s0 has an MTU of 1400. The host has no route to 10.77.0.2, the client's second address.

set_sysctl() {
    defer "sysctl -qw $1=$(sysctl -n "$1")"
    sysctl -qw "$1=$2"
}

modprobe -a veth bridge nf_tables nft_masq nft_chain_nat sch_tbf
ip netns add cli
ip netns add srv
defer 'ip netns delete cli; ip netns delete srv'
set_sysctl net.ipv4.ip_forward 1
set_sysctl net.ipv4.conf.all.rp_filter 1
set_sysctl net.ipv6.conf.default.disable_ipv6 1
ip -batch - <<END
    link add br0 address 02:00:00:00:01:01 type bridge
    link add c0 type veth peer name eth0 netns cli
    link add s0 mtu 1400 type veth peer name eth0 address 02:00:00:00:02:02 netns srv
    link add q0 type veth peer name q1
    link set c0 master br0 up
    address add 10.1.0.1/24 dev br0
    address add 10.2.0.1/24 dev s0
    address add 10.3.0.1/24 dev q0
    link set br0 up
    link set s0 up
    link set q0 up
    link set q1 up
    neighbour add 10.2.0.2 lladdr 02:00:00:00:02:02 dev s0
    neighbour add 10.3.0.2 lladdr 02:00:00:00:03:02 dev q0
END
defer 'printf "link delete %s\n" br0 c0 s0 q0 | ip -batch -'
ip -netns cli -batch - <<END
    address add 10.1.0.2/24 dev eth0
    address add 10.77.0.2/32 dev eth0
    link set eth0 up
    route add default via 10.1.0.1
    neighbour add 10.1.0.1 lladdr 02:00:00:00:01:01 dev eth0
END
ip -netns srv -batch - <<END
    address add 10.2.0.2/24 dev eth0
    link set eth0 up
END
tc qdisc add dev q0 root tbf rate 8bit burst 100 limit 100
nft -f - <<END
table ip nat {
    chain post { type nat hook postrouting priority 100; oifname "s0" masquerade; }
}
END
defer nft delete table ip nat
ip netns exec srv nft -f - <<END
table inet fw {
    chain svc { tcp dport 22 accept; tcp dport 9 drop; tcp dport 7001 drop; tcp dport 7 drop; }
    chain in { type filter hook input priority 0; jump svc; }
    chain guard { type filter hook input priority 10; policy drop; th dport != 7004 accept; ip protocol icmp accept; }
}
END
defer "kill $(ip netns exec srv knock -w 0.0.0.0 7001 7002 7003)"

client() { ip netns exec cli "$@"; }
