/*
 * Bounds-checked reading of little-endian data. A read past the end gives zero or NULL and sets `failed`,
 * which stays set, so a parser checks once, before it trusts what it has read.
 */
#pragma once

#include "base/memory.h"

struct cursor {
	const uint8_t *next;
	size_t left;
	bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
	return (struct cursor){ .next = bytes, .left = size };
}

static inline const void *cursor_bytes(struct cursor *cursor, size_t size)
{
	const uint8_t *bytes = cursor->next;

	if (size > cursor->left || !bytes) {
		*cursor = (struct cursor){ .failed = cursor->failed || size };
		return NULL;
	}
	cursor->next += size;
	cursor->left -= size;
	return bytes;
}

/* An integer of 1 to 8 bytes. */
uint64_t cursor_integer(struct cursor *cursor, size_t size);
uint64_t cursor_varint(struct cursor *cursor);
/* A varint that must be below `limit`. */
uint64_t cursor_below(struct cursor *cursor, uint64_t limit);
/* A varint that counts items of at least one byte each, so it is safe to allocate for. */
size_t cursor_count(struct cursor *cursor);
const void *cursor_blob(struct cursor *cursor, size_t *size);
/* Points into the data; NULL if NULL was written. */
const char *cursor_string(struct cursor *cursor);
/* Text that has no length before it, and ends at a NUL. */
const char *cursor_text(struct cursor *cursor);
