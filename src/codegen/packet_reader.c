#include "codegen/packet_reader.h"

#include <arpa/inet.h>
#include <net/ethernet.h>
#include <net/if_arp.h>

#define MAC_HEADER_UNSET 0xffff
#define VLAN_TAGS_MAX 4
#define XDP_HAS_FRAGMENTS 1
#define CACHE_LINE 64
#define PAGE_SHIFT 12
#define NETMEM_IS_DEVICE_MEMORY 1
#define PIECES_MAX 24

struct packet_reader reader_begin(struct emitter *emitter, const struct packet_layout *layout,
				  enum packet_struct holder)
{
	struct packet_reader reader = { .out = emitter->out, .layout = layout, .holder = holder };

	reader.variables = emitter_reserve(emitter, 8 * PACKET_VARIABLE_COUNT);
	reader.object = emitter_reserve(emitter, MAX(layout->sizes[holder], layout->sizes[STRUCT_SHARED]));
	reader.word = emitter_reserve(emitter, 8);
	return reader;
}

static void set_constant(const struct packet_reader *reader, enum packet_variable variable, int32_t value)
{
	asm_store_imm(reader->out, 8, REG_CALL, reader_variable(reader, variable), value);
}

static void read_kernel(struct assembler *out, int32_t to, uint32_t size, label_id failed)
{
	asm_address(out, BPF_REG_1, REG_CALL, to);
	asm_constant(out, BPF_REG_2, size);
	asm_call(out, BPF_FUNC_probe_read_kernel);
	asm_jump_if_imm(out, BPF_JNE, BPF_REG_0, 0, failed);
}

/* Copies the struct that r3 points to. */
static void fetch(const struct packet_reader *reader, enum packet_struct which, label_id failed)
{
	read_kernel(reader->out, reader->object, reader->layout->sizes[which], failed);
}

/* Loads a member of the fetched struct. */
static void load(const struct packet_reader *reader, int reg, enum packet_member which)
{
	const struct member *member = &reader->layout->members[which];
	uint32_t size = member->type->size, unit = member->bit_offset / (8 * size) * size;

	asm_load(reader->out, size, reg, REG_CALL, reader->object + (int32_t)unit);
	if (!member->bit_size)
		return;
	asm_alu_imm(reader->out, BPF_RSH, reg, (int32_t)(member->bit_offset - 8 * unit));
	asm_alu_imm(reader->out, BPF_AND, reg, (int32_t)((1ULL << member->bit_size) - 1));
}

/* reg = reg OPERATION member, by way of r0. */
static void apply(const struct packet_reader *reader, uint8_t operation, int reg, enum packet_member member)
{
	load(reader, BPF_REG_0, member);
	asm_alu(reader->out, operation, reg, BPF_REG_0);
}

/* Reads the integer at r3 + `offset` into r0. */
static void peek(const struct packet_reader *reader, int32_t offset, uint32_t size, label_id failed)
{
	asm_address(reader->out, BPF_REG_3, BPF_REG_3, offset);
	read_kernel(reader->out, reader->word, size, failed);
	asm_load(reader->out, size, BPF_REG_0, REG_CALL, reader->word);
}

static void peek_member(const struct packet_reader *reader, enum packet_member member, label_id failed)
{
	peek(reader, reader_offset(reader, member), reader->layout->members[member].type->size, failed);
}

/* Notes the device in r3, and jumps if it is not Ethernet. Sockets clear that pointer, or put other things there. */
static void check_device(const struct packet_reader *reader, label_id not_ethernet)
{
	struct assembler *out = reader->out;
	label_id done = asm_label(out);

	asm_jump_if_imm(out, BPF_JSGE, BPF_REG_3, 0, done);
	asm_alu(out, BPF_MOV, BPF_REG_8, BPF_REG_3);
	peek_member(reader, DEVICE_TYPE, done);
	reader_set(reader, PACKET_DEVICE, BPF_REG_8);
	asm_jump_if_imm(out, BPF_JEQ, BPF_REG_0, ARPHRD_ETHER, done);
	asm_jump_if_imm(out, BPF_JNE, BPF_REG_0, ARPHRD_LOOPBACK, not_ethernet);
	asm_bind(out, done);
}

/* Jumps if what lies between offset r8 and the network header is an Ethernet header, with any VLAN tags. */
static void try_link_header(const struct packet_reader *reader, label_id found)
{
	struct assembler *out = reader->out;
	label_id no = asm_label(out);

	load(reader, BPF_REG_1, SKB_NETWORK_HEADER);
	asm_alu(out, BPF_SUB, BPF_REG_1, BPF_REG_8);
	asm_alu_imm(out, BPF_SUB, BPF_REG_1, ETH_HLEN);
	asm_jump_if_imm(out, BPF_JEQ, BPF_REG_1, 0, found);
	asm_jump_if_imm(out, BPF_JGT, BPF_REG_1, VLAN_TAGS_MAX * VLAN_TAG_SIZE, no);
	load(reader, BPF_REG_3, SKB_HEAD);
	asm_alu(out, BPF_ADD, BPF_REG_3, BPF_REG_8);
	peek(reader, offsetof(struct ethhdr, h_proto), 2, no);
	asm_jump_if_imm(out, BPF_JEQ, BPF_REG_0, htons(ETH_P_8021Q), found);
	asm_jump_if_imm(out, BPF_JEQ, BPF_REG_0, htons(ETH_P_8021AD), found);
	asm_bind(out, no);
}

/* Jumps with the offset of the Ethernet header in r8, if there is one. r9 is the offset of the data. */
static void find_link_header(const struct packet_reader *reader, label_id found)
{
	struct assembler *out = reader->out;
	label_id none = asm_label(out);

	load(reader, BPF_REG_3, SKB_DEVICE);
	check_device(reader, none);
	/* On the way out the header is pushed before mac_header is set. */
	asm_alu(out, BPF_MOV, BPF_REG_8, BPF_REG_9);
	try_link_header(reader, found);
	load(reader, BPF_REG_8, SKB_MAC_HEADER);
	asm_jump_if_imm(out, BPF_JEQ, BPF_REG_8, MAC_HEADER_UNSET, none);
	try_link_header(reader, found);
	/* A driver has just pulled the header, and network_header is not set yet. */
	load(reader, BPF_REG_1, SKB_NETWORK_HEADER);
	asm_jump_if(out, BPF_JGT, BPF_REG_1, BPF_REG_8, none);
	asm_address(out, BPF_REG_1, BPF_REG_8, ETH_HLEN);
	asm_jump_if(out, BPF_JEQ, BPF_REG_1, BPF_REG_9, found);
	asm_bind(out, none);
}

static void note_tag(const struct packet_reader *reader)
{
	struct assembler *out = reader->out;
	label_id none = asm_label(out);

	load(reader, BPF_REG_1, SKB_HAS_TAG);
	asm_jump_if_imm(out, BPF_JEQ, BPF_REG_1, 0, none);
	load(reader, BPF_REG_1, SKB_TAG_CONTROL);
	asm_byte_swap(out, BPF_REG_1, 2);
	asm_alu_imm(out, BPF_LSH, BPF_REG_1, 16);
	apply(reader, BPF_OR, BPF_REG_1, SKB_TAG_PROTOCOL);
	reader_set(reader, PACKET_TAG, BPF_REG_1);
	asm_bind(out, none);
}

/* Makes the linear part of the fetched sk_buff the next piece, from r9 bytes before its data. Its size is in r1. */
static void enter_skb(const struct packet_reader *reader)
{
	load(reader, BPF_REG_1, SKB_HEAD);
	apply(reader, BPF_ADD, BPF_REG_1, SKB_END);
	reader_set(reader, PENDING_SHARED, BPF_REG_1);
	load(reader, BPF_REG_1, SKB_DATA);
	asm_alu(reader->out, BPF_SUB, BPF_REG_1, BPF_REG_9);
	reader_set(reader, PIECE_ADDRESS, BPF_REG_1);
	load(reader, BPF_REG_1, SKB_LENGTH);
	apply(reader, BPF_SUB, BPF_REG_1, SKB_PAGED_LENGTH);
	asm_alu(reader->out, BPF_ADD, BPF_REG_1, BPF_REG_9);
	reader_set(reader, PIECE_SIZE, BPF_REG_1);
}

static void locate_skb(const struct packet_reader *reader, label_id failed)
{
	struct assembler *out = reader->out;
	label_id ethernet = asm_label(out), start_known = asm_label(out);

	load(reader, BPF_REG_9, SKB_DATA);
	apply(reader, BPF_SUB, BPF_REG_9, SKB_HEAD);
	find_link_header(reader, ethernet);
	load(reader, BPF_REG_8, SKB_NETWORK_HEADER);
	asm_jump_if_imm(out, BPF_JNE, BPF_REG_8, 0, start_known);
	/* The header is still to be built, unless a driver has left no room before it. */
	load(reader, BPF_REG_1, SKB_MAC_HEADER);
	asm_jump_if_imm(out, BPF_JNE, BPF_REG_1, 0, failed);
	asm_jump(out, start_known);
	asm_bind(out, ethernet);
	set_constant(reader, PACKET_IS_ETHERNET, true);
	note_tag(reader);
	asm_bind(out, start_known);
	asm_alu(out, BPF_SUB, BPF_REG_9, BPF_REG_8);
	enter_skb(reader);
	asm_jump_if_imm(out, BPF_JSLT, BPF_REG_1, 0, failed);
	apply(reader, BPF_ADD, BPF_REG_1, SKB_PAGED_LENGTH);
	reader_set(reader, PACKET_LENGTH, BPF_REG_1);
}

/* Takes the data in r1, its size in r2 and the end of its buffer in r3. */
static void enter_xdp(const struct packet_reader *reader, enum packet_member flags, label_id failed)
{
	struct assembler *out = reader->out;
	label_id linear = asm_label(out);

	reader_set(reader, PIECE_ADDRESS, BPF_REG_1);
	reader_set(reader, PIECE_SIZE, BPF_REG_2);
	reader_set(reader, PACKET_LENGTH, BPF_REG_2);
	load(reader, BPF_REG_1, flags);
	asm_alu_imm(out, BPF_AND, BPF_REG_1, XDP_HAS_FRAGMENTS);
	asm_jump_if_imm(out, BPF_JEQ, BPF_REG_1, 0, linear);
	asm_alu_imm(out, BPF_SUB, BPF_REG_3, (int32_t)ROUND_UP(reader->layout->sizes[STRUCT_SHARED], CACHE_LINE));
	reader_set(reader, PENDING_SHARED, BPF_REG_3);
	peek_member(reader, SHARED_XDP_LENGTH, failed);
	reader_get(reader, BPF_REG_1, PACKET_LENGTH);
	asm_alu(out, BPF_ADD, BPF_REG_1, BPF_REG_0);
	reader_set(reader, PACKET_LENGTH, BPF_REG_1);
	asm_bind(out, linear);
}

static void locate_xdp_buff(const struct packet_reader *reader, label_id failed)
{
	struct assembler *out = reader->out;
	label_id ethernet = asm_label(out), done = asm_label(out);

	load(reader, BPF_REG_1, BUFF_DATA);
	load(reader, BPF_REG_2, BUFF_DATA_END);
	asm_alu(out, BPF_SUB, BPF_REG_2, BPF_REG_1);
	load(reader, BPF_REG_3, BUFF_START);
	apply(reader, BPF_ADD, BPF_REG_3, BUFF_ROOM);
	enter_xdp(reader, BUFF_FLAGS, failed);
	load(reader, BPF_REG_3, BUFF_QUEUE);
	peek_member(reader, QUEUE_DEVICE, ethernet);
	asm_alu(out, BPF_MOV, BPF_REG_3, BPF_REG_0);
	check_device(reader, done);
	asm_bind(out, ethernet);
	set_constant(reader, PACKET_IS_ETHERNET, true);
	asm_bind(out, done);
}

/* Its dev_rx is stale except on a few paths, so the device stays unknown. */
static void locate_xdp_frame(const struct packet_reader *reader, label_id failed)
{
	load(reader, BPF_REG_1, FRAME_DATA);
	load(reader, BPF_REG_2, FRAME_LENGTH);
	asm_address(reader->out, BPF_REG_3, BPF_REG_1, -(int32_t)reader->layout->sizes[STRUCT_XDP_FRAME]);
	apply(reader, BPF_SUB, BPF_REG_3, FRAME_HEADROOM);
	apply(reader, BPF_ADD, BPF_REG_3, FRAME_ROOM);
	enter_xdp(reader, FRAME_FLAGS, failed);
	set_constant(reader, PACKET_IS_ETHERNET, true);
}

void reader_locate(const struct packet_reader *reader, label_id failed)
{
	for (enum packet_variable variable = 0; variable < PACKET_VARIABLE_COUNT; variable++)
		set_constant(reader, variable, 0);
	fetch(reader, reader->holder, failed);
	if (reader->holder == STRUCT_SKB)
		locate_skb(reader, failed);
	else if (reader->holder == STRUCT_XDP_BUFF)
		locate_xdp_buff(reader, failed);
	else
		locate_xdp_frame(reader, failed);
}

/* Goes on only if more is wanted. */
static void copy_piece(const struct packet_reader *reader, int32_t to, int32_t size, label_id done)
{
	struct assembler *out = reader->out;
	label_id fits = asm_label(out);

	reader_get(reader, BPF_REG_9, PACKET_COPIED);
	asm_jump_if_imm(out, BPF_JGT, BPF_REG_9, size, done);
	asm_constant(out, BPF_REG_1, size);
	asm_alu(out, BPF_SUB, BPF_REG_1, BPF_REG_9);
	reader_get(reader, BPF_REG_2, PIECE_SIZE);
	asm_jump_if(out, BPF_JLE, BPF_REG_2, BPF_REG_1, fits);
	asm_alu(out, BPF_MOV, BPF_REG_2, BPF_REG_1);
	asm_bind(out, fits);
	asm_jump_if_imm(out, BPF_JGT, BPF_REG_2, size, done);
	asm_address(out, BPF_REG_1, REG_CALL, to);
	asm_alu(out, BPF_ADD, BPF_REG_1, BPF_REG_9);
	asm_alu(out, BPF_ADD, BPF_REG_9, BPF_REG_2);
	reader_get(reader, BPF_REG_3, PIECE_ADDRESS);
	asm_call(out, BPF_FUNC_probe_read_kernel);
	asm_jump_if_imm(out, BPF_JNE, BPF_REG_0, 0, done);
	reader_set(reader, PACKET_COPIED, BPF_REG_9);
	asm_jump_if_imm(out, BPF_JGE, BPF_REG_9, size, done);
	reader_get(reader, BPF_REG_1, PACKET_LENGTH);
	asm_jump_if(out, BPF_JGE, BPF_REG_9, BPF_REG_1, done);
}

/* A list within a list takes the place of the rest of the outer one, so the copy ends early but is never wrong. */
static void open_shared(const struct packet_reader *reader, label_id failed)
{
	struct assembler *out = reader->out;
	label_id done = asm_label(out);

	reader_get(reader, BPF_REG_3, PENDING_SHARED);
	asm_jump_if_imm(out, BPF_JEQ, BPF_REG_3, 0, done);
	set_constant(reader, PENDING_SHARED, 0);
	asm_address(out, BPF_REG_1, BPF_REG_3, reader_offset(reader, SHARED_FRAGMENTS));
	reader_set(reader, PENDING_FRAGMENT, BPF_REG_1);
	fetch(reader, STRUCT_SHARED, failed);
	load(reader, BPF_REG_1, SHARED_FRAGMENT_COUNT);
	reader_set(reader, PENDING_FRAGMENT_COUNT, BPF_REG_1);
	if (reader->holder == STRUCT_SKB) {
		load(reader, BPF_REG_1, SHARED_LIST);
		asm_jump_if_imm(out, BPF_JEQ, BPF_REG_1, 0, done);
		reader_set(reader, PENDING_SKB, BPF_REG_1);
	}
	asm_bind(out, done);
}

/* Takes the number of pending fragments in r1. */
static void enter_fragment(const struct packet_reader *reader, label_id failed)
{
	const struct packet_layout *layout = reader->layout;
	struct assembler *out = reader->out;

	if (!layout->first_page || !layout->direct_map)
		asm_jump(out, failed);
	asm_alu_imm(out, BPF_SUB, BPF_REG_1, 1);
	reader_set(reader, PENDING_FRAGMENT_COUNT, BPF_REG_1);
	reader_get(reader, BPF_REG_3, PENDING_FRAGMENT);
	asm_address(out, BPF_REG_1, BPF_REG_3, (int32_t)layout->sizes[STRUCT_FRAGMENT]);
	reader_set(reader, PENDING_FRAGMENT, BPF_REG_1);
	fetch(reader, STRUCT_FRAGMENT, failed);
	load(reader, BPF_REG_1, FRAGMENT_PAGE);
	asm_jump_if_imm(out, BPF_JSET, BPF_REG_1, NETMEM_IS_DEVICE_MEMORY, failed);
	asm_constant(out, BPF_REG_2, layout->first_page);
	asm_alu(out, BPF_SUB, BPF_REG_1, BPF_REG_2);
	asm_alu_imm(out, BPF_DIV, BPF_REG_1, (int32_t)layout->sizes[STRUCT_PAGE]);
	asm_alu_imm(out, BPF_LSH, BPF_REG_1, PAGE_SHIFT);
	asm_constant(out, BPF_REG_2, layout->direct_map);
	asm_alu(out, BPF_ADD, BPF_REG_1, BPF_REG_2);
	apply(reader, BPF_ADD, BPF_REG_1, FRAGMENT_OFFSET);
	reader_set(reader, PIECE_ADDRESS, BPF_REG_1);
	load(reader, BPF_REG_1, FRAGMENT_LENGTH);
	reader_set(reader, PIECE_SIZE, BPF_REG_1);
}

static void enter_listed_skb(const struct packet_reader *reader, label_id failed)
{
	reader_get(reader, BPF_REG_3, PENDING_SKB);
	asm_jump_if_imm(reader->out, BPF_JEQ, BPF_REG_3, 0, failed);
	fetch(reader, STRUCT_SKB, failed);
	load(reader, BPF_REG_1, SKB_NEXT);
	reader_set(reader, PENDING_SKB, BPF_REG_1);
	asm_constant(reader->out, BPF_REG_9, 0);
	enter_skb(reader);
}

void reader_copy(const struct packet_reader *reader, int32_t to, uint32_t size)
{
	struct assembler *out = reader->out;
	label_id again = asm_label(out), no_fragment = asm_label(out), done = asm_label(out);

	asm_constant(out, BPF_REG_8, 0);
	asm_bind(out, again);
	copy_piece(reader, to, (int32_t)size, done);
	asm_alu_imm(out, BPF_ADD, BPF_REG_8, 1);
	asm_jump_if_imm(out, BPF_JGE, BPF_REG_8, PIECES_MAX, done);
	open_shared(reader, done);
	reader_get(reader, BPF_REG_1, PENDING_FRAGMENT_COUNT);
	asm_jump_if_imm(out, BPF_JEQ, BPF_REG_1, 0, no_fragment);
	enter_fragment(reader, done);
	asm_jump(out, again);
	asm_bind(out, no_fragment);
	if (reader->holder == STRUCT_SKB) {
		enter_listed_skb(reader, done);
		asm_jump(out, again);
	}
	asm_bind(out, done);
}
