/* All that analysis adds to an event. */
#pragma once

#include "analyze/executed.h"
#include "event/catalog.h"
#include "event/event.h"

/* Start with a zeroed one and reuse it, which keeps its allocations. */
struct findings {
	/* Set by the owner. */
	bool wants_instructions, wants_why;

	executed_vec instructions;
	bool has_path, has_stack;
	struct path path;
	u64_vec stack;
};

void findings_fill(struct findings *findings, struct catalog *catalog, const struct event *event);
void findings_free(struct findings *findings);
