/* Where the bytes of an argument or a result are. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum piece_home {
	PIECE_NOWHERE,
	PIECE_OUT_OF_REACH, /* as in a floating-point register, which no hook is given */
	PIECE_CONSTANT,	    /* number */
	PIECE_REGISTER,	    /* base + number */
	PIECE_MEMORY,	    /* at base + number */
	PIECE_POINTED,	    /* at the address that is stored there */
};

struct piece {
	enum piece_home home;
	uint8_t base;
	int64_t number;
	uint32_t offset, size; /* in the value */
};

/* In the order of their offsets. Padding needs none. */
struct pieces {
	const struct piece *items;
	size_t count;
};
