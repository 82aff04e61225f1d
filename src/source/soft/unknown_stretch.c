#include "source/soft/unknown_stretch.h"

#include "arch/arch.h"
#include "event/reach.h"

static void add_effects(struct catalog *catalog, const struct node *node, struct gap_effects *gap)
{
	const struct symbol *part = catalog_symbol(catalog, node->address);
	const uint8_t *code = part ? catalog_code(catalog, part) : NULL;
	struct effects effects;
	bool writes;

	if (!code || node->address - part->start + node->size > part->size || node->kind == BRANCH_FAR) {
		*gap = (struct gap_effects){ 0 };
		return;
	}
	effects = instruction_effects(code + (node->address - part->start), node->size);
	writes = effects.operation != OPERATION_NONE && effects.operation != OPERATION_COMPARE &&
		 effects.operation != OPERATION_TEST;
	gap->spared &= ~effects.clobbers & ~(node_is_call(node) ? arch.caller_saved : 0);
	if (writes && effects.target.kind == OPERAND_REGISTER)
		gap->spared &= ~CPU_BIT(effects.target.base);
	if (effects.operation == OPERATION_EXCHANGE && effects.source.kind == OPERAND_REGISTER)
		gap->spared &= ~CPU_BIT(effects.source.base);
	if (effects.operation >= OPERATION_PUSH && effects.operation <= OPERATION_LEAVE)
		gap->spared &= ~CPU_BIT(arch.stack_pointer);
	if (writes && effects.target.kind == OPERAND_MEMORY)
		gap->spares_stack = false;
}

struct unknown_stretch unknown_stretch_after(struct catalog *catalog, const struct graph *graph, uint32_t fork,
					     uint32_t goal)
{
	const uint64_t question[] = { (uintptr_t)unknown_stretch_after, graph->first_site, fork, goal };
	uint64_t key = hash_bytes(question, sizeof(question));
	const struct unknown_stretch *known = catalog_recall(catalog, key);
	struct unknown_stretch stretch = { .effects = { UINT16_MAX, true } };
	cleanup_vec u64_vec between = { 0 };

	if (known)
		return *known;
	stretch.join = reach_join(graph, fork, goal == NO_NODE ? graph_exit(graph) : goal, &between);
	stretch.join = stretch.join == graph_exit(graph) ? NO_NODE : stretch.join;
	vec_each (index, &between)
		if (*index != graph_exit(graph))
			add_effects(catalog, &graph->nodes[*index], &stretch.effects);
	catalog_remember(catalog, key, &stretch, sizeof(stretch));
	return stretch;
}
