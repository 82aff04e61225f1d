/* The instructions that ran: a path with the straight code between its branches filled in. */
#pragma once

#include "analyze/path/path.h"
#include "arch/arch.h"
#include "event/catalog.h"

struct executed {
	struct instruction instruction;
	const uint8_t *bytes;
	const struct branch *taken; /* the path's branch that it took, or NULL if it fell through */
	int depth;
	bool after_gap; /* instructions are missing before this one */
	struct gap_effects gap;
};

typedef vec(struct executed) executed_vec;

/*
 * Replaces `instructions`, which then points into the path. The path must not have been filtered by kind. A branch
 * through a thunk is one instruction, whose real kind and target are those of `taken`.
 */
void path_instructions(struct catalog *catalog, const struct path *path, executed_vec *instructions);
