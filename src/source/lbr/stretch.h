/*
 * What can have run between two entries of an LBR that records only conditional and indirect branches. In between, no
 * conditional jump was taken, so the code allows one walk, except where it returns into a caller that is not known or
 * goes through a retpoline.
 */
#pragma once

#include "source/lbr/snapshot_window.h"

#define OPEN_CALLS_MAX 24
/* In place of a return address: any number of calls and tail jumps, of which nothing is known. */
#define UNKNOWN_CALLS 0
#define WALKS_MAX 32

/* The return addresses of the calls that the traced function has open, outermost first. */
struct open_calls {
	uint32_t count;
	uint64_t returns_to[OPEN_CALLS_MAX];
};

/* Just before the branch of an entry. */
struct position {
	struct open_calls calls;
	uint64_t from; /* the entry's own, or the call or jump that led to its thunk; 0 if that is unknown */
};

typedef vec(struct branch) branch_vec;

/* One way to get to the next entry. The depths of its branches are only lower bounds. */
struct walk {
	size_t origin;	     /* as given to stretch_from() */
	size_t first, count; /* in the stretch's branches */
	bool ends_in_gap;
	struct position end;
};

/* Set the first three in a zeroed one. */
struct stretch {
	struct catalog *catalog;
	const struct symbol *traced;
	const struct step *goal; /* NULL for the return of the traced function */

	vec(struct walk) walks;
	branch_vec branches;
	bool is_partial; /* there are too many walks, or some lead into code that cannot be read */
	/* Set it to add only walks that have no gap, and on which one jump label was not as the code now has it. */
	bool switches_a_label;
};

/* Adds the walks that begin with an entry's branch. */
void stretch_from(struct stretch *stretch, const struct step *entry, const struct position *position, size_t origin);
/* Adds those that begin at the start of the traced function. */
void stretch_from_start(struct stretch *stretch, size_t origin);
/* Whether it has walks, and each has a gap. */
bool stretch_rests_on_guesses(const struct stretch *stretch);
void stretch_free(struct stretch *stretch);
