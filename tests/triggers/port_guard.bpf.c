/* tc: drops UDP to two ports. */
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/pkt_cls.h>
#include <linux/udp.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

SEC("tc")
int port_guard(struct __sk_buff *skb)
{
	const struct iphdr *ip = (void *)(long)skb->data + ETH_HLEN;
	const struct udphdr *udp = (const void *)(ip + 1);

	if ((const void *)(udp + 1) > (void *)(long)skb->data_end || ip->protocol != IPPROTO_UDP)
		return TC_ACT_OK;
	if (udp->source == bpf_htons(19))
		return TC_ACT_SHOT;
	if (udp->dest == bpf_htons(7012))
		return TC_ACT_SHOT;
	return skb->mark ? TC_ACT_UNSPEC : TC_ACT_OK;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
