/* Numbers of `size` bytes, held in 64 bits. A size of 0, or of 8 or more, leaves the number as it is. */
#pragma once

#include <stdint.h>

static inline uint64_t low_bytes(uint64_t number, unsigned int size)
{
	return size && size < 8 ? number & ((1ULL << size * 8) - 1) : number;
}

static inline int64_t sign_extended(uint64_t number, unsigned int size)
{
	return size && size < 8 ? (int64_t)(number << (64 - size * 8)) >> (64 - size * 8) : (int64_t)number;
}
