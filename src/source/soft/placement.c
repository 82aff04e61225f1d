/*
 * Which nodes get a probe. It starts with one on every conditional jump, adds some near the forks that can take
 * none, and then drops each whose outcome the next observation gives away. That is about every second one.
 */
#include "source/soft/probed_function.h"

struct placer {
	struct probed_function *probed;
	struct outlook taken, not_taken;
	vec(uint32_t) inferred; /* the forks that are not watched, and yet decided */
};

static bool is_ambiguous(struct placer *placer, uint32_t fork)
{
	const struct graph *graph = &placer->probed->graph;

	outlook_from(&placer->taken, graph, &graph->nodes[fork], true);
	outlook_from(&placer->not_taken, graph, &graph->nodes[fork], false);
	if (placer->taken.anything || placer->not_taken.anything || (placer->taken.ends && placer->not_taken.ends))
		return true;
	vec_each (node, &placer->taken.watched)
		if (outlook_has(&placer->not_taken, *node))
			return true;
	return false;
}

/* Tries a probe on each instruction of the straight code from `index` on. */
static bool watch_side(struct placer *placer, uint32_t fork, uint32_t index)
{
	struct probed_function *probed = placer->probed;

	for (; index != NO_NODE && !probed->graph.nodes[index].watch; index = probed->graph.nodes[index].next) {
		struct node *node = &probed->graph.nodes[index];

		if (probed->sites[index].possible == WATCH_PASSAGE) {
			node->watch = WATCH_PASSAGE;
			if (!is_ambiguous(placer, fork))
				return true;
			node->watch = WATCH_NONE;
			return false;
		}
		if (node_forks(node) && node->kind != BRANCH_FAR)
			break;
	}
	return false;
}

/* The side that is taken is the rare one for a jump label and for a fault, so a probe costs least there. */
static bool decide_from_nearby(struct placer *placer, uint32_t fork)
{
	const struct node *node = &placer->probed->graph.nodes[fork];

	return !is_ambiguous(placer, fork) || watch_side(placer, fork, node->jump) ||
	       watch_side(placer, fork, node->next);
}

static void try_to_infer(struct placer *placer, uint32_t fork)
{
	struct node *node = &placer->probed->graph.nodes[fork];
	bool ambiguous;

	node->watch = WATCH_NONE;
	ambiguous = is_ambiguous(placer, fork);
	for (size_t i = placer->inferred.count; i-- && !ambiguous;)
		ambiguous = is_ambiguous(placer, placer->inferred.items[i]);
	if (ambiguous)
		node->watch = WATCH_FLAGS;
	else
		vec_push(&placer->inferred, fork);
}

void probed_function_place_probes(struct probed_function *probed)
{
	struct placer placer = { .probed = probed };
	const struct graph *graph = &probed->graph;

	for (uint32_t index = 0; index < graph->count; index++) {
		const struct site_state *site = &probed->sites[index];
		bool tells_more = site->possible == WATCH_FLAGS || site->possible == WATCH_TARGET;

		graph->nodes[index].watch =
			site->placed || (site->reachable && tells_more) ? site->possible : WATCH_NONE;
	}
	/* From the end, so that a fork finds those after it settled. */
	for (uint32_t index = graph->count; index--;)
		if (probed->sites[index].reachable && node_forks(&graph->nodes[index]) && !graph->nodes[index].watch &&
		    decide_from_nearby(&placer, index))
			vec_push(&placer.inferred, index);
	for (uint32_t index = graph->count; probed->flow_is_known && index--;)
		if (graph->nodes[index].watch == WATCH_FLAGS && !probed->sites[index].placed)
			try_to_infer(&placer, index);
	outlook_free(&placer.taken);
	outlook_free(&placer.not_taken);
	vec_free(&placer.inferred);
}

uint64_t probed_function_probe_address(const struct probed_function *probed, uint32_t index)
{
	return probed->graph.nodes[index - probed->sites[index].probed_early].address;
}

size_t probed_function_probe_count(const struct probed_function *probed)
{
	size_t count = 1;

	for (uint32_t index = 0; index < probed->graph.count; index++)
		count += probed->graph.nodes[index].watch != WATCH_NONE;
	return probed->dropped ? 0 : count;
}
