/* Which nodes of a graph can lie between two observations. Marks have room for graph->count + 1: the last is the exit.
 */
#pragma once

#include "event/graph.h"

static inline uint32_t graph_exit(const struct graph *graph)
{
	return graph->count;
}

/* Where one side of a node leads: a node, the exit, or NO_NODE if it has no such side. */
uint32_t node_successor(const struct graph *graph, uint32_t index, bool taken);
/* The caller frees these. They pass no node that is watched, unless `passes_watched`. */

/* The nodes that `start` leads to, itself and the first watched ones included. */
bool *reach_from(const struct graph *graph, uint32_t start, bool passes_watched);
/* The nodes that lead to `goal`, itself included. */
bool *reach_towards(const struct graph *graph, uint32_t goal, bool passes_watched);

/*
 * The first node after an unwatched fork that every way from it to `goal` passes: `goal` at the latest. Appends the
 * nodes that may run before it to `between`. NO_NODE if no way leads there.
 */
uint32_t reach_join(const struct graph *graph, uint32_t fork, uint32_t goal, u64_vec *between);
