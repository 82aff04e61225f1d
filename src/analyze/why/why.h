/* The condition that decided what a call returned. */
#pragma once

#include "analyze/path/executed.h"
#include "event/event.h"

/* A place in one function on the way from the traced one to the answer. */
struct why_step {
	struct place place; /* its source is the chosen line, which may be a call site around inlined code */
	bool is_condition;
	bool is_jump, taken;
	const char *call; /* the function whose result is tested or passed on here */
};

/* Start with a zeroed one and reuse it. Its texts live as long as the catalog. */
struct why {
	vec(struct why_step) steps; /* outermost first, the answer last; empty if there is none */
	bool certain;
	const char *note;    /* for people; without steps, why there are none */
	const char *follow;  /* the function to observe for a deeper answer */
	const char *refusal; /* why the callee of the answer cannot be observed, if that is known */
};

/* For an exit. `path` is NULL if the event has none; `instructions` are those of the path. */
void why_find(struct catalog *catalog, const struct event *event, const struct path *path,
	      const executed_vec *instructions, struct why *why);

static inline void why_free(struct why *why)
{
	vec_free(&why->steps);
}
