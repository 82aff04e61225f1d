/* Puts the programs that the plan loaded in order to trace them, pass-throughs and --load's, at their hooks. */
#pragma once

#include "live/offloads.h"
#include "plan/plan.h"

struct placements {
	fd_vec descriptors;
	vec(struct offloads) offloads;
	vec(const struct pass_through *) filters;
	vec(struct bpf_link *) links;
};

/* Comes after the tracing hooks, so that none of their runs is missed. Detach after a failure too. */
must_check struct error *placements_attach(struct placements *placements, const struct plan *plan);
void placements_detach(struct placements *placements, const struct log *log);
