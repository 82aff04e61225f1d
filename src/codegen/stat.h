/* The keys and measures of `stat`. They end each payload, where the template finds them. */
#pragma once

#include "codegen/generate.h"
#include "expr/emit.h"

/* Fails if a key or a measure does not fit the target. */
must_check struct error *stat_compile(struct captures *captures, const struct match *match,
				      struct capture_plan *capture);
/* Once every target has been compiled: gives them all areas of one size, and completes the spec. */
must_check struct error *stat_lay_out(struct captures *captures, const target_vec *targets);
void generate_stat(const struct captures *captures, const struct target *target, enum stage stage,
		   struct emitter *emitter);
