#include "event/reach.h"

uint32_t node_successor(const struct graph *graph, uint32_t index, bool taken)
{
	const struct node *node = &graph->nodes[index];

	if (!taken)
		return node->next;
	if (!node_jumps(node))
		return NO_NODE;
	return node->jump == NO_NODE ? graph_exit(graph) : node->jump;
}

bool *reach_from(const struct graph *graph, uint32_t start, bool passes_watched)
{
	bool *marks = xcalloc(graph->count + 1, sizeof(*marks));
	cleanup_vec u64_vec pending = { 0 };

	vec_push(&pending, start);
	while (pending.count) {
		uint32_t index = pending.items[--pending.count];

		if (index == NO_NODE || marks[index])
			continue;
		marks[index] = true;
		if (index == graph_exit(graph) || (graph->nodes[index].watch && !passes_watched))
			continue;
		vec_push(&pending, node_successor(graph, index, false));
		vec_push(&pending, node_successor(graph, index, true));
	}
	return marks;
}

bool *reach_towards(const struct graph *graph, uint32_t goal, bool passes_watched)
{
	bool *marks = xcalloc(graph->count + 1, sizeof(*marks));
	/* The edges into each node as lists. Edge 2 * index + taken is numbered from 1, so that 0 ends a list. */
	cleanup_free uint32_t *first = xcalloc(graph->count + 1, sizeof(*first));
	cleanup_free uint32_t *next = xcalloc(2 * (size_t)graph->count + 1, sizeof(*next));
	cleanup_vec u64_vec pending = { 0 };

	for (uint32_t edge = 0; edge < 2 * graph->count; edge++) {
		uint32_t to = node_successor(graph, edge / 2, edge % 2);

		if (to == NO_NODE || (graph->nodes[edge / 2].watch && !passes_watched))
			continue;
		next[edge + 1] = first[to];
		first[to] = edge + 1;
	}
	marks[*vec_push(&pending, goal)] = true;
	while (pending.count)
		for (uint32_t edge = first[pending.items[--pending.count]]; edge; edge = next[edge])
			if (!marks[(edge - 1) / 2])
				marks[*vec_push(&pending, (edge - 1) / 2)] = true;
	return marks;
}

/* Appends some way from `fork` to `goal`, the goal first. Appends nothing if there is none. */
static void find_way(const struct graph *graph, uint32_t fork, uint32_t goal, const bool *leads, u64_vec *way)
{
	cleanup_free uint32_t *before = xcalloc(graph->count + 1, sizeof(*before)); /* plus 1 */
	cleanup_vec u64_vec queue = { 0 };

	before[*vec_push(&queue, fork)] = fork + 1;
	for (size_t i = 0; i < queue.count && !before[goal]; i++) {
		for (int taken = 0; taken < 2; taken++) {
			uint32_t to = node_successor(graph, queue.items[i], taken);

			if (to != NO_NODE && leads[to] && !before[to])
				before[*vec_push(&queue, to)] = queue.items[i] + 1;
		}
	}
	for (uint32_t at = goal; before[goal] && *vec_push(way, at) != fork;)
		at = before[at] - 1;
}

/* Goes along one way. A node on it is passed by all if no detour from before it comes back beyond it. */
uint32_t reach_join(const struct graph *graph, uint32_t fork, uint32_t goal, u64_vec *between)
{
	cleanup_free bool *leads = reach_towards(graph, goal, false);
	cleanup_free uint32_t *places = xcalloc(graph->count + 1, sizeof(*places)); /* on the way, from 1 */
	cleanup_vec u64_vec way = { 0 };
	uint32_t furthest = 0;

	find_way(graph, fork, goal, leads, &way);
	for (size_t i = 0; i < way.count; i++)
		places[way.items[i]] = way.count - i;
	for (size_t left = way.count; left--;) {
		uint32_t here = way.items[left];

		if (furthest == places[here] || !left)
			return here;
		for (size_t i = vec_push(between, here) - between->items; i < between->count; i++) {
			for (int taken = 0; taken < 2; taken++) {
				uint32_t to = node_successor(graph, between->items[i], taken);

				if (to == NO_NODE || !leads[to])
					continue;
				furthest = MAX(furthest, places[to]);
				if (!places[to])
					leads[*vec_push(between, to)] = false;
			}
		}
	}
	return NO_NODE;
}
