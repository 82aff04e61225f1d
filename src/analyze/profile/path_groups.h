/*
 * Groups calls by their probe and the path that they took, and finds where those that failed left the way of those
 * that succeeded. Who made a call is no part of its path.
 */
#pragma once

#include "analyze/findings.h"
#include "base/table.h"

/* Results can be pointers or sizes, of which there is no end. Errors are kept beyond this. */
#define GROUP_RESULTS_MAX 4

struct result_count {
	const char *text;
	uint64_t count;
	bool is_error;
};

struct path_group {
	const struct probe *probe;
	size_t order;
	bool is_entry, has_path, has_why;
	struct path path; /* without cycles and predictions, and without the caller if there were several */
	struct why why;
	uint64_t calls, failures, timed_calls, total_ns;
	vec(struct result_count) results;
	uint64_t other_results;
};

typedef vec(struct path_group *) path_group_vec;

/* A zeroed one is empty. */
struct path_groups {
	path_group_vec all;
	struct tally keys;
	u64_vec key;
	executed_vec instructions;
	bool has_exits;
};

/* `result` is NULL if the event has none. */
void path_groups_add(struct path_groups *groups, const struct event *event, const struct findings *findings,
		     const char *result, bool is_error);
/* Sorts `all` by probe and then the commonest first. Drops entries if there are exits, which are the same calls. */
void path_groups_finish(struct path_groups *groups);
/* The instructions of a group's path. Those of all groups would take much memory, so the next call replaces them. */
const executed_vec *path_group_instructions(struct path_groups *groups, struct catalog *catalog,
					    const struct path_group *group);
void path_groups_free(struct path_groups *groups);

/* A path without the branches of the call's caller. It borrows the branches. */
struct path path_without_caller(const struct path *path);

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
