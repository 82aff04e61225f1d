/* Code that finds a packet's first header and copies its first bytes, from wherever they lie, to the workspace. */
#pragma once

#include "codegen/packet_layout.h"
#include "expr/emit.h"

#define VLAN_TAG_SIZE 4

/* The 64-bit variables of that code. */
enum packet_variable {
	PACKET_LENGTH,
	PACKET_COPIED,
	PACKET_IS_ETHERNET,
	PACKET_DEVICE, /* 0 if it has none */
	PACKET_TAG,    /* a VLAN tag that the sk_buff holds beside the frame, as it is on the wire; or 0 */

	/* What is left to copy, in this order */
	PIECE_ADDRESS,
	PIECE_SIZE,
	PENDING_SHARED, /* an skb_shared_info that has not been looked at */
	PENDING_FRAGMENT,
	PENDING_FRAGMENT_COUNT,
	PENDING_SKB,
	PACKET_VARIABLE_COUNT,
};

struct packet_reader {
	struct assembler *out;
	const struct packet_layout *layout;
	enum packet_struct holder;
	/* Offsets from REG_CALL */
	int32_t variables;
	int32_t object; /* a copy of the kernel struct that was fetched last */
	int32_t word;	/* for smaller reads, which leave that in place */
};

struct packet_reader reader_begin(struct emitter *emitter, const struct packet_layout *layout,
				  enum packet_struct holder);
/* Sets the variables for the packet that r3 points to. Uses r0 to r5, r8 and r9, as does the next. */
void reader_locate(const struct packet_reader *reader, label_id failed);
/* Copies up to `size` bytes, and stops at what it cannot read. The verifier wants twice that much room at `to`. */
void reader_copy(const struct packet_reader *reader, int32_t to, uint32_t size);

static inline int32_t reader_variable(const struct packet_reader *reader, enum packet_variable variable)
{
	return reader->variables + 8 * (int32_t)variable;
}

static inline void reader_get(const struct packet_reader *reader, int reg, enum packet_variable variable)
{
	asm_load(reader->out, 8, reg, REG_CALL, reader_variable(reader, variable));
}

static inline void reader_set(const struct packet_reader *reader, enum packet_variable variable, int reg)
{
	asm_store(reader->out, 8, REG_CALL, reader_variable(reader, variable), reg);
}

static inline int32_t reader_offset(const struct packet_reader *reader, enum packet_member member)
{
	return (int32_t)(reader->layout->members[member].bit_offset / 8);
}
