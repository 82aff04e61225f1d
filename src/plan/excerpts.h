/* -d: the stretches of code that the targets name. */
#pragma once

#include "plan/names.h"

/* A function, or a .cold part. */
struct excerpt {
	const struct symbol *symbol;
	uint64_t address; /* that the user gave, inside the symbol; else 0 */
};

typedef vec(struct excerpt) excerpt_vec;

/* Each function comes once, followed by its .cold parts if `with_cold_parts` is set. */
must_check struct error *excerpts_match(struct host *host, const struct request *request, bool with_cold_parts,
					excerpt_vec *excerpts);
