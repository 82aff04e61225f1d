/* Tells a decompression bomb from data that packs well, so that a file costs in proportion to its real size. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define BOMB_COMPLAINT "unpacks to far more than real data would"

struct expansion_limit {
	uint64_t allowance; /* bytes that anything may unpack to */
	uint64_t ratio;	    /* further bytes for each packed one */
};

static inline bool is_bomb(struct expansion_limit limit, uint64_t packed, uint64_t unpacked)
{
	return unpacked > limit.allowance && (unpacked - limit.allowance) / limit.ratio > packed;
}
