/*
 * Finds the `if`s that a path passed though they have no jump of their own, because the compiler merged them with
 * another or knew their outcome. It needs the source text, and a compiler that marks where statements begin.
 */
#pragma once

#include "analyze/why/frame.h"
#include "analyze/why/why.h"

/* Why a step may test more than the line at `place`. If it tests earlier `if`s, lists all and moves to the likeliest.
 */
enum why_note doubt_about_line(struct catalog *catalog, const struct replayed_frame *frame, int32_t index,
			       struct place *place, why_step_vec *merged);
/* For the jump that ends a loop in an inlined function: the caller's test of what the loop found. */
bool find_test_of_search(struct catalog *catalog, const struct replayed_frame *frame, int32_t index,
			 struct source_line *test);
/* The last step at which the body of an `if` assigns that error, or NO_STEP. */
int32_t find_error_maker(struct catalog *catalog, const struct replayed_frame *frame, int code,
			 const struct passed_if **maker);
/* Whether `later`, which held at step `held`, was settled by the jump at `index` just above it. */
bool stands_for_later_if(struct catalog *catalog, const struct replayed_frame *frame, int32_t index, int32_t held,
			 const struct passed_if *later, struct source_line *test);
