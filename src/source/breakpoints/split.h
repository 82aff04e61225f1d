/* Where a few breakpoints tell the most about which of many conditions decided a call. */
#pragma once

#include "source/soft/probed_function.h"
#include "source/source.h"

/* Appends up to `count` nodes: the suspects themselves if they are that few, and else jumps that part them evenly. */
void split_suspects(const struct probed_function *function, const aimed_suspect_vec *suspects, size_t count,
		    u64_vec *nodes);
