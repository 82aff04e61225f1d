#include "event/glossary.h"

#include "abi/record.h"
#include "arch/instruction.h"

#define ENTRY_BYTES_MIN 10

static const struct fact nothing_known;

const struct fact *glossary_fact(struct glossary *glossary, enum fact_kind kind, uint64_t key)
{
	if (!table_get(&glossary->facts[kind], key)) {
		table_put(&glossary->facts[kind], key, (void *)&nothing_known);
		glossary->ask(glossary->context, kind, key);
	}
	return table_get(&glossary->facts[kind], key);
}

const struct fact_entry *glossary_entry(struct glossary *glossary, enum fact_kind kind, uint64_t key)
{
	const struct fact *fact = glossary_fact(glossary, kind, key);

	return fact->count == 1 ? fact->entries : NULL;
}

void glossary_free(struct glossary *glossary)
{
	for (size_t kind = 0; kind < FACT_KIND_COUNT; kind++)
		table_free(&glossary->facts[kind]);
}

struct error *encode_fact(const struct record_sink *sink, const struct fact *fact,
			  const struct type_numbering *numbering)
{
	cleanup_buffer struct buffer body = { 0 };

	put_varint(&body, fact->kind);
	put_varint(&body, fact->key);
	put_varint(&body, fact->count);
	for (size_t i = 0; i < fact->count; i++) {
		const struct fact_entry *entry = &fact->entries[i];

		put_string(&body, entry->name);
		put_varint(&body, (uint64_t)entry->offset);
		put_varint(&body, entry->width);
		put_varint(&body, entry->holder);
		type_encode_linked(&body, entry->type ?: &type_void, numbering);
	}
	return sink->write(sink->context, &(struct record){ RECORD_FACT, body.bytes, body.size });
}

static void load_members(struct type *aggregate)
{
	struct glossary *glossary = aggregate->origin;
	const struct fact *fact = glossary_fact(glossary, FACT_MEMBERS, aggregate->origin_id);
	struct member *items = arena_alloc(glossary->arena, fact->count * sizeof(*items));

	for (size_t i = 0; i < fact->count; i++) {
		const struct fact_entry *entry = &fact->entries[i];

		items[i] = (struct member){ entry->name, entry->type, (uint32_t)entry->offset, entry->width };
	}
	aggregate->members = (struct members){ items, fact->count };
}

void decode_fact(struct glossary *glossary, struct cursor *cursor)
{
	const struct type_loader loader = { load_members, glossary };
	struct fact *fact = arena_new(glossary->arena, struct fact);
	struct fact_entry *entries;

	fact->kind = cursor_below(cursor, FACT_KIND_COUNT);
	fact->key = cursor_varint(cursor);
	fact->count = cursor_below(cursor, cursor->left / ENTRY_BYTES_MIN + 1);
	fact->entries = entries = arena_alloc(glossary->arena, fact->count * sizeof(*entries));
	for (size_t i = 0; i < fact->count && !cursor->failed; i++) {
		entries[i].name = arena_strdup(glossary->arena, cursor_string(cursor));
		entries[i].offset = (int64_t)cursor_varint(cursor);
		entries[i].width = cursor_below(cursor, UINT8_MAX);
		entries[i].holder = cursor_below(cursor, CPU_NO_REGISTER + 1);
		entries[i].type = type_decode_linked(cursor, glossary->arena, &loader);
		cursor->failed |= !entries[i].name && fact->kind != FACT_MEMBERS;
	}
	if (!cursor->failed)
		table_put(&glossary->facts[fact->kind], fact->key, fact);
}
