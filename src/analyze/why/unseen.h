/* What a function's code tells without a path. Error numbers are positive here. */
#pragma once

#include "analyze/why/explore.h"
#include "analyze/why/why.h"

/* Whether a function is bound to fail with `own_errno` once the call before `returns_to` failed with `callee_errno`. */
bool always_fails_after(struct catalog *catalog, uint64_t returns_to, int callee_errno, int own_errno);
/*
 * Replaces why->candidates with the conditions that can make `function` fail with `code`: one for each source line,
 * in the order of the source. The work is bounded, so a huge function may have more.
 */
void why_candidates(struct catalog *catalog, const struct symbol *function, int code, struct why *why);

/* A condition with one side that is bound to give a result, and another that is not. */
struct suspect {
	uint64_t address, comparison; /* the second is 0 if it is not known */
	enum condition condition;
	bool holds; /* on that side */
	bool is_jump;
	bool is_sure; /* that side is bound to, in every state that was found to reach it */
};

typedef vec(struct suspect) suspect_vec;

/* Appends them all. */
void suspects_of(struct catalog *catalog, const struct symbol *function, struct result result, suspect_vec *suspects);
struct why_step step_of_suspect(struct catalog *catalog, const struct suspect *suspect);
/* Sorts by the source, and keeps one for each line. */
void candidates_tidy(why_step_vec *candidates);

static inline struct result failure_with(int code)
{
	return (struct result){ -(int64_t)code, sizeof(int) };
}
