/* The layout of an x86-64 instruction, which gives its size without knowing what it does. */
#pragma once

#include "base/memory.h"

/* What selects the table of opcodes. */
enum x86_map {
	MAP_PLAIN,
	MAP_0F,
	MAP_0F38,
	MAP_0F3A,
	MAP_VEX,
	MAP_EVEX,
};

struct x86_encoding {
	enum x86_map map;
	uint8_t size, opcode;
	uint8_t modrm;	/* 0 if it has none */
	uint8_t prefix; /* the one that chooses among instructions: 0xf2, 0xf3, 0x66 or 0 */
	uint8_t rex;
	int64_t immediate; /* sign-extended */
};

/* False if it is cut short, invalid in 64-bit mode, or of a size that depends on who made the processor. */
must_check bool x86_measure(const uint8_t *bytes, size_t size, struct x86_encoding *encoding);

static inline unsigned int x86_modrm_reg(const struct x86_encoding *encoding)
{
	return encoding->modrm >> 3 & 7;
}
