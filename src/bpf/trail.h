/* Keeps track of packets by the address of their sk_buff. Generated code calls it. See abi/trail.h. */
#pragma once

#include "abi/trail.h"
#include "bpf/packet.h"

/* Of two hooks on one function, either may run first. */
#define MEETING_SLACK_NS 2000000

struct sock {
	struct sock_common {
		possible_net_t skc_net;
	} relocatable __sk_common;
} relocatable;

static __always_inline __u32 namespace_of(__u64 address, enum packet_holder holder)
{
	const struct sk_buff *skb = (void *)address;
	const struct net_device *device = NULL;

	if (holder == HOLDER_XDP_BUFF)
		device = BPF_CORE_READ((const struct xdp_buff *)address, rxq, dev);
	else if (holder == HOLDER_SKB)
		device = BPF_CORE_READ(skb, dev);
	/* Sockets clear that pointer, or put other things there. */
	if ((__s64)device < 0)
		return BPF_CORE_READ(device, nd_net.net, ns.inum);
	return holder == HOLDER_SKB ? BPF_CORE_READ(skb, sk, __sk_common.skc_net.net, ns.inum) : 0;
}

static __always_inline struct packet_meeting *last_meeting(void)
{
	return bpf_map_lookup_elem(MAP(MAP_MEETINGS), &(__u64){ bpf_get_current_task() });
}

static __always_inline void note_meeting(__u64 skb)
{
	struct packet_meeting meeting = { skb, bpf_ktime_get_ns() }, *last = last_meeting();

	if (last)
		*last = meeting;
	else
		bpf_map_update_elem(MAP(MAP_MEETINGS), &(__u64){ bpf_get_current_task() }, &meeting, BPF_ANY);
}

/* An XDP program that runs on an sk_buff is given its bytes. Else 0. */
static __always_inline __u64 skb_around(const struct xdp_buff *buff)
{
	const struct packet_meeting *last = last_meeting();
	const struct sk_buff *skb = last ? (void *)last->skb : NULL;

	return skb && BPF_CORE_READ(skb, head) == BPF_CORE_READ(buff, data_hard_start) ? (__u64)skb : 0;
}

static __always_inline bool trail_find(struct captured_trail *trail, __u64 address, enum packet_holder holder)
{
	__u64 skb = holder == HOLDER_SKB ? address : 0;
	const struct tracked_packet *tracked;

	if (holder == HOLDER_XDP_BUFF)
		skb = skb_around((void *)address);
	tracked = bpf_map_lookup_elem(MAP(MAP_PACKETS), &skb);
	if (!tracked)
		return false;
	*trail = (struct captured_trail){ .id = tracked->id, .copy = tracked->copy };
	trail->netns = namespace_of(address, holder);
	note_meeting(skb);
	return true;
}

static __always_inline void trail_keep(__u64 skb, struct tracked_packet tracked)
{
	if (bpf_map_update_elem(MAP(MAP_PACKETS), &skb, &tracked, BPF_ANY))
		COUNT(untracked, 1);
	note_meeting(skb);
}

static __always_inline void trail_forget(__u64 skb)
{
	/* A look-up takes no lock. */
	if (bpf_map_lookup_elem(MAP(MAP_PACKETS), &skb))
		bpf_map_delete_elem(MAP(MAP_PACKETS), &skb);
}

TEMPLATE long track_packet(struct captured_trail *trail, __u64 address, enum packet_holder holder,
			   enum trail_action action)
{
	const struct packet_meeting *last;

	switch (action) {
	case TRAIL_FIND:
		return trail_find(trail, address, holder);
	case TRAIL_PLACE:
		*trail = (struct captured_trail){ .netns = namespace_of(address, holder) };
		return 1;
	case TRAIL_BEGIN:
		trail->id = __sync_fetch_and_add(&STATE->packets_begun, 1) + 1;
		/* Nothing tells when the buffer of an XDP program is used again. */
		if (holder == HOLDER_SKB)
			trail_keep(address, (struct tracked_packet){ .id = trail->id });
		return 1;
	case TRAIL_COPY:
		trail->new_copy = (__u32)__sync_fetch_and_add(&STATE->packets_copied, 1) % 0xffffffffU + 1;
		trail_keep(address, (struct tracked_packet){ .id = trail->id, .copy = trail->new_copy });
		return 1;
	case TRAIL_FORGET:
		trail_forget(address);
		return 1;
	default:
		last = last_meeting();
		return last && last->time_ns + MEETING_SLACK_NS >= address;
	}
}
