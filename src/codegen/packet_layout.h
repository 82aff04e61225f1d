/* Where the running kernel keeps the parts of a packet. */
#pragma once

#include "host/host.h"
#include "type/type.h"

enum packet_struct {
	STRUCT_SKB,
	STRUCT_XDP_BUFF,
	STRUCT_XDP_FRAME,
	STRUCT_XDP_QUEUE,
	STRUCT_DEVICE,
	STRUCT_SHARED,
	STRUCT_FRAGMENT,
	STRUCT_PAGE,
	PACKET_STRUCT_COUNT,
};

enum packet_member {
	SKB_NEXT,
	SKB_DEVICE,
	SKB_HEAD,
	SKB_DATA,
	SKB_END,
	SKB_LENGTH,
	SKB_PAGED_LENGTH,
	SKB_MAC_HEADER,
	SKB_NETWORK_HEADER,
	SKB_HAS_TAG,
	SKB_TAG_PROTOCOL,
	SKB_TAG_CONTROL,
	BUFF_DATA,
	BUFF_DATA_END,
	BUFF_START,
	BUFF_QUEUE,
	BUFF_ROOM,
	BUFF_FLAGS,
	FRAME_DATA,
	FRAME_LENGTH,
	FRAME_HEADROOM,
	FRAME_ROOM,
	FRAME_FLAGS,
	QUEUE_DEVICE,
	DEVICE_NAME,
	DEVICE_TYPE,
	SHARED_FRAGMENT_COUNT,
	SHARED_FRAGMENTS,
	SHARED_LIST,
	SHARED_XDP_LENGTH,
	FRAGMENT_PAGE,
	FRAGMENT_OFFSET,
	FRAGMENT_LENGTH,
	PACKET_MEMBER_COUNT,
};

struct packet_layout {
	uint32_t sizes[PACKET_STRUCT_COUNT];
	struct member members[PACKET_MEMBER_COUNT];
	/* The addresses of the first struct page and of the memory that it describes; 0 if they are unknown. */
	uint64_t first_page, direct_map;
};

must_check struct error *packet_layout_find(struct host *host, struct packet_layout *layout);
/* Whether `type` points to a packet, and to which struct. */
bool type_points_to_packet(const struct type *type, enum packet_struct *holder);
