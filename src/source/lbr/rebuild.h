/*
 * The path of a call from an LBR that records only what the code cannot tell: conditional and indirect branches. Calls,
 * jumps and returns are rebuilt. What the possible walks do not all agree on is a gap.
 */
#pragma once

#include "source/lbr/snapshot_window.h"

/* For an exit whose entry was hooked too. Appends the branches; returns their flaw, or NULL if they are complete. */
const char *rebuild_path(struct catalog *catalog, const struct event *event, const struct symbol *traced,
			 struct path *path);
