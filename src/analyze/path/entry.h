/*
 * What one entry of a branch stack says: its kind, by the CPU's word or by the code, and its prediction. Where the
 * catalog lacks the code, the answer is unknown and never a guess.
 */
#pragma once

#include "analyze/path/path.h"
#include "arch/arch.h"
#include "event/sample.h"

/* `type` is a PERF_BR_ constant. */
enum branch_kind branch_kind_of_type(unsigned int type);
enum branch_kind branch_kind_of_flow(enum flow flow);
/* By the code at `from`. Unknown without it, or if it cannot lead to `to`, as when an interrupt put it off. */
enum branch_kind branch_kind_in_code(struct catalog *catalog, uint64_t from, uint64_t to);
/* The BRANCH_BIT() of each kind that it may stand for, seen through thunks. All of them if its code is unknown. */
uint32_t branch_possible_kinds(struct catalog *catalog, uint64_t from, uint64_t to);

static inline enum prediction entry_prediction(const struct perf_branch_entry *entry)
{
	if (entry->mispred)
		return MISPREDICTED;
	return entry->predicted ? PREDICTED : PREDICTION_UNKNOWN;
}
