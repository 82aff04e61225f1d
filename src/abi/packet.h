/* What generated code and the packet reader in bpf/packet.h agree on. */
#pragma once

#include <linux/types.h>

#define VLAN_TAG_SIZE 4

/* The kernel struct that a hook is given. */
enum packet_holder {
	HOLDER_SKB,
	HOLDER_XDP_BUFF,
	HOLDER_XDP_FRAME,
	HOLDER_COUNT,
};

/* Lies in the workspace of a call, where the verifier does not follow each value down every path. */
struct packet_view {
	__u64 first_page, direct_map; /* the caller sets vmemmap_base and page_offset_base here, or 0 if unknown */

	__u64 length, copied;
	__u64 is_ethernet;
	__u64 device_name; /* its address; 0 if the packet has no device */
	__u64 tag;	   /* a VLAN tag that the sk_buff holds beside the frame, as it is on the wire; or 0 */

	/* What is left to copy, in this order */
	__u64 piece, piece_size;
	__u64 shared; /* an skb_shared_info that has not been looked at */
	__u64 fragment, fragment_count;
	__u64 listed_skb;

	__u64 word;	  /* for small reads, which leave `object` in place */
	__u8 object[384]; /* a copy of the kernel struct that was fetched last */
	__u8 room_for_tag[VLAN_TAG_SIZE];
	__u8 bytes[]; /* the verifier wants twice as much room as is copied */
};
