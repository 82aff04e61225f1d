/* What -t and --raw-tracepoint share. */
#pragma once

#include "base/table.h"
#include "plan/plan.h"

/* Every tracepoint has a function of this name and its own, in the object that defines it. */
#define ITERATOR_PREFIX "__traceiter_"

/* The detail of a VIA_TRACEPOINT target. */
struct tracepoint_record {
	uint32_t event_id;
	uint32_t size; /* of its fixed part */
	size_t dynamic_count;
	struct dynamic_field *dynamic;
};

/* Adds a target with no fields yet, which is skipped if hooking it is unsafe. `name` has no category. */
struct target *tracepoint_add(struct plan *plan, enum mechanism mechanism, const char *probe_name, const char *name,
			      const char *module);
/* The tracepoint that a function is the iterator of, or NULL. */
const char *tracepoint_of_iterator(const char *function);
/* Splits [CATEGORY(:|/)]NAME. The category is "*" if there is none. */
void tracepoint_split_word(struct arena *arena, const char *word, const char **category, const char **name);
/* Sets the fields and payload from the text of the event's `format` file. `types` caches types by name. */
must_check struct error *tracepoint_lay_out(struct plan *plan, struct target *target, const char *format,
					    struct table *types);

void gather_tracepoint_record(const struct target *target, struct assembler *out);
void gather_raw_tracepoint_arguments(const struct target *target, struct assembler *out);
