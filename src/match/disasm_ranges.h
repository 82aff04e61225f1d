/* -d: the stretches of code that the targets name. */
#pragma once

#include "match/names.h"

/* A function, or a .cold part. */
struct disasm_range {
	const struct symbol *symbol;
	uint64_t address; /* that the user gave, inside the symbol; else 0 */
};

typedef vec(struct disasm_range) disasm_range_vec;

/* Each function comes once, followed by its .cold parts if `with_cold_parts` is set. */
must_check struct error *disasm_ranges_match(struct host *host, const struct match_request *request,
					     bool with_cold_parts, disasm_range_vec *ranges);
