#include "source/lbr/returns.h"

#include "event/function.h"

/* A call that leads to more functions than this is taken to lead to any. */
#define VISITED_MAX 24
#define THUNK_INSTRUCTIONS_MAX 4

struct search {
	struct catalog *catalog;
	const struct symbol *callee;
	const struct symbol *visited[VISITED_MAX];
	size_t visited_count;
};

/* Whether the instructions after the one at `position` lead to `goal`, or to a way out, if every call returns. */
static bool leads_to(struct catalog *catalog, const struct function *function, size_t position, uint64_t goal)
{
	for (size_t left = function->instructions.count; left; left--) {
		const struct instruction *instruction = &function->instructions.items[position];

		if (instruction->flow == FLOW_REL_CALL &&
		    function_never_returns(catalog_symbol(catalog, instruction->target)))
			return false;
		if (instruction->flow == FLOW_REL_JMP && function_part_at(function, instruction->target))
			position = function_find(function, instruction->target);
		else if (instruction->flow == FLOW_PLAIN || instruction->flow == FLOW_JCC ||
			 instruction_is_call(instruction))
			position++;
		else
			return !goal && (instruction->flow == FLOW_RETURN || instruction->flow == FLOW_REL_JMP);
		if (position >= function->instructions.count)
			return false;
		if (function->instructions.items[position].address == goal)
			return true;
	}
	return false;
}

/* NULL for a call through a pointer. */
static const struct symbol *called_by(struct catalog *catalog, const struct instruction *call)
{
	struct site to = call->target ? site_called_at(catalog, call->target) : (struct site){ 0 };

	return site_in_thunk(&to) ? NULL : to.symbol;
}

static bool may_end_with_callee(struct search *search, const struct symbol *function);

static bool has_last_call_of_callee(struct search *search, const struct symbol *symbol)
{
	cleanup(function_free) struct function function = { 0 };
	struct error *error = function_decode(search->catalog, symbol, &function);

	error_free(error);
	for (size_t i = 0; !error && i < function.instructions.count; i++) {
		const struct instruction *instruction = &function.instructions.items[i];

		if (instruction_is_call(instruction) && !goes_to_entry_hook(search->catalog, instruction) &&
		    leads_to(search->catalog, &function, i, 0) &&
		    may_end_with_callee(search, called_by(search->catalog, instruction)))
			return true;
	}
	return error;
}

/* Whether a call of `function` can come to its end straight from the callee's. */
static bool may_end_with_callee(struct search *search, const struct symbol *function)
{
	struct tail_group group;

	for (size_t i = 0; i < search->visited_count; i++)
		if (search->visited[i] == function)
			return false;
	if (!function || search->visited_count == VISITED_MAX)
		return true;
	search->visited[search->visited_count++] = function;
	group = tail_group_of(search->catalog, function);
	if (group.is_open || tail_group_holds(&group, search->callee))
		return true;
	for (size_t i = 0; i < group.count; i++)
		if (has_last_call_of_callee(search, group.functions[i]))
			return true;
	return false;
}

/* Whether a function that can jump to the callee can also call it last. */
static bool has_longer_way(struct search *search, const struct tail_group *group)
{
	if (same_function(group->functions[0], search->callee))
		return false;
	for (size_t i = 0; i < group->count; i++)
		if (!same_function(group->functions[i], search->callee) &&
		    has_last_call_of_callee(search, group->functions[i]))
			return true;
	return group->is_open;
}

void return_sites_find(struct catalog *catalog, const struct symbol *caller, uint64_t goal, const struct symbol *callee,
		       return_site_vec *sites)
{
	cleanup(function_free) struct function function = { 0 };

	error_free(function_decode(catalog, caller, &function));
	for (size_t i = 0; i < function.instructions.count; i++) {
		const struct instruction *call = &function.instructions.items[i];
		struct search search = { .catalog = catalog, .callee = callee };
		const struct symbol *called;
		struct tail_group group = { 0 };

		if (!instruction_is_call(call) || goes_to_entry_hook(catalog, call) ||
		    !leads_to(catalog, &function, i, goal))
			continue;
		called = called_by(catalog, call);
		if (called)
			group = tail_group_of(catalog, called);
		if (tail_group_holds(&group, callee))
			vec_push(sites, { instruction_end(call), !has_longer_way(&search, &group) });
		else if (may_end_with_callee(&search, called))
			vec_push(sites, { instruction_end(call), false });
	}
}

bool is_retpoline(struct catalog *catalog, const struct site *thunk)
{
	struct site at = *thunk;
	struct instruction instruction;

	for (int i = 0; i < THUNK_INSTRUCTIONS_MAX && site_decode(catalog, &at, &instruction); i++) {
		if (instruction.flow != FLOW_PLAIN)
			return instruction.flow != FLOW_IND_JMP;
		at.address += instruction.size;
	}
	return true;
}
