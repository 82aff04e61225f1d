/* The keys and measures of `stat`. They end each payload, where the template finds them. */
#pragma once

#include "codegen/generate.h"
#include "expr/emit.h"

struct target_stat {
	struct planned_value *keys; /* `stack` has no expression */
	struct expression measures[MEASURES_MAX];
	uint32_t area; /* its offset in the payload */
};

/* Fails if a key or a measure does not fit the target. */
must_check struct error *stat_compile(struct plan *plan, struct target *target);
/* Once every target has been compiled: gives them all areas of one size, and completes the plan's spec. */
must_check struct error *stat_lay_out(struct plan *plan);
void generate_stat(const struct plan *plan, const struct target *target, enum stage stage, struct emitter *emitter);
