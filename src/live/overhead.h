/*
 * What the kernel's path probes cost the tasks that are not traced: their hits, times what one hit takes on this
 * machine. A budget of CPU time fills at the allowed share, and says when the probes have to go and when they may
 * return.
 */
#pragma once

#include "live/attach/loader.h"

/* Set `limit` in a zeroed one. */
struct overhead {
	double limit;  /* a share of one CPU; 0 for none */
	double hit_ns; /* 0 until enough hits have come to be worth measuring one */
	double debt_ns;
	uint64_t hits, start_ns, checked_ns;
	bool is_unmeasurable, wants_rest;
	uint64_t rests;
};

/* Call it often. `loader` is that of any hooks with path probes. Updates `wants_rest`. */
void overhead_check(struct overhead *overhead, struct loader *loader);

static inline uint64_t overhead_ns(const struct overhead *overhead)
{
	return (uint64_t)((double)overhead->hits * overhead->hit_ns);
}
