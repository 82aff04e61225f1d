/* All that analysis adds to an event. */
#pragma once

#include "analyze/path/executed.h"
#include "analyze/why/why.h"
#include "event/catalog.h"
#include "event/event.h"

/* Start with a zeroed one and reuse it, which keeps its allocations. */
struct findings {
	/* Set by the owner. */
	bool wants_instructions, wants_why;

	executed_vec instructions;
	bool has_path, has_stack, has_why;
	struct path path;
	u64_vec stack;
	struct why why;
};

void findings_fill(struct findings *findings, struct catalog *catalog, const struct event *event);
void findings_free(struct findings *findings);
