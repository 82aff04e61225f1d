/* Finds the loops in a sequence of steps, so that each can be shown once. It knows steps only by their keys. */
#pragma once

#include "base/vec.h"

/* A step to show or, if `turns` is not 0, the heading of a loop whose first turn starts with that step. */
struct fold_row {
	size_t step, turns;
	unsigned int level; /* how many loops are around it */
};

struct folded {
	vec(struct fold_row) rows;
	unsigned int levels; /* the greatest of any row */
};

/* Builds the key of a step from all that is shown of it. */
static inline uint64_t fold_key(uint64_t key, uint64_t part)
{
	key = (key ^ key >> 31) * UINT64_C(0x9e3779b97f4a7c15) + part;
	return (key ^ key >> 29) * UINT64_C(0xbf58476d1ce4e5b9) + 1;
}

/* Steps with equal keys are alike. A loop is three or more equal turns of up to some hundred steps or inner loops. */
struct folded fold_steps(const u64_vec *keys);

static inline void folded_free(struct folded *folded)
{
	vec_free(&folded->rows);
}
