/* The taken branches of one call, whichever source they came from. */
#pragma once

#include "base/vec.h"
#include "event/catalog.h"

enum prediction {
	PREDICTION_UNKNOWN,
	PREDICTED,
	MISPREDICTED,
};

struct branch {
	uint64_t from, to; /* 0 if unknown */
	enum branch_kind kind;
	enum prediction prediction;
	uint32_t cycles; /* since the branch before; 0 if unknown */
	int depth;	 /* of `from`: 0 in the traced function, 1 in its callees, -1 in its caller */
	bool after_gap;	 /* branches may be missing before this one */
	bool rebuilt;	 /* from the code, between the entries of an LBR */
	bool opaque;	 /* a call that came back, but whose inside, return included, was not observed */
	/* Where an opaque one came back to: after a tail jump, that is in the caller. 0 if unknown. */
	uint64_t comes_back_to;
};

/* Where the code that ran after a branch is next seen; 0 if unknown. */
static inline uint64_t branch_goes_on_at(const struct branch *branch)
{
	return branch->opaque ? branch->comes_back_to : branch->to;
}

/* What is known of the code that ran in a gap. A zeroed one says nothing. */
struct gap_effects {
	uint16_t spared;   /* CPU_BIT() of each register that it did not write */
	bool spares_stack; /* it stored nothing, though its callees may have */
};

/* Straight code that is known to have run beside a gap, which the branches alone would not show. */
struct known_stretch {
	size_t branches_before;
	uint64_t start, end;
	int depth;
	bool after_gap;
	struct gap_effects gap;
};

#define FLAW_FILTERED "only some kinds of branches are shown"

/* A zeroed path is empty. One path can be reused for many events, which keeps its allocation. */
struct path {
	enum branch_source source;
	bool complete;	/* no branch that the traced function took is missing, from its entry to its return */
	uint64_t start; /* where straight code leads to the first branch from, if that is known and not its origin */
	bool ends_in_gap;
	const char *flaw;	     /* why it is not complete, for people: "the window starts inside the call" */
	vec(struct branch) branches; /* oldest first */
	vec(struct known_stretch) stretches; /* in their order; only breakpoints give any */
};

/* Puts the call into the function before a path that has a `start`, if the return address shows a direct one. */
void path_add_call_in(struct catalog *catalog, struct path *path, uint64_t returns_to);

static inline void path_free(struct path *path)
{
	vec_free(&path->branches);
	vec_free(&path->stretches);
}
