/* Runs the straight code at a function's start, to tell where a byte that DWARF finds after it was at the entry. */
#pragma once

#include "arch/arch.h"
#include "sym/signature.h"

/* Byte `index` of what a piece with these members gives at the entry. In memory, the index is 0. */
struct byte_origin {
	enum piece_home home;
	uint8_t base;
	uint16_t index;
	int64_t number;
};

struct function_code {
	const uint8_t *bytes; /* NULL if it cannot be read */
	size_t size;
	uint8_t frame_base; /* as in its signature */
};

/* Sets the origin of each byte that the pieces cover. The others stay as they are. */
void prologue_trace(const struct function_code *code, const struct whereabouts *whereabouts, struct byte_origin *bytes);
