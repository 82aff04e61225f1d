/*
 * Picks the branch that doomed a packet: the last one whose other side could have kept it from being dropped. A
 * function that judges a packet often returns nothing, so the goal here is a place in its code, and not a result.
 */
#pragma once

#include "analyze/why/choice.h"

/* Where one call dropped a packet. */
struct drop_point {
	uint64_t returns_to;	     /* from the call that did; 0 for the last that can */
	const struct symbol *freer;  /* a callee that is known to do nothing else, or NULL */
	const struct type *counting; /* instead: the type of a socket, whose count of drops the call raised */
	bool has_direct_caller;	     /* so the reason may lie there */
};

bool is_drop_function(const struct symbol *function);
/* The step at that point, or NO_STEP. Sets what counts as the same fate. */
int32_t doom_find_step(const struct replayed_frame *frame, const struct drop_point *point, struct doom *doom);
/* Its step is NO_STEP if no branch could have saved the packet. */
struct choice doom_choose_branch(struct catalog *catalog, const struct replayed_frame *frame, int32_t dooming,
				 const struct doom *doom);
/* For a function that drops whatever it gets: the branch that picked the reason. */
struct choice doom_choose_reason(struct catalog *catalog, const struct replayed_frame *frame, int32_t dooming,
				 struct doom doom);
/* Where a packet is over a limit and then fails a row of exceptions, makes the limit the choice and the rest `also`. */
void doom_prefer_limit(struct catalog *catalog, const struct replayed_frame *frame, const struct premises *premises,
		       struct choice *choice);
