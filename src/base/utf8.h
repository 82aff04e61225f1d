/* UTF-8, whatever the locale. */
#pragma once

#include "base/memory.h"

/* The length of the valid sequence at `bytes`, or 0. */
size_t utf8_decode(const uint8_t *bytes, size_t left, uint32_t *point);
/* The columns that a character takes on a terminal: 0, 1 or 2. */
unsigned int utf8_width(uint32_t point);

static inline bool utf8_continues(uint8_t byte)
{
	return (byte & 0xc0) == 0x80;
}
