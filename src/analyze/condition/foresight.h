/* Plans gauges for a function before its path has been seen, so that one repeat gives the condition and its values. */
#pragma once

#include "analyze/condition/condition.h"

/* Appends the wishes of each condition that can make it fail with `code`; or of all, if that is 0 and they are few. */
void foresee_wishes(struct catalog *catalog, const struct symbol *function, int code, gauge_wish_vec *wishes);
