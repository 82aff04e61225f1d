#include "source/breakpoints/split.h"

#include "event/reach.h"

#define SUSPECTS_MAX 96
#define NEGLIGIBLE_WEIGHT 0.001

/* What a breakpoint on a node may show of one call. */
enum sign {
	SIGN_NOT_HIT = 1 << 0,
	SIGN_NOT_TAKEN = 1 << 1,
	SIGN_TAKEN = 1 << 2,
};

struct weighed {
	uint32_t node;
	double weight;
	uint8_t *signs; /* for each node, if this suspect decided */
};

struct splitter {
	struct graph graph; /* nothing in it is watched */
	const struct probed_function *function;
	vec(struct weighed) suspects;
	bool *are_parted; /* for each pair */
};

/* Marks the nodes that every way from `start` to `goal` passes. */
static void mark_unavoidable(const struct graph *graph, uint32_t start, uint32_t goal, bool *marks)
{
	cleanup_vec u64_vec between = { 0 };

	for (uint32_t at = start; at != NO_NODE && at != goal && at != graph_exit(graph) && !marks[at];) {
		marks[at] = true;
		if (node_forks(&graph->nodes[at]))
			at = reach_join(graph, at, goal, &between);
		else
			at = node_successor(graph, at, node_jumps(&graph->nodes[at]));
		between.count = 0;
	}
}

static uint8_t *signs_of(const struct graph *graph, uint32_t suspect, bool taken)
{
	uint32_t doomed = node_successor(graph, suspect, taken && node_forks(&graph->nodes[suspect]));
	cleanup_free bool *before = reach_towards(graph, suspect, true);
	cleanup_free bool *after = reach_from(graph, doomed, true);
	cleanup_free bool *is_passed = xcalloc(graph->count + 1, sizeof(*is_passed));
	uint8_t *signs = xcalloc(graph->count, sizeof(*signs));

	mark_unavoidable(graph, graph->entry, suspect, is_passed);
	for (uint32_t index = 0; index < graph->count; index++) {
		signs[index] = is_passed[index] ? 0 : SIGN_NOT_HIT;
		for (int side = 0; side < 2; side++) {
			uint32_t to = node_successor(graph, index, side);

			if (to != NO_NODE && (after[index] || before[to]))
				signs[index] |= side ? SIGN_TAKEN : SIGN_NOT_TAKEN;
		}
	}
	signs[suspect] = taken ? SIGN_TAKEN : SIGN_NOT_TAKEN;
	return signs;
}

/* How much a breakpoint on the node adds. With `keeps` it counts as placed from now on. */
static double part_at(struct splitter *splitter, uint32_t node, bool keeps)
{
	const struct weighed *all = splitter->suspects.items;
	size_t count = splitter->suspects.count;
	double gain = 0;

	for (size_t a = 0; a < count; a++) {
		for (size_t b = 0; b < a; b++) {
			uint8_t first = all[a].signs[node], second = all[b].signs[node];

			if (splitter->are_parted[a * count + b] || first == second)
				continue;
			/* Signs that overlap tell the two apart only for some calls. */
			gain += all[a].weight * all[b].weight * (first & second ? 0.1 : 1);
			splitter->are_parted[a * count + b] = keeps && !(first & second);
		}
	}
	return gain;
}

static bool holds(const u64_vec *nodes, uint32_t node)
{
	vec_each (each, nodes)
		if (*each == node)
			return true;
	return false;
}

/* A suspect is preferred, since a call that is seen there needs no further turn. */
static uint32_t best_node(struct splitter *splitter, const u64_vec *chosen)
{
	uint32_t best = NO_NODE;
	double best_gain = 0;

	for (uint32_t index = 0; index < splitter->graph.count; index++) {
		double own = 0, gain;

		vec_each (suspect, &splitter->suspects)
			own += suspect->node == index ? suspect->weight : 0;
		if (holds(chosen, index) || (splitter->function->sites[index].possible != WATCH_FLAGS && !own))
			continue;
		gain = part_at(splitter, index, false) + own * own / 8;
		if (gain > best_gain) {
			best = index;
			best_gain = gain;
		}
	}
	return best;
}

void split_suspects(const struct probed_function *function, const aimed_suspect_vec *suspects, size_t count,
		    u64_vec *nodes)
{
	cleanup_free struct node *bare = xmemdup(function->graph.nodes, function->graph.count * sizeof(*bare));
	struct splitter splitter = { function->graph, .function = function };

	splitter.graph.nodes = bare;
	for (uint32_t index = 0; index < function->graph.count; index++)
		bare[index].watch = WATCH_NONE;
	vec_each (suspect, suspects) {
		uint32_t node = graph_node_at(&splitter.graph, suspect->address);

		if (node != NO_NODE && suspect->weight > NEGLIGIBLE_WEIGHT && splitter.suspects.count < SUSPECTS_MAX)
			vec_push(&splitter.suspects,
				 { node, suspect->weight, signs_of(&splitter.graph, node, suspect->holds) });
	}
	splitter.are_parted = xcalloc(splitter.suspects.count * splitter.suspects.count + 1, sizeof(bool));
	for (size_t i = 0; i < MIN(count, splitter.suspects.count); i++) {
		uint32_t node = splitter.suspects.count <= count ? splitter.suspects.items[i].node
								 : best_node(&splitter, nodes);

		if (node != NO_NODE)
			part_at(&splitter, *vec_push(nodes, node), true);
	}
	vec_each (suspect, &splitter.suspects)
		free(suspect->signs);
	vec_free(&splitter.suspects);
	free(splitter.are_parted);
}
