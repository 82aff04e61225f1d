/*
 * Closes in, over several calls, on the conditions that decide in a function which only breakpoints can watch. What one
 * call leaves open is only used to aim them: an answer always comes from a single call.
 */
#pragma once

#include "analyze/why/unseen.h"

/* A zeroed one hunts nothing. */
struct hunt {
	const struct symbol *function;
	struct result result;
	vec(u64_vec) open_sets; /* the suspects that each recent call without an answer has left */
	u64_vec found;
	unsigned int answers;
	bool is_in_vain; /* a call fitted no suspect, so its result was made elsewhere */
};

void hunt_take(struct hunt *hunt, const struct why *why);
/* Whether there is no answer yet, or a call that none of those found can explain. */
bool hunt_is_open(const struct hunt *hunt);
/* Whether a suspect may be the reason for a call that is not explained. */
bool hunt_suspects(const struct hunt *hunt, uint64_t address);
/* Fills one weight for each suspect: how likely it is the reason for calls that are not explained; else 1 if it was
 * found. */
void hunt_weigh(const struct hunt *hunt, const suspect_vec *suspects, double *weights);
/* Starts anew in another function, or in none. */
void hunt_reset(struct hunt *hunt, const struct symbol *function);
