#include "base/table.h"

#include <string.h>

static size_t home_of(const struct table *table, uint64_t key)
{
	return ((key ^ key >> 32) * 0x9e3779b97f4a7c15 >> 32) & (table->room - 1);
}

static struct table_slot *slot_for(const struct table *table, uint64_t key)
{
	size_t index = home_of(table, key);

	while (table->slots[index].value && table->slots[index].key != key)
		index = (index + 1) & (table->room - 1);
	return &table->slots[index];
}

static void grow(struct table *table)
{
	struct table bigger = { .count = table->count, .room = table->room ? table->room * 2 : 16 };

	bigger.slots = xcalloc(bigger.room, sizeof(*bigger.slots));
	table_each (slot, table)
		*slot_for(&bigger, slot->key) = *slot;
	free(table->slots);
	*table = bigger;
}

void *table_get(const struct table *table, uint64_t key)
{
	return table->count ? slot_for(table, key)->value : NULL;
}

void table_put(struct table *table, uint64_t key, void *value)
{
	struct table_slot *slot;

	if (table->count * 2 >= table->room)
		grow(table);
	slot = slot_for(table, key);
	table->count += !slot->value;
	*slot = (struct table_slot){ key, value };
}

void *table_remove(struct table *table, uint64_t key)
{
	void *removed = table_get(table, key);
	size_t index;

	if (!removed)
		return NULL;
	index = slot_for(table, key) - table->slots;
	table->slots[index].value = NULL;
	table->count--;
	/* The rest of the run may have been placed past the slot that is now free. */
	while (index = (index + 1) & (table->room - 1), table->slots[index].value) {
		struct table_slot moved = table->slots[index];

		table->slots[index].value = NULL;
		*slot_for(table, moved.key) = moved;
	}
	return removed;
}

struct table_slot *table_next(const struct table *table, struct table_slot *previous)
{
	for (size_t index = previous ? previous - table->slots + 1 : 0; index < table->room; index++)
		if (table->slots[index].value)
			return &table->slots[index];
	return NULL;
}

void table_free(struct table *table)
{
	free(table->slots);
	*table = (struct table){ 0 };
}

uint64_t hash_bytes(const void *bytes, size_t size)
{
	uint64_t hash = 0xcbf29ce484222325; /* FNV-1a */

	for (size_t i = 0; i < size; i++)
		hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3;
	return hash;
}

uint64_t hash_string(const char *text)
{
	return hash_bytes(text, strlen(text));
}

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
