/* Where a path is known again after a jump that no breakpoint watched, and what the code in between has left alone. */
#pragma once

#include "analyze/path/path.h"

struct unknown_stretch {
	uint32_t join; /* the node that every way passes; NO_NODE if there is none before the call ends */
	struct gap_effects effects;
};

/* `goal` is the node that is observed next, or NO_NODE for the end of the call. */
struct unknown_stretch unknown_stretch_after(struct catalog *catalog, const struct graph *graph, uint32_t fork,
					     uint32_t goal);
