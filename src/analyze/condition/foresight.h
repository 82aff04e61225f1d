/* Plans gauges for a function before its path has been seen, so that one repeat gives the condition and its values. */
#pragma once

#include "analyze/condition/condition.h"

/* Appends the wishes of all its conditions if they are few, and else of those that can make it fail with `code`. */
void foresee_wishes(struct catalog *catalog, const struct symbol *function, int code, gauge_wish_vec *wishes);
