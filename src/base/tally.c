#include "base/tally.h"

#include <string.h>

struct tally_row *tally_add(struct tally *tally, const void *key, size_t size)
{
	uint64_t hash = hash_bytes(key, size);
	struct tally_row *row;

	while ((row = table_get(&tally->by_hash, hash)) && (row->size != size || memcmp(row->key, key, size) != 0))
		hash++;
	if (!row) {
		row = arena_new(&tally->arena, struct tally_row);
		row->key = memcpy(arena_alloc(&tally->arena, size + 1), key, size);
		row->size = size;
		table_put(&tally->by_hash, hash, row);
		vec_push(&tally->rows, row);
	}
	row->count++;
	return row;
}

void tally_free(struct tally *tally)
{
	table_free(&tally->by_hash);
	vec_free(&tally->rows);
	arena_free(&tally->arena);
}
