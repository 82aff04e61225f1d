/* What -t and --raw-tracepoint share. */
#pragma once

#include "base/table.h"
#include "match/match.h"

/* Every tracepoint has a function of this name and its own, in the object that defines it. */
#define ITERATOR_PREFIX "__traceiter_"

/* A program's context is the record, with the common fields at its start overwritten. */
#define COMMON_SIZE 8

/* Where the payload has a byte of the record's fixed part. */
static inline uint32_t payload_offset(uint32_t in_record)
{
	return ARGUMENTS_OFFSET + in_record - COMMON_SIZE;
}

/* The record holds a locator: the data's length in the upper half and its offset in the lower. */
struct dynamic_field {
	size_t field;
	uint32_t locator; /* its offset in the record */
	uint32_t base;	  /* what the data's offset counts from */
};

/* The detail of a VIA_TRACEPOINT target. */
struct tracepoint_record {
	uint32_t event_id;
	uint32_t size; /* of its fixed part */
	size_t dynamic_count;
	struct dynamic_field *dynamic;
};

/* Adds a target with no fields yet, which is skipped if hooking it is unsafe. `name` has no category. */
struct match *tracepoint_add(struct matches *matches, enum mechanism mechanism, const char *probe_name,
			     const char *name, const char *module);
/* The tracepoint that a function is the iterator of, or NULL. */
const char *tracepoint_of_iterator(const char *function);
/* Splits [CATEGORY(:|/)]NAME. The category is "*" if there is none. */
void tracepoint_split_word(struct arena *arena, const char *word, const char **category, const char **name);
/* Sets the fields and payload from the text of the event's `format` file. `types` caches types by name. */
must_check struct error *tracepoint_lay_out(struct matches *matches, struct match *match, const char *format,
					    struct table *types);
