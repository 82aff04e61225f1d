/* Compares entries of the LBR with a known path. Those with neither end in its code say nothing, and are passed over.
 */
#pragma once

#include "doctor/self_test.h"
#include "doctor/self_test_code.h"
#include "event/catalog.h"

struct expectation {
	const struct known_path *path;
	struct catalog *catalog;
	struct branch_filter wanted;   /* by the user: these must be there, through whatever thunks */
	struct branch_filter recorded; /* by the hardware, says lbrtrace: no others may be there */
	bool checks_kinds;
};

/* Newest first. The first `agreed` of the two lists go together. */
struct comparison {
	struct known_branch expected[SNAPSHOT_MAX];
	struct seen_branch {
		uint64_t from, to;
		enum branch_kind kind;
	} seen[SNAPSHOT_MAX];
	size_t expected_count, seen_count, agreed;
	bool differs;	/* the next two do not; else the entries or the path ran out */
	uint32_t kinds; /* BRANCH_BIT() of those that agreed */
	size_t reach;	/* how many entries of the ring lead back to the oldest of them */
};

struct sample_tally {
	size_t right, wrong; /* runs of known branches */
	struct comparison first_wrong;
};

/* A snapshot must end where the path does. */
void compare_snapshot(const struct expectation *expectation, const struct perf_branch_entry *entries, size_t count,
		      struct comparison *comparison);
/* A sample may come from anywhere on the path. */
void compare_sample(const struct expectation *expectation, const struct perf_branch_entry *entries, size_t count,
		    struct sample_tally *tally);
struct rebuilt_tally {
	size_t right, wrong; /* branches, and stretches between two entries */
};

/* Rebuilds what lies between the conditional jumps of a snapshot, which has no other entries in the path's code. */
void compare_rebuilt(struct catalog *catalog, const struct known_path *path, const struct perf_branch_entry *entries,
		     size_t count, struct rebuilt_tally *tally);
/* Gives a check the two lists, with offsets in place of addresses. */
void comparison_describe(const struct comparison *comparison, const struct known_path *path, struct arena *arena,
			 struct self_check *check);
