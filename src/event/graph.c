#include "event/graph.h"

#include "base/search.h"

uint32_t graph_node_at(const struct graph *graph, uint64_t address)
{
	/* Cold parts come last wherever they lie, so the nodes are sorted only within the first part. */
	uint32_t low = count_leading(i, graph->count, graph->nodes[i].address - graph->start < address - graph->start);

	if (low < graph->count && graph->nodes[low].address == address)
		return low;
	for (uint32_t index = graph->count; index--;)
		if (graph->nodes[index].address == address)
			return index;
	return NO_NODE;
}

static void take_branch(struct outlook *outlook, const struct node *node)
{
	if (node->jump != NO_NODE)
		vec_push(&outlook->pending, node->jump);
	else if (node->kind == BRANCH_IND_JMP && node->next == NO_NODE)
		outlook->anything = true;
	else
		outlook->ends = true;
}

static void begin_visit(struct outlook *outlook, const struct graph *graph)
{
	if (!++outlook->visit) {
		outlook->visits.count = 0;
		outlook->visit = 1;
	}
	while (outlook->visits.count < graph->count)
		vec_push(&outlook->visits, 0);
	outlook->watched.count = 0;
	outlook->ends = outlook->anything = false;
}

void outlook_from(struct outlook *outlook, const struct graph *graph, const struct node *fork, bool taken)
{
	begin_visit(outlook, graph);
	if (taken)
		take_branch(outlook, fork);
	else
		vec_push(&outlook->pending, fork->next);
	while (outlook->pending.count) {
		uint32_t index = outlook->pending.items[--outlook->pending.count];

		for (; index != NO_NODE && outlook->visits.items[index] != outlook->visit;
		     index = graph->nodes[index].next) {
			const struct node *node = &graph->nodes[index];

			outlook->visits.items[index] = outlook->visit;
			if (node->watch) {
				vec_push(&outlook->watched, index);
				break;
			}
			if (node_jumps(node))
				take_branch(outlook, node);
		}
	}
}

bool outlook_has(const struct outlook *outlook, uint32_t node)
{
	return outlook->anything || (node == NO_NODE ? outlook->ends : outlook->visits.items[node] == outlook->visit);
}

void outlook_free(struct outlook *outlook)
{
	vec_free(&outlook->watched);
	vec_free(&outlook->visits);
	vec_free(&outlook->pending);
}
