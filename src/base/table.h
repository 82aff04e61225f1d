/* A hash table from 64-bit keys to pointers, which it does not own, and a tally on top of it. A zeroed one is empty. */
#pragma once

#include "base/memory.h"
#include "base/vec.h"

struct table_slot {
	uint64_t key;
	void *value; /* NULL in a free slot */
};

struct table {
	struct table_slot *slots;
	size_t count, room;
};

/* Declares `slot`, a pointer to each used slot in turn. The table must not change meanwhile. */
#define table_each(slot, table)                                                                                        \
	for (struct table_slot *slot = table_next(table, NULL); slot; slot = table_next(table, slot))

void *table_get(const struct table *table, uint64_t key);
/* Adds or replaces. `value` is not NULL. */
void table_put(struct table *table, uint64_t key, void *value);
/* Returns what was removed, or NULL. */
void *table_remove(struct table *table, uint64_t key);
struct table_slot *table_next(const struct table *table, struct table_slot *previous);
void table_free(struct table *table);

/* Keys for what is longer than 64 bits. They can collide, so compare the contents after a hit. */
uint64_t hash_bytes(const void *bytes, size_t size);
uint64_t hash_string(const char *text);

/* Counts how often each distinct string of bytes occurs. A zeroed tally is empty. */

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
