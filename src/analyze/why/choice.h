/*
 * Picks the branch that a person would name for a constant result. That is the last one whose other side could have
 * returned something else, unless it only picked among errors, was a way around a refusal, or ended a loop.
 */
#pragma once

#include "analyze/why/explore.h"
#include "analyze/why/frame.h"
#include "analyze/why/why.h"

#define ALSO_MAX 3

struct choice {
	int32_t step;		/* a conditional jump or a jump table; NO_STEP if none could have changed the result */
	enum why_note doubt;	/* or NOTE_NONE */
	bool may_succeed;	/* on its other side */
	int32_t also[ALSO_MAX]; /* jumps on other lines that were needed too, the most telling first */
	size_t also_count;
	struct source_line dropped; /* if it has a line: the `if` without a jump that `step` stands for */
};

/* Among the steps before `before`. `value` is what the function returned. */
struct choice choose_branch(struct catalog *catalog, const struct replayed_frame *frame, const struct value *value,
			    int32_t before, const struct premises *premises);
