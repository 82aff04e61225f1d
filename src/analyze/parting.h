/* Where the calls that failed left the way of those that succeeded. */
#pragma once

#include "analyze/path_groups.h"

enum parting_kind {
	PARTING_BRANCH,
	PARTING_SAME_PATH, /* calls failed and succeeded on this one path */
	PARTING_UNSEEN,	   /* in a gap */
};

/* `failing` and `succeeding` are positions among the groups that were given. */
struct parting {
	enum parting_kind kind;
	size_t failing, succeeding;
	uint64_t address;
	bool is_conditional, failing_jumps;
	uint64_t failing_to, succeeding_to; /* 0 for the side that falls through */
};

typedef vec(struct parting) parting_vec;

/*
 * Compares each complete path that has failures with the succeeding one that it follows longest. The groups are of
 * one probe, and the partings are appended in their order.
 */
void partings_find(struct path_group *const *groups, size_t count, parting_vec *partings);
