/* What a function's code tells without a path. Error numbers are positive here. */
#pragma once

#include "analyze/why/why.h"

/* Whether a function is bound to fail with `own_errno` once the call before `returns_to` failed with `callee_errno`. */
bool always_fails_after(struct catalog *catalog, uint64_t returns_to, int callee_errno, int own_errno);
/*
 * Replaces why->candidates with the conditions that can make `function` fail with `code`: one for each source line,
 * in the order of the source. The work is bounded, so a huge function may have more.
 */
void why_candidates(struct catalog *catalog, const struct symbol *function, int code, struct why *why);
/* Appends the addresses of the instructions that act on those conditions. */
void failing_conditions(struct catalog *catalog, const struct symbol *function, int code, u64_vec *addresses);
