/* Turns a decoded function into a graph. */
#include "source/soft/probed_function.h"

#include "arch/arch.h"
#include "base/text.h"
#include "host/provider.h"
#include "match/user_code.h"
#include "match/user_runtimes.h"

struct builder {
	struct probed_function *probed;
	struct catalog *catalog;
	struct function function;
	struct probe_limits limits;
};

static uint32_t node_at(const struct builder *builder, uint64_t address)
{
	size_t index = function_find(&builder->function, address);

	return index == SIZE_MAX ? NO_NODE : index;
}

/* A direct branch to a thunk stands for the branch that the thunk makes. */
static void see_through_thunk(const struct builder *builder, struct node *node, struct site_state *site)
{
	const struct symbol *callee = catalog_symbol(builder->catalog, node->target);
	enum thunk_kind thunk = callee ? arch.thunk_kind(callee->name) : THUNK_NONE;
	bool is_call = node_is_call(node);

	if (is_call && function_never_returns(callee))
		node->next = NO_NODE;
	if (!is_call && thunk == THUNK_RETURN) {
		node->kind = BRANCH_RETURN;
		node->target = 0;
	}
	/* Thunks that the kernel makes at run time have no symbol, and their register is not known. */
	if (callee ? thunk != THUNK_INDIRECT : location_object(node->target))
		return;
	node->kind = is_call ? BRANCH_IND_CALL : BRANCH_IND_JMP;
	node->target = 0;
	site->operand.base = callee ? arch.thunk_register(callee->name) : NO_REGISTER;
	if (!node_forks(node))
		site->possible = site->operand.base == NO_REGISTER ? WATCH_PASSAGE : WATCH_TARGET;
}

static void describe_indirect(const struct builder *builder, const struct instruction *instruction,
			      struct site_state *site)
{
	bool known = arch.branch_operand(function_bytes(&builder->function, instruction), instruction, &site->operand);

	if (instruction->flow == FLOW_IND_CALL && builder->limits.no_indirect_calls)
		site->possible = WATCH_NONE;
	else
		site->possible = known ? WATCH_TARGET : WATCH_NONE;
}

static void describe_condition(const struct builder *builder, const struct instruction *instruction, struct node *node,
			       struct site_state *site)
{
	bool tests_flags =
		arch.branch_condition(function_bytes(&builder->function, instruction), instruction, &node->condition);

	site->possible = WATCH_FLAGS;
	if (!tests_flags || (builder->limits.no_signed_jumps && arch.misjudged_codes >> node->condition & 1))
		site->possible = WATCH_NONE;
}

static void describe(const struct builder *builder, size_t index)
{
	static const enum branch_kind kinds[] = {
		[FLOW_PLAIN] = BRANCH_UNKNOWN,	   [FLOW_JCC] = BRANCH_JCC,	  [FLOW_REL_CALL] = BRANCH_REL_CALL,
		[FLOW_IND_CALL] = BRANCH_IND_CALL, [FLOW_RETURN] = BRANCH_RETURN, [FLOW_IND_JMP] = BRANCH_IND_JMP,
		[FLOW_REL_JMP] = BRANCH_REL_JMP,   [FLOW_FAR] = BRANCH_UNKNOWN,	  [FLOW_TRAP] = BRANCH_UNKNOWN,
	};
	const struct instruction *instruction = &builder->function.instructions.items[index];
	struct node *node = &builder->probed->graph.nodes[index];
	struct site_state *site = &builder->probed->sites[index];
	enum flow flow = instruction->flow;
	/* A warning's ud2 comes back; the int3 that pads code does not. */
	bool goes_on = flow != FLOW_RETURN && flow != FLOW_IND_JMP && flow != FLOW_REL_JMP &&
		       !(flow == FLOW_TRAP && instruction->size == arch.breakpoint_size);

	*node = (struct node){
		.address = instruction->address,
		.target = instruction->target,
		.next = goes_on ? node_at(builder, instruction_end(instruction)) : NO_NODE,
		.jump = NO_NODE,
		.kind = kinds[flow],
		.size = instruction->size,
	};
	*site = (struct site_state){ .operand = { .base = NO_REGISTER, .index = NO_REGISTER } };
	site->possible = flow == FLOW_FAR || flow == FLOW_TRAP ? WATCH_NONE : WATCH_PASSAGE;
	if (flow == FLOW_JCC)
		describe_condition(builder, instruction, node, site);
	if (flow == FLOW_IND_CALL || flow == FLOW_IND_JMP)
		describe_indirect(builder, instruction, site);
	if (node->target && !node_is_call(node) && node->target != builder->probed->symbol->start)
		node->jump = node_at(builder, node->target);
	if (node->target && node->jump == NO_NODE)
		see_through_thunk(builder, node, site);
}

static void add_edge(const struct builder *builder, const struct hidden_edge *edge)
{
	uint32_t index = node_at(builder, edge->from);
	struct node *node;

	if (index == NO_NODE)
		return;
	node = &builder->probed->graph.nodes[index];
	builder->probed->sites[index].possible = WATCH_NONE;
	if (edge->on_fault && (node->kind != BRANCH_UNKNOWN || edge->to == node->address + node->size))
		return;
	node->kind = edge->on_fault ? BRANCH_FAR : BRANCH_REL_JMP;
	node->target = edge->to;
	node->jump = node_at(builder, edge->to);
	node->next = node_at(builder, node->address + node->size);
}

/*
 * To place a probe, the kernel decodes the whole symbol. For a module's last one that includes the zeros up to the end
 * of the page, two at a time, and an odd one out makes it read the next page and oops.
 */
static void avoid_unsafe_part(const struct builder *builder, const struct function_part *part)
{
	const struct symbol *symbol = part->symbol;
	const struct instruction *last;
	uint64_t end;

	if (!part->count || !symbol->module)
		return;
	last = &builder->function.instructions.items[part->first + part->count - 1];
	end = instruction_end(last);
	if (end == symbol->start + symbol->size || end % 2 == 0)
		return;
	for (size_t index = part->first; index < part->first + part->count; index++)
		builder->probed->sites[index].possible = WATCH_NONE;
}

static bool is_jumped_to(const struct graph *graph, uint64_t address)
{
	for (const struct node *node = graph->nodes; node < graph->nodes + graph->count; node++)
		if (node->target == address && !node_is_call(node))
			return true;
	return false;
}

/* Whether the instruction before an indirect call always runs, takes a probe, and leaves the target and stack alone. */
static bool can_watch_early(const struct builder *builder, uint32_t index)
{
	const struct instruction *call = &builder->function.instructions.items[index], *before = call - 1;
	const struct site_state *site = &builder->probed->sites[index];
	struct effects effects;
	unsigned int touched;

	if (index <= builder->probed->graph.entry || site->possible != WATCH_TARGET || before->flow != FLOW_PLAIN ||
	    site[-1].possible != WATCH_PASSAGE || instruction_end(before) != call->address ||
	    is_jumped_to(&builder->probed->graph, call->address))
		return false;
	effects = instruction_effects(function_bytes(&builder->function, before), before->size);
	touched = effects.clobbers | (effects.target.kind == OPERAND_REGISTER ? CPU_BIT(effects.target.base) : 0);
	return effects.operation <= OPERATION_REPLACE && effects.target.kind != OPERAND_OTHER &&
	       !(touched & (CPU_BIT(site->operand.base) | CPU_BIT(arch.stack_pointer)));
}

/*
 * The kernel accepts probes that it then emulates wrongly. It takes some vector instructions for the jumps that have
 * the same opcode, and a direct call to be five bytes long. One with a prefix, such as `cs call
 * __x86_indirect_thunk_r12`, returns into its own last byte.
 */
static void avoid_wrong_emulation(const struct builder *builder, uint32_t index)
{
	const struct instruction *instruction = &builder->function.instructions.items[index];
	struct site_state *site = &builder->probed->sites[index];

	if (arch.kprobe_mistakes(function_bytes(&builder->function, instruction)))
		site->possible = WATCH_NONE;
	if (instruction->flow != FLOW_REL_CALL || instruction->size == arch.call_size)
		return;
	site->probed_early = can_watch_early(builder, index);
	site[site->probed_early ? -1 : 0].possible = WATCH_NONE;
}

/* Whether only no-ops and int3 are left of its part. They follow the ud2 of a BUG, or a call that never returns. */
static bool is_padding(const struct function *function, uint32_t index)
{
	const struct instruction *instruction = &function->instructions.items[index];
	const struct function_part *part = function_part_at(function, instruction->address);

	for (; index < part->first + part->count; index++, instruction++)
		if (!arch.is_filler(function_bytes(function, instruction), instruction))
			return false;
	return true;
}

/* Straight code never runs into an int3, so that is a breakpoint over some other instruction. */
static bool is_breakpoint(const struct builder *builder, uint32_t index)
{
	const struct node *node = &builder->probed->graph.nodes[index];

	return builder->function.instructions.items[index].flow == FLOW_TRAP && node->size == arch.breakpoint_size &&
	       index && node[-1].size > 2 && (node[-1].kind == BRANCH_UNKNOWN || node_forks(&node[-1])) &&
	       !is_padding(&builder->function, index - 1);
}

static struct error *mark_reachable(const struct builder *builder)
{
	struct probed_function *probed = builder->probed;
	const struct graph *graph = &probed->graph;
	cleanup_vec u64_vec pending = { 0 };
	bool jumps_anywhere = false;

	vec_push(&pending, graph->entry);
	while (pending.count) {
		for (uint32_t index = pending.items[--pending.count];
		     index != NO_NODE && !probed->sites[index].reachable; index = graph->nodes[index].next) {
			const struct node *node = &graph->nodes[index];

			if (is_breakpoint(builder, index))
				return error_new("something else has put a breakpoint in it");
			probed->sites[index].reachable = true;
			jumps_anywhere |= node->kind == BRANCH_IND_JMP;
			if (node->jump != NO_NODE)
				vec_push(&pending, node->jump);
		}
	}
	for (uint32_t index = graph->entry; jumps_anywhere && index < graph->count; index++)
		probed->sites[index].reachable = true;
	return NULL;
}

static void describe_all(struct builder *builder, struct arena *arena)
{
	struct probed_function *probed = builder->probed;
	struct graph *graph = &probed->graph;

	graph->start = probed->symbol->start;
	graph->count = builder->function.instructions.count;
	graph->nodes = arena_alloc(arena, graph->count * sizeof(*graph->nodes));
	probed->sites = arena_alloc(arena, graph->count * sizeof(*probed->sites));
	for (size_t index = 0; index < graph->count; index++)
		describe(builder, index);
}

static struct error *build(struct builder *builder, const hidden_edge_vec *hidden_edges, struct arena *arena)
{
	struct probed_function *probed = builder->probed;
	const struct symbol *symbol = probed->symbol;
	struct graph *graph = &probed->graph;
	size_t hook_end = arch.hook_site_end(builder->function.parts[0].code, symbol->size);

	if (!hook_end && !builder->limits.needs_no_hook_site)
		return error_new("it has no ftrace site");
	probed->entry_site = symbol->start + (hook_end ? hook_end - arch.call_size : 0);
	graph->entry = node_at(builder, symbol->start + hook_end);
	if (graph->entry == NO_NODE)
		return error_new("it has no code after its ftrace site");
	describe_all(builder, arena);
	for (size_t part = 0; part < builder->function.part_count; part++)
		avoid_unsafe_part(builder, &builder->function.parts[part]);
	probed->flow_is_known = hidden_edges;
	for (size_t part = 0; hidden_edges && part < builder->function.part_count; part++) {
		struct edge_span span = hidden_edges_from(hidden_edges, builder->function.parts[part].symbol);

		for (const struct hidden_edge *edge = span.begin; edge != span.end; edge++)
			add_edge(builder, edge);
	}
	for (uint32_t index = 0; index < graph->count; index++)
		avoid_wrong_emulation(builder, index);
	return mark_reachable(builder);
}

struct error *probed_function_build(struct probed_function *probed, struct catalog *catalog,
				    const hidden_edge_vec *hidden_edges, struct probe_limits limits,
				    struct arena *arena)
{
	struct builder builder = { .probed = probed, .catalog = catalog, .limits = limits };
	struct error *error = function_decode(catalog, probed->symbol, &builder.function);
	struct edge_span span =
		hidden_edges ? hidden_edges_from(hidden_edges, probed->symbol) : (struct edge_span){ 0 };

	for (const struct hidden_edge *edge = span.begin; edge != span.end && !error; edge++)
		error = function_add_cold_part(catalog, &builder.function, edge->to);
	error = error ?: build(&builder, hidden_edges, arena);

	function_free(&builder.function);
	return error;
}

/* Uprobes refuse the `notrack jmp *%rax` of a switch, but the `add %rdx,%rax` before it tells as much. */
static void watch_sum_instead(const struct builder *builder, uint32_t index)
{
	const struct instruction *jump = &builder->function.instructions.items[index], *add = jump - 1;
	struct site_state *site = &builder->probed->sites[index];

	if (instruction_end(add) != jump->address || is_jumped_to(&builder->probed->graph, jump->address) ||
	    !arch.fold_addition(function_bytes(&builder->function, add), add, &site->operand))
		return;
	site->possible = WATCH_TARGET;
	site->probed_early = true;
	site[-1].possible = WATCH_NONE;
}

static struct error *build_user(struct builder *builder, struct arena *arena)
{
	struct probed_function *probed = builder->probed;
	const struct function *function = &builder->function;

	if (!function->parts[0].count || !arch.uprobe_can_step(function->parts[0].code, probed->symbol->size))
		return error_new("uprobes cannot run its first instruction");
	probed->entry_site = probed->symbol->start;
	describe_all(builder, arena);
	if (is_jumped_to(&probed->graph, probed->entry_site))
		return error_new("it loops back to its first instruction, so each round looks like a call");
	probed->sites[0].possible = WATCH_NONE;
	for (uint32_t index = 1; index < probed->graph.count; index++) {
		const struct instruction *instruction = &function->instructions.items[index];
		bool has_operand = probed->sites[index].possible == WATCH_TARGET;

		if (arch.uprobe_can_step(function_bytes(function, instruction), instruction->size))
			continue;
		probed->sites[index].possible = WATCH_NONE;
		if (has_operand && index > 1)
			watch_sum_instead(builder, index);
	}
	return mark_reachable(builder);
}

struct error *probed_function_build_user(struct probed_function *probed, struct host *host, struct arena *arena)
{
	struct builder builder = { .probed = probed, .catalog = host_catalog(host) };
	struct error *error = ends_with(probed->symbol->name, "@plt")
				      ? error_new("it is only a stub that jumps into a library")
				      : user_function_decode(host, probed->symbol, &builder.function);

	/* Where an exception may end a call, a probe that is not reached tells nothing. */
	probed->flow_is_known = !object_is_cpp(host, user_object_at(host, probed->symbol->start));
	error = error ?: build_user(&builder, arena);
	function_free(&builder.function);
	return error;
}

size_t probed_function_block_count(const struct probed_function *probed)
{
	const struct graph *graph = &probed->graph;
	cleanup_free bool *leads = xcalloc(graph->count, sizeof(*leads));
	size_t count = 0;

	leads[graph->entry] = true;
	for (uint32_t index = 0; index < graph->count; index++) {
		const struct node *node = &graph->nodes[index];

		if (probed->sites[index].reachable && node->jump != NO_NODE)
			leads[node->jump] = true;
		if (probed->sites[index].reachable && node_forks(node))
			leads[node->next] = true;
	}
	for (uint32_t index = 0; index < graph->count; index++)
		count += leads[index];
	return count;
}

/* As the stack protector's check does. */
static bool leads_to_a_crash(const struct graph *graph, uint32_t index)
{
	return index != NO_NODE && node_is_call(&graph->nodes[index]) && graph->nodes[index].next == NO_NODE;
}

size_t probed_function_condition_count(const struct probed_function *probed)
{
	const struct graph *graph = &probed->graph;
	size_t count = 0;

	for (uint32_t index = 0; index < graph->count; index++) {
		const struct node *node = &graph->nodes[index];

		if (probed->sites[index].reachable && node->kind == BRANCH_JCC &&
		    !leads_to_a_crash(graph, node->jump) && !leads_to_a_crash(graph, node->next))
			count++;
	}
	return count;
}
