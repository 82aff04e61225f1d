/* Finds a packet's first header and copies its first bytes, from wherever they lie. Generated code calls it. */
#pragma once

#include <linux/if_ether.h>

#include "abi/packet.h"
#include "bpf/template.h"

#define ARPHRD_ETHER 1
#define ARPHRD_LOOPBACK 772
#define MAC_HEADER_UNSET 0xffff
#define VLAN_TAGS_MAX 4
#define XDP_HAS_FRAGMENTS 1
#define CACHE_LINE 64
#define PAGE_SHIFT 12
#define NETMEM_IS_DEVICE_MEMORY 1
#define PIECES_MAX 24

struct net {
	struct ns_common ns;
} relocatable;

typedef struct {
	struct net *net;
} relocatable possible_net_t;

struct net_device {
	char name[16];
	possible_net_t nd_net;
	__u16 type;
} relocatable;

struct sk_buff {
	struct sk_buff *next;
	struct net_device *dev;
	struct sock *sk;
	__u8 *head, *data;
	__u32 end, len, data_len, vlan_all;
	__u16 mac_header, network_header, vlan_proto, vlan_tci;
	__u8 vlan_present : 1; /* before Linux 6.2, in place of vlan_all */
} relocatable;

struct xdp_rxq_info {
	struct net_device *dev;
} relocatable;

struct xdp_buff {
	__u8 *data, *data_end, *data_hard_start;
	struct xdp_rxq_info *rxq;
	__u32 frame_sz, flags;
} relocatable;

struct xdp_frame {
	__u8 *data;
	__u32 len, frame_sz, flags;
	__u16 headroom;
} relocatable;

struct page {
	unsigned long flags;
} relocatable;

typedef struct {
	unsigned long netmem;
	__u32 len, offset;
	struct page *bv_page; /* these three before Linux 6.9 */
	__u32 bv_len, bv_offset;
} relocatable skb_frag_t;

struct skb_shared_info {
	__u8 nr_frags;
	struct sk_buff *frag_list;
	__u32 xdp_frags_size;
	skb_frag_t frags[1];
} relocatable;

/* One read of a whole struct costs less than one for each member. The copy is in `object`. */
static __always_inline bool fetch(struct packet_view *view, __u64 address, __u64 size)
{
	return size <= sizeof(view->object) && !bpf_probe_read_kernel(view->object, size, (const void *)address);
}

/* Reads an integer into `word`. */
static __always_inline bool peek(struct packet_view *view, const void *address, __u32 size)
{
	view->word = 0;
	return !bpf_probe_read_kernel(&view->word, size, address);
}

/* False only if the device is known not to be Ethernet. Sockets clear that pointer, or put other things there. */
static __always_inline bool note_device(struct packet_view *view, const struct net_device *device)
{
	if ((__s64)device >= 0 || !peek(view, &device->type, sizeof(__u16)))
		return true;
	view->device_name = (__u64)&device->name;
	return view->word == ARPHRD_ETHER || view->word == ARPHRD_LOOPBACK;
}

/* Whether what lies between offset `start` and the network header is an Ethernet header, with any VLAN tags. */
static __always_inline bool is_link_header(struct packet_view *view, const struct sk_buff *skb, __u64 start)
{
	__u64 tag_bytes = skb->network_header - start - ETH_HLEN;

	if (!tag_bytes)
		return true;
	if (tag_bytes > VLAN_TAGS_MAX * VLAN_TAG_SIZE || !peek(view, skb->head + start + 2 * ETH_ALEN, sizeof(__u16)))
		return false;
	return view->word == __builtin_bswap16(ETH_P_8021Q) || view->word == __builtin_bswap16(ETH_P_8021AD);
}

/* Gives the offset of the Ethernet header from the head, if there is one. */
static __always_inline bool find_link_header(struct packet_view *view, const struct sk_buff *skb, __u64 *start)
{
	if (!note_device(view, skb->dev))
		return false;
	/* On the way out the header is pushed before mac_header is set. */
	*start = skb->data - skb->head;
	if (is_link_header(view, skb, *start))
		return true;
	*start = skb->mac_header;
	if (*start == MAC_HEADER_UNSET)
		return false;
	if (is_link_header(view, skb, *start))
		return true;
	/* A driver has just pulled the header, and network_header is not set yet. */
	return skb->network_header <= *start && skb->head + *start + ETH_HLEN == skb->data;
}

/* Makes the linear part the next piece, from `before` bytes before its data. */
static __always_inline void enter_skb(struct packet_view *view, const struct sk_buff *skb, __u64 before)
{
	view->shared = (__u64)skb->head + skb->end;
	view->piece = (__u64)skb->data - before;
	view->piece_size = (__u64)skb->len - skb->data_len + before;
}

static __always_inline bool locate_skb(struct packet_view *view, __u64 address)
{
	const struct sk_buff *skb = (void *)view->object;
	__u64 start;

	if (!fetch(view, address, bpf_core_type_size(struct sk_buff)))
		return false;
	if (find_link_header(view, skb, &start)) {
		view->is_ethernet = true;
		if (bpf_core_field_exists(skb->vlan_all) ? skb->vlan_all : BPF_CORE_READ_BITFIELD(skb, vlan_present))
			view->tag = (__u64)__builtin_bswap16(skb->vlan_tci) << 16 | skb->vlan_proto;
	} else {
		start = skb->network_header;
		/* The header is still to be built, unless a driver has left no room before it. */
		if (!start && skb->mac_header)
			return false;
	}
	enter_skb(view, skb, skb->data - skb->head - start);
	view->length = view->piece_size + skb->data_len;
	return (__s64)view->piece_size >= 0;
}

/* The fragments of an XDP packet are listed at the end of its buffer. */
static __always_inline bool add_xdp_fragments(struct packet_view *view, const __u8 *buffer_end)
{
	__u64 room = (bpf_core_type_size(struct skb_shared_info) + CACHE_LINE - 1) & -CACHE_LINE;
	const struct skb_shared_info *shared = (const void *)(buffer_end - room);

	view->shared = (__u64)shared;
	if (!peek(view, &shared->xdp_frags_size, sizeof(__u32)))
		return false;
	view->length += view->word;
	return true;
}

static __always_inline bool locate_xdp_buff(struct packet_view *view, __u64 address)
{
	const struct xdp_buff *buff = (void *)view->object;

	if (!fetch(view, address, bpf_core_type_size(struct xdp_buff)))
		return false;
	view->piece = (__u64)buff->data;
	view->length = view->piece_size = buff->data_end - buff->data;
	view->is_ethernet = !peek(view, &buff->rxq->dev, sizeof(void *)) || note_device(view, (void *)view->word);
	if (!bpf_core_field_exists(buff->flags) || !(buff->flags & XDP_HAS_FRAGMENTS))
		return true;
	return add_xdp_fragments(view, buff->data_hard_start + buff->frame_sz);
}

/* Its dev_rx is stale except on a few paths, so the device stays unknown. */
static __always_inline bool locate_xdp_frame(struct packet_view *view, __u64 address)
{
	const struct xdp_frame *frame = (void *)view->object;
	__u64 size = bpf_core_type_size(struct xdp_frame);

	if (!fetch(view, address, size))
		return false;
	view->piece = (__u64)frame->data;
	view->length = view->piece_size = BPF_CORE_READ_BITFIELD(frame, len); /* its width varies */
	view->is_ethernet = true;
	if (!bpf_core_field_exists(frame->flags) || !(frame->flags & XDP_HAS_FRAGMENTS))
		return true;
	return add_xdp_fragments(view, frame->data - size - frame->headroom + frame->frame_sz);
}

/* True if more is wanted. */
static __always_inline bool copy_piece(struct packet_view *view, __u64 wanted)
{
	__u64 copied = view->copied, size = view->piece_size;

	if (copied > wanted)
		return false;
	if (size > wanted - copied)
		size = wanted - copied;
	pin(size);
	if (size > wanted || bpf_probe_read_kernel(view->bytes + copied, size, (const void *)view->piece))
		return false;
	view->copied += size;
	return view->copied < wanted && view->copied < view->length;
}

/* A list within a list takes the place of the rest of the outer one, so the copy ends early but is never wrong. */
static __always_inline bool open_shared(struct packet_view *view, enum packet_holder holder)
{
	const struct skb_shared_info *shared = (void *)view->object;
	__u64 header_size = bpf_core_field_offset(shared->frags);

	if (!fetch(view, view->shared, header_size))
		return false;
	view->fragment = view->shared + header_size;
	view->fragment_count = shared->nr_frags;
	view->shared = 0;
	if (holder == HOLDER_SKB && shared->frag_list)
		view->listed_skb = (__u64)shared->frag_list;
	return true;
}

static __always_inline bool enter_fragment(struct packet_view *view)
{
	const skb_frag_t *fragment = (void *)view->object;
	__u64 page, offset, size = bpf_core_type_size(skb_frag_t);

	if (!view->first_page || !view->direct_map || !fetch(view, view->fragment, size))
		return false;
	view->fragment += size;
	view->fragment_count--;
	if (bpf_core_field_exists(fragment->netmem)) {
		page = fragment->netmem;
		offset = fragment->offset;
		view->piece_size = fragment->len;
	} else {
		page = (__u64)fragment->bv_page;
		offset = fragment->bv_offset;
		view->piece_size = fragment->bv_len;
	}
	view->piece =
		view->direct_map + ((page - view->first_page) / bpf_core_type_size(struct page) << PAGE_SHIFT) + offset;
	return !(page & NETMEM_IS_DEVICE_MEMORY);
}

static __always_inline bool next_piece(struct packet_view *view, enum packet_holder holder)
{
	const struct sk_buff *skb = (void *)view->object;

	if (view->shared && !open_shared(view, holder))
		return false;
	if (view->fragment_count)
		return enter_fragment(view);
	if (!view->listed_skb || !fetch(view, view->listed_skb, bpf_core_type_size(struct sk_buff)))
		return false;
	view->listed_skb = (__u64)skb->next;
	enter_skb(view, skb, 0);
	return true;
}

/* Copies up to `wanted` bytes, and stops at what it cannot read. Gives 0 if the packet's start cannot be found. */
TEMPLATE long read_packet(struct packet_view *view, __u64 address, enum packet_holder holder, __u64 wanted)
{
	bool found;

	view->copied = view->is_ethernet = view->device_name = view->tag = 0;
	view->shared = view->fragment_count = view->listed_skb = 0;
	if (holder == HOLDER_SKB)
		found = locate_skb(view, address);
	else if (holder == HOLDER_XDP_BUFF)
		found = locate_xdp_buff(view, address);
	else
		found = locate_xdp_frame(view, address);
	if (!found)
		return 0;
#pragma nounroll
	for (int pieces = 0; pieces < PIECES_MAX; pieces++)
		if (!copy_piece(view, wanted) || !next_piece(view, holder))
			break;
	return 1;
}
