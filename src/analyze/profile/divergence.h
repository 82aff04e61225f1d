/* Where the calls that failed left the way of those that succeeded. */
#pragma once

#include "analyze/profile/path_groups.h"

enum divergence_kind {
	DIVERGENCE_BRANCH,
	DIVERGENCE_SAME_PATH, /* calls failed and succeeded on this one path */
	DIVERGENCE_UNSEEN,    /* in a gap */
};

/* `failing` and `succeeding` are positions among the groups that were given. */
struct divergence {
	enum divergence_kind kind;
	size_t failing, succeeding;
	uint64_t address;
	bool is_conditional, failing_jumps;
	uint64_t failing_to, succeeding_to; /* 0 for the side that falls through */
};

typedef vec(struct divergence) divergence_vec;

/*
 * Compares each complete path that has failures with the succeeding one that it follows longest. The groups are of
 * one probe, and the divergences are appended in their order.
 */
void divergences_find(struct path_group *const *groups, size_t count, divergence_vec *divergences);
