/* How often each branch and each straight run of code was seen. Memory grows with distinct branches only. */
#pragma once

#include "analyze/path/path.h"
#include "base/table.h"
#include "event/sample.h"

struct profile_counts {
	uint64_t taken;
	uint64_t judged, mispredicted; /* how many of them came with a prediction, and with a wrong one */
	uint64_t timed, cycles;	       /* how many came with the cycles since the branch before, and their sum */
};

/* Addresses are the catalog's locations, or 0 if unknown. */
struct profile_branch {
	uint64_t from, to;
	enum branch_kind kind;
	struct profile_counts counts;
};

/* From this address up to the next level's, each instruction ran so often. */
struct profile_level {
	uint64_t address, runs;
	uint64_t exits; /* runs that ended in a branch from this very address */
};

/* Counts the branches that start in it. A cold part is a function of its own. */
struct profile_function {
	const struct symbol *symbol; /* NULL for all code that has none */
	struct profile_counts counts;
};

/* Start with a zeroed one, add to it, finish it once, and then read it. */
struct profile {
	struct profile_counts total;
	vec(struct profile_branch) branches;	/* by `from`, then `to` */
	vec(struct profile_function) functions; /* the hottest first */
	vec(struct profile_level) levels;	/* by address */
	uint64_t broken_runs;			/* left out, since the code cannot run straight between their ends */
	bool is_filtered;			/* kinds of branches are missing, so there are no levels */

	struct table in_turns, estimates; /* see turns.h; by the addresses of functions, and of instructions */
	uint64_t unwatched_jumps;	  /* that ran in such functions, by the estimate, but never had their turn */

	struct profile_tally *tallies;
	size_t tally_count, tally_room;
	struct table last_targets; /* by CPU */
};

/* These two count without asking the catalog. */
void profile_add_sample(struct profile *profile, const struct sample_record *sample);
void profile_add_path(struct profile *profile, const struct path *path);
/* Fills the members that are read; nothing may be added after it. */
void profile_finish(struct profile *profile, struct catalog *catalog);
void profile_free(struct profile *profile);
void profile_counts_add(struct profile_counts *sum, const struct profile_counts *counts);

/* The branches from one address, which follow each other. */
const struct profile_branch *profile_branches_from(const struct profile *profile, uint64_t from, size_t *count);

/*
 * How often the instruction at an address ran, and how many of these times it branched. Only straight runs with both
 * ends known count, so the share is unbiased, while `exits` can be below the count of the branch. Both are 0 if kinds
 * of branches were filtered out.
 */
struct profile_level profile_level_at(const struct profile *profile, uint64_t address);
