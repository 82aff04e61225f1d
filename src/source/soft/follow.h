/* Which functions --follow names. */
#pragma once

#include "codegen/target.h"

bool has_user_function(const target_vec *targets);
bool is_followed(const string_vec *patterns, const struct symbol *symbol);
/* Appends the addresses of those in the kernel and in each user object, if a target lies there. */
must_check struct error *list_followed(struct host *host, const target_vec *targets, const string_vec *patterns,
				       u64_vec *addresses);
/* Fails if a word of --follow names no function. */
must_check struct error *check_followed(struct host *host, const target_vec *targets, const string_vec *patterns);
