/* The files whose code ran while a perf.data was recorded. */
#pragma once

#include "base/table.h"
#include "base/vec.h"
#include "event/catalog.h"
#include "event/sample.h"

#define PERF_BUILD_ID_DIGITS 40

/* Empty if there is none. */
struct perf_build_id {
	char hex[PERF_BUILD_ID_DIGITS + 1];
};

/* User code is located by the number of its object and its offset in the file; kernel code by its address. */
struct perf_object {
	uint32_t number;
	const char *path;
	struct perf_build_id mapped_id; /* if its mapping had one; see perf_object_build_id() */
	bool in_kernel;
	uint64_t start, size; /* only in the kernel */
	const char *anchor;   /* only of the kernel itself: a symbol, which was at `start` */
};

struct perf_mapping {
	const char *path;
	struct perf_build_id build_id;
	uint64_t start, size, offset;
	bool in_kernel;
};

/* A zeroed one is empty. */
struct perf_objects {
	/* If set, gives a sampled range the location that has the file's own addresses in place of offsets, or 0. */
	uint64_t (*place)(void *context, const struct sample_range *range);
	void *context;

	vec(struct perf_object *) all; /* by number, from 1 */
	struct table by_identity, build_ids;
	size_t bytes;
	struct arena arena;
};

/* Finds or adds the object. NULL if there are too many, and then its code has no name. */
const struct perf_object *perf_objects_add(struct perf_objects *objects, const struct perf_mapping *mapping);
/* Takes a whole build ID record; false if it is malformed. */
must_check bool perf_objects_add_build_id(struct perf_objects *objects, const void *record);
/* NULL if the location is in none. */
const struct perf_object *perf_object_at(const struct perf_objects *objects, uint64_t location);
/* In hex, or "". Old versions of perf pad a short one with zeros. */
const char *perf_object_build_id(const struct perf_objects *objects, const struct perf_object *object);
void perf_build_id_set(struct perf_build_id *id, const uint8_t *bytes, size_t size);
void perf_objects_free(struct perf_objects *objects);
