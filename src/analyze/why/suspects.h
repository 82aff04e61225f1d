/*
 * The answer for a call of which breakpoints saw only a few jumps. The suspects are the conditions that can bind its
 * function to that result. One is the answer only if this very call was seen to go that way there.
 */
#pragma once

#include "analyze/why/why.h"

/* The graph that breakpoints watched during a call, the innermost if there are several; or NULL. */
const struct graph *watched_graph(struct catalog *catalog, const struct event *event);
/* Makes `why`, which has no steps, the answer or else the suspects that the call's hits leave. */
void why_among_suspects(struct catalog *catalog, const struct event *event, const executed_vec *instructions,
			struct result result, struct why *why);
