/*
 * Runs the instructions that led to a condition on terms in place of numbers. It goes into the calls that the condition
 * lies inside; every other call only gives a result.
 */
#pragma once

#include "analyze/condition/term.h"
#include "analyze/path/executed.h"
#include "event/event.h"
#include "event/readings.h"

typedef vec(struct call *) call_vec;

struct replayed {
	struct arena arena;
	struct term *comparison;    /* 1 if the instruction's condition holds */
	uint64_t compared_at;	    /* the instruction that set the flags */
	memory_access_vec accesses; /* outside the stack */
	call_vec calls;		    /* in their order */
	const struct call *frame;   /* the call that holds the condition; NULL if its start was not seen */
	bool is_contradicted;	    /* some reading differs from what the terms say, so neither can be trusted */

	reading_vec readings;
	vec(const struct reading *) own_readings; /* taken in the calls that were gone into, the latest last */
};

/* Up to the instruction at `position`, which acts on the flags. `event` gives values; it is NULL for a mere plan. */
void replay_to_condition(struct catalog *catalog, const struct event *event, const executed_vec *instructions,
			 size_t position, struct replayed *replayed);
void replayed_free(struct replayed *replayed);
/* What follows from the way that a comparison came out. False if that contradicts what is known. */
must_check bool comparison_learn(struct term *comparison, bool holds);
/* NULL if it is unknown. */
const struct type *prototype_of(struct catalog *catalog, const struct symbol *function);
/* The index of the parameter of a prototype that a term's `number` means; SIZE_MAX unless it fills that place alone. */
size_t parameter_index(const struct type *prototype, uint64_t number);
