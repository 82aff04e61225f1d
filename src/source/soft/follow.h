/* Which functions --follow names. */
#pragma once

#include "plan/plan.h"

bool is_followed(const string_vec *patterns, const struct symbol *symbol);
/* Appends the addresses of those in the kernel and in each user object, if a target lies there. */
must_check struct error *list_followed(struct plan *plan, const string_vec *patterns, u64_vec *addresses);
/* Fails if a word of --follow names no function. */
must_check struct error *plan_check_followed(struct plan *plan);
