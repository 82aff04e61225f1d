/* Where a function can have returned to, judged by the code of a possible caller, if no conditional jump was taken. */
#pragma once

#include "analyze/path/site.h"

struct return_site {
	uint64_t address;
	bool is_direct; /* else there were further returns on the way, or may have been */
};

typedef vec(struct return_site) return_site_vec;

/*
 * Appends the places after calls in `caller` that `callee` can have come back to, and from which straight code leads to
 * `goal`, or out of `caller` if that is 0. It errs towards more places.
 */
void return_sites_find(struct catalog *catalog, const struct symbol *caller, uint64_t goal, const struct symbol *callee,
		       return_site_vec *sites);
/* Whether an indirect thunk reaches its target by a return, which the filter leaves out. */
bool is_retpoline(struct catalog *catalog, const struct site *thunk);
