/* Counts how often each distinct string of bytes occurs. A zeroed tally is empty. */
#pragma once

#include "base/table.h"
#include "base/vec.h"

struct tally_row {
	const char *key; /* aligned for any type, with a NUL after it */
	size_t size;
	uint64_t count;
	void *detail; /* the caller's own; NULL at first */
};

struct tally {
	struct table by_hash;
	vec(struct tally_row *) rows; /* in the order of their first occurrence */
	struct arena arena;
};

/* The row lives as long as the tally. */
struct tally_row *tally_add(struct tally *tally, const void *key, size_t size);
void tally_free(struct tally *tally);
