/* Looks down the side of a branch that did not run. */
#pragma once

#include "analyze/why/machine.h"
#include "base/bits.h"
#include "event/catalog.h"

/* What a function returned: the low `size` bytes of `number`. Unknown if `size` is 0. */
struct result {
	uint64_t number;
	unsigned int size;
};

enum prospect {
	PROSPECT_SAME, /* every way from there gives that result, or ends in a trap or a panic */
	PROSPECT_DIFFERENT,
	PROSPECT_UNKNOWN, /* there are too many ways, or the code cannot be read */
};

struct side_outlook {
	enum prospect prospect;
	bool returns;	      /* some way gives the result, so they do not all end in a trap */
	int32_t instructions; /* that it took to tell */
};

/* What `function` could have returned, had it gone on at `address` in the state of `machine`. */
struct side_outlook explore_side(struct catalog *catalog, const struct symbol *function, uint64_t address,
				 const struct machine *machine, struct result result);

static inline bool value_is_result(const struct value *value, struct result result)
{
	return value->known && low_bytes(value->number ^ result.number, result.size) == 0;
}
