/* What a replay tells about a callee's result: which test is of it, and whether a stock check failed. */
#pragma once

#include "analyze/why/explore.h"
#include "analyze/why/frame.h"
#include "analyze/why/stock.h"

/* A step that acts on the flags, and how its condition came out. */
struct test {
	int32_t step;
	enum outcome outcome;
};

struct test test_of_jump(const struct replayed_frame *frame, int32_t step);
/* The result of a call that a step tests; NULL if it tests something else. */
const struct value *tested_result(const struct replayed_frame *frame, int32_t step);
/* Whether the outcome shows that the callee did not return `number`. */
bool test_rules_out(const struct replayed_frame *frame, struct test test, int64_t number);
/* Of the stock check that a test shows to have failed. `result` is that of the frame's function. */
struct why_meaning meaning_of_test(const struct replayed_frame *frame, struct test test, struct result result);
/* Of the stock check whose result, `value`, the function returned as `result`. */
struct why_meaning meaning_of_result(const struct replayed_frame *frame, const struct value *value,
				     struct result result);
