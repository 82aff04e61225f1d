#include "type/names.h"

#include <bpf/btf.h>
#include <string.h>

#include "base/table.h"

/* Building an index costs about as much as this many scans. */
#define SCANS_BEFORE_INDEX 3

static const uint32_t kinds_in_space[NAME_SPACES] = {
	[NAMES_FUNCTIONS] = 1U << BTF_KIND_FUNC,
	[NAMES_TYPES] = 1U << BTF_KIND_INT | 1U << BTF_KIND_FLOAT | 1U << BTF_KIND_STRUCT | 1U << BTF_KIND_UNION |
			1U << BTF_KIND_ENUM | 1U << BTF_KIND_ENUM64 | 1U << BTF_KIND_FWD | 1U << BTF_KIND_TYPEDEF,
	[NAMES_CONSTANTS] = 1U << BTF_KIND_ENUM | 1U << BTF_KIND_ENUM64,
};

static inline void collect_name(struct name_index *index, uint32_t id, uint32_t offset, const char *wanted)
{
	const char *name = btf__name_by_offset(index->btf, offset);

	if (name && *name && (!wanted || (*name == *wanted && !strcmp(name, wanted))))
		vec_push(&index->entries, (struct name_entry){ .name = name, .id = id });
}

/* Fills the entries with those named `wanted`, or with all if that is NULL. */
static void collect(struct name_index *index, const char *wanted)
{
	uint32_t end = btf__type_cnt(index->btf), kinds = kinds_in_space[index->space];

	index->entries.count = 0;
	for (uint32_t id = index->first_id; id < end; id++) {
		const struct btf_type *raw = btf__type_by_id(index->btf, id);

		if (!(kinds >> btf_kind(raw) & 1))
			continue;
		if (index->space != NAMES_CONSTANTS) {
			collect_name(index, id, raw->name_off, wanted);
			continue;
		}
		for (uint32_t i = 0; i < btf_vlen(raw); i++)
			collect_name(index, id,
				     btf_is_enum(raw) ? btf_enum(raw)[i].name_off : btf_enum64(raw)[i].name_off,
				     wanted);
	}
}

static uint32_t *bucket_of(const struct name_index *index, const char *name)
{
	return &index->buckets[hash_string(name) & index->bucket_mask];
}

static void build(struct name_index *index)
{
	size_t buckets = 1;

	collect(index, NULL);
	while (buckets < index->entries.count)
		buckets *= 2;
	index->buckets = xcalloc(buckets, sizeof(*index->buckets));
	index->bucket_mask = buckets - 1;
	for (size_t link = index->entries.count; link; link--) {
		struct name_entry *entry = &index->entries.items[link - 1];
		uint32_t *bucket = bucket_of(index, entry->name);

		entry->next = *bucket;
		*bucket = link;
	}
}

void name_index_find(struct name_index *index, const char *name, type_id_vec *ids)
{
	if (index->scans < SCANS_BEFORE_INDEX) {
		index->scans++;
		collect(index, name);
		vec_each (entry, &index->entries)
			vec_push(ids, entry->id);
		return;
	}
	if (!index->buckets)
		build(index);
	for (uint32_t link = *bucket_of(index, name); link;) {
		const struct name_entry *entry = &index->entries.items[link - 1];

		if (!strcmp(entry->name, name))
			vec_push(ids, entry->id);
		link = entry->next;
	}
}

void name_index_free(struct name_index *index)
{
	vec_free(&index->entries);
	free(take(index->buckets));
}
