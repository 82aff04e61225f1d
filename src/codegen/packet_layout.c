#include "codegen/packet_layout.h"

#include "host/kernel/memory.h"
#include "host/kernel/symbols.h"
#include "host/kernel/types.h"

static const char *const struct_names[PACKET_STRUCT_COUNT] = {
	[STRUCT_SKB] = "struct sk_buff",	 [STRUCT_XDP_BUFF] = "struct xdp_buff",
	[STRUCT_XDP_FRAME] = "struct xdp_frame", [STRUCT_XDP_QUEUE] = "struct xdp_rxq_info",
	[STRUCT_DEVICE] = "struct net_device",	 [STRUCT_SHARED] = "struct skb_shared_info",
	[STRUCT_FRAGMENT] = "skb_frag_t",	 [STRUCT_PAGE] = "struct page",
};

static const struct {
	enum packet_struct owner;
	const char *name, *older_name;
} member_names[PACKET_MEMBER_COUNT] = {
	[SKB_NEXT] = { STRUCT_SKB, "next", NULL },
	[SKB_DEVICE] = { STRUCT_SKB, "dev", NULL },
	[SKB_HEAD] = { STRUCT_SKB, "head", NULL },
	[SKB_DATA] = { STRUCT_SKB, "data", NULL },
	[SKB_END] = { STRUCT_SKB, "end", NULL },
	[SKB_LENGTH] = { STRUCT_SKB, "len", NULL },
	[SKB_PAGED_LENGTH] = { STRUCT_SKB, "data_len", NULL },
	[SKB_MAC_HEADER] = { STRUCT_SKB, "mac_header", NULL },
	[SKB_NETWORK_HEADER] = { STRUCT_SKB, "network_header", NULL },
	[SKB_HAS_TAG] = { STRUCT_SKB, "vlan_all", "vlan_present" },
	[SKB_TAG_PROTOCOL] = { STRUCT_SKB, "vlan_proto", NULL },
	[SKB_TAG_CONTROL] = { STRUCT_SKB, "vlan_tci", NULL },
	[BUFF_DATA] = { STRUCT_XDP_BUFF, "data", NULL },
	[BUFF_DATA_END] = { STRUCT_XDP_BUFF, "data_end", NULL },
	[BUFF_START] = { STRUCT_XDP_BUFF, "data_hard_start", NULL },
	[BUFF_QUEUE] = { STRUCT_XDP_BUFF, "rxq", NULL },
	[BUFF_ROOM] = { STRUCT_XDP_BUFF, "frame_sz", NULL },
	[BUFF_FLAGS] = { STRUCT_XDP_BUFF, "flags", NULL },
	[FRAME_DATA] = { STRUCT_XDP_FRAME, "data", NULL },
	[FRAME_LENGTH] = { STRUCT_XDP_FRAME, "len", NULL },
	[FRAME_HEADROOM] = { STRUCT_XDP_FRAME, "headroom", NULL },
	[FRAME_ROOM] = { STRUCT_XDP_FRAME, "frame_sz", NULL },
	[FRAME_FLAGS] = { STRUCT_XDP_FRAME, "flags", NULL },
	[QUEUE_DEVICE] = { STRUCT_XDP_QUEUE, "dev", NULL },
	[DEVICE_NAME] = { STRUCT_DEVICE, "name", NULL },
	[DEVICE_TYPE] = { STRUCT_DEVICE, "type", NULL },
	[SHARED_FRAGMENT_COUNT] = { STRUCT_SHARED, "nr_frags", NULL },
	[SHARED_FRAGMENTS] = { STRUCT_SHARED, "frags", NULL },
	[SHARED_LIST] = { STRUCT_SHARED, "frag_list", NULL },
	[SHARED_XDP_LENGTH] = { STRUCT_SHARED, "xdp_frags_size", NULL },
	[FRAGMENT_PAGE] = { STRUCT_FRAGMENT, "netmem", "bv_page" },
	[FRAGMENT_OFFSET] = { STRUCT_FRAGMENT, "offset", "bv_offset" },
	[FRAGMENT_LENGTH] = { STRUCT_FRAGMENT, "len", "bv_len" },
};

bool type_points_to_packet(const struct type *type, enum packet_struct *holder)
{
	if (type->kind != TYPE_POINTER || !type->target->tag)
		return false;
	for (*holder = STRUCT_SKB; *holder <= STRUCT_XDP_FRAME; (*holder)++)
		if (text_equal(type->target->tag, struct_names[*holder] + strlen("struct ")))
			return true;
	return false;
}

/* 0 if it cannot be read. */
static uint64_t kernel_variable(struct host *host, const char *name)
{
	uint64_t address = kernel_symbol_address(host, NULL, name), value = 0;

	if (address)
		error_free(kernel_read(host, address, &value, sizeof(value)));
	return value;
}

struct error *packet_layout_find(struct host *host, struct packet_layout *layout)
{
	const struct type *structs[PACKET_STRUCT_COUNT];
	struct type_library *library;
	struct error *error = kernel_types(host, NULL, &library);

	if (error)
		return error;
	for (size_t i = 0; i < PACKET_STRUCT_COUNT; i++) {
		structs[i] = type_library_find(library, struct_names[i]);
		if (!structs[i] || !structs[i]->size)
			return error_new("cannot read packets: this kernel has no %s", struct_names[i]);
		layout->sizes[i] = structs[i]->size;
	}
	for (size_t i = 0; i < PACKET_MEMBER_COUNT; i++) {
		const struct type *owner = structs[member_names[i].owner];
		const char *name = member_names[i].name, *older_name = member_names[i].older_name;

		if (!type_find_member(owner, name, &layout->members[i]) &&
		    !(older_name && type_find_member(owner, older_name, &layout->members[i])))
			return error_new("cannot read packets: this kernel's %s has no %s", owner->name, name);
	}
	error = kernel_addresses_require(host);
	if (error)
		log_error(host->log, error, "only the linear part of a packet can be read");
	layout->first_page = kernel_variable(host, "vmemmap_base");
	layout->direct_map = kernel_variable(host, "page_offset_base");
	return NULL;
}
