/* XDP: a firewall with far more conditions than there are breakpoints. The comment on each drop names it for tests. */
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/tcp.h>
#include <linux/udp.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#define FRAGMENT_BITS 0x3fff
#define ICMP_REDIRECT 5
#define ICMP_ECHO 8
#define OFFICE 0x0a0100 /* 10.1.0.0/24 */

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 64);
	__type(key, __u32);
	__type(value, __u8);
} blocked SEC(".maps");

static __always_inline int check_tcp(const struct tcphdr *tcp, const void *end, __u32 source)
{
	__u16 port;

	if ((const void *)(tcp + 1) > end)
		return XDP_DROP; /* short-tcp */
	port = bpf_ntohs(tcp->dest);
	if (tcp->doff < 5)
		return XDP_DROP; /* tcp-offset */
	if (tcp->syn && tcp->fin)
		return XDP_DROP; /* syn-fin */
	if (!tcp->source)
		return XDP_DROP; /* port-zero */
	if (tcp->ack)
		return XDP_PASS;
	if (port == 80 || port == 443)
		return XDP_PASS;
	if (port == 22 && source >> 8 != OFFICE)
		return XDP_DROP; /* ssh */
	if (tcp->syn && !tcp->window)
		return XDP_DROP; /* no-window */
	if (port >= 6000 && port <= 6063)
		return XDP_DROP; /* x11 */
	if (tcp->urg_ptr > 0 && !tcp->urg)
		return XDP_DROP; /* urgent */
	return XDP_PASS;
}

static __always_inline int check_udp(const struct udphdr *udp, const void *end)
{
	if ((const void *)(udp + 1) > end)
		return XDP_DROP; /* short-udp */
	if (bpf_ntohs(udp->len) < sizeof(*udp))
		return XDP_DROP; /* udp-length */
	if (udp->dest == bpf_htons(67))
		return XDP_PASS;
	if (udp->source == bpf_htons(53) && bpf_ntohs(udp->len) > 512)
		return XDP_DROP; /* large-dns */
	if (udp->dest == bpf_htons(161) && !udp->check)
		return XDP_DROP; /* snmp */
	if (udp->source == udp->dest && udp->dest != bpf_htons(123))
		return XDP_DROP; /* udp-loop */
	return XDP_PASS;
}

static __always_inline int check_icmp(const __u8 *icmp, const void *end, __u16 length)
{
	if ((const void *)(icmp + 8) > end)
		return XDP_DROP; /* short-icmp */
	if (icmp[0] == ICMP_REDIRECT)
		return XDP_DROP; /* redirect */
	if (icmp[0] == ICMP_ECHO && length > 1000)
		return XDP_DROP; /* large-ping */
	return XDP_PASS;
}

static __always_inline int check_ipv4(const struct iphdr *ip, const void *end)
{
	__u32 source;

	if ((const void *)(ip + 1) > end)
		return XDP_DROP; /* short-ip */
	source = bpf_ntohl(ip->saddr);
	if (ip->ihl != 5)
		return XDP_DROP; /* options */
	if (ip->ttl < 2)
		return XDP_DROP; /* ttl */
	if (ip->frag_off & bpf_htons(FRAGMENT_BITS))
		return XDP_DROP; /* fragment */
	if (ip->saddr == ip->daddr)
		return XDP_DROP; /* land */
	if (bpf_map_lookup_elem(&blocked, &source))
		return XDP_DROP; /* blocked */
	if (source >> 28 == 0xe)
		return XDP_DROP; /* multicast-source */
	if (ip->protocol == IPPROTO_TCP)
		return check_tcp((const void *)(ip + 1), end, source);
	if (ip->protocol == IPPROTO_UDP)
		return check_udp((const void *)(ip + 1), end);
	if (ip->protocol == IPPROTO_ICMP)
		return check_icmp((const void *)(ip + 1), end, bpf_ntohs(ip->tot_len));
	return XDP_PASS;
}

static __always_inline int check_ipv6(const struct ipv6hdr *ip, const void *end)
{
	if ((const void *)(ip + 1) > end)
		return XDP_DROP; /* short-ipv6 */
	if (ip->nexthdr == IPPROTO_ROUTING)
		return XDP_DROP; /* routing-header */
	if (ip->nexthdr == IPPROTO_ICMPV6 && ip->hop_limit < 255)
		return XDP_DROP; /* routed-icmpv6 */
	return XDP_PASS;
}

SEC("xdp")
int firewall(struct xdp_md *context)
{
	const void *end = (void *)(long)context->data_end;
	const struct ethhdr *ethernet = (void *)(long)context->data;

	if ((const void *)(ethernet + 1) > end)
		return XDP_ABORTED;
	if (ethernet->h_source[0] & 1)
		return XDP_DROP; /* group-source */
	if (ethernet->h_proto == bpf_htons(ETH_P_IP))
		return check_ipv4((const void *)(ethernet + 1), end);
	if (ethernet->h_proto == bpf_htons(ETH_P_IPV6))
		return check_ipv6((const void *)(ethernet + 1), end);
	return XDP_PASS;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
