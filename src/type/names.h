/* Finds BTF types by name: by scanning at first, and through an index once that has become the cheaper way. */
#pragma once

#include "base/vec.h"

struct btf;

enum name_space {
	NAMES_FUNCTIONS,
	NAMES_TYPES,
	NAMES_CONSTANTS, /* these give the id of their enum */
	NAME_SPACES,
};

struct name_entry {
	const char *name;
	uint32_t id;
	uint32_t next; /* like a bucket: 1 + the position of an entry, or 0 */
};

/* Set the first three members in a zeroed one. */
struct name_index {
	const struct btf *btf;
	uint32_t first_id;
	enum name_space space;

	unsigned int scans;
	vec(struct name_entry) entries;
	uint32_t *buckets;
	size_t bucket_mask;
};

typedef vec(uint32_t) type_id_vec;

/* Appends the ids that have this name, lowest first. */
void name_index_find(struct name_index *index, const char *name, type_id_vec *ids);
void name_index_free(struct name_index *index);
