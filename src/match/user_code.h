/* What the code of a user function says about where it can be hooked. */
#pragma once

#include "event/function.h"
#include "host/host.h"

/* As function_decode(), with the cold part that only a switch table leads to. */
must_check struct error *user_function_decode(struct host *host, const struct symbol *symbol,
					      struct function *function);
/*
 * Appends the location of each `ret` that can end a call, those of the functions that it jumps to included. Returns
 * the number of functions that this spans; 0 if a call may also end elsewhere, as after a jump through a pointer.
 */
size_t user_function_returns(struct host *host, uint64_t start, bool is_go, u64_vec *returns);
