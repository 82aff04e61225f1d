/* Aims the breakpoints at what a cause's hunt has left open. */
#pragma once

#include "analyze/cause/cause.h"
#include "live/tracer.h"

/* `*has_moved` is set if they now watch something else. */
must_check struct error *aim_at_cause(struct tracer *tracer, struct hook_set *set, struct catalog *catalog,
				      const struct cause *cause, bool *has_moved);
