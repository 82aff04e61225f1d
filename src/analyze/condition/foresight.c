#include "analyze/condition/foresight.h"

#include "analyze/condition/replay.h"
#include "analyze/path/site.h"
#include "analyze/why/unseen.h"
#include "event/function.h"

/* Arming a gauge takes time, and a further repeat would place just the right ones. */
#define CONDITIONS_MAX 24
#define UNREACHED SIZE_MAX

/* For each instruction, the one before it on a shortest way from the entry. The caller frees them. */
static size_t *shortest_ways(struct catalog *catalog, const struct function *function)
{
	size_t count = function->instructions.count, *before = xmalloc(count * sizeof(*before));
	cleanup_vec u64_vec queue = { 0 };

	for (size_t i = 0; i < count; i++)
		before[i] = i ? UNREACHED : 0;
	vec_push(&queue, 0);
	for (size_t i = 0; i < queue.count; i++) {
		const struct instruction *instruction = &function->instructions.items[queue.items[i]];
		bool is_call = instruction_is_call(instruction);
		bool goes_on = instruction->flow == FLOW_PLAIN || instruction->flow == FLOW_JCC ||
			       (is_call && !function_never_returns(catalog_symbol(catalog, instruction->target))) ||
			       goes_to_entry_hook(catalog, instruction);
		const uint64_t successors[] = { goes_on ? instruction_end(instruction) : 0,
						is_call ? 0 : instruction->target };

		for (size_t side = 0; side < COUNT_OF(successors); side++) {
			size_t next = function_find(function, successors[side]);

			if (next != SIZE_MAX && before[next] == UNREACHED) {
				before[next] = queue.items[i];
				vec_push(&queue, next);
			}
		}
	}
	return before;
}

static void wish_along_way(struct catalog *catalog, const struct function *function, const size_t *before, size_t goal,
			   gauge_wish_vec *wishes)
{
	cleanup_vec executed_vec way = { 0 };
	cleanup_free struct branch *branches = NULL;
	size_t length = 1;

	for (size_t at = goal; at; at = before[at])
		length++;
	branches = xcalloc(length, sizeof(*branches));
	vec_reserve(&way, length);
	way.count = length;
	for (size_t at = goal, i = length; i-- > 0; at = before[at]) {
		const struct instruction *instruction = &function->instructions.items[at];
		bool jumps = i + 1 < length && way.items[i + 1].instruction.address != instruction_end(instruction);

		branches[i] = (struct branch){ instruction->address, .to = instruction->target };
		way.items[i] = (struct executed){ *instruction, function_bytes(function, instruction),
						  .taken = jumps ? &branches[i] : NULL };
	}
	condition_wish(catalog, &way, length - 1, wishes);
}

static void list_conditions(struct catalog *catalog, const struct function *function, int code, u64_vec *addresses)
{
	vec_each (instruction, &function->instructions)
		if (instruction->flow == FLOW_JCC ||
		    arch.computation(function_bytes(function, instruction), instruction->size).condition !=
			    CONDITION_OTHER)
			vec_push(addresses, instruction->address);
	if (code && addresses->count > CONDITIONS_MAX) {
		cleanup_vec suspect_vec suspects = { 0 };

		addresses->count = 0;
		suspects_of(catalog, function->parts[0].symbol, failure_with(code), &suspects);
		vec_each (suspect, &suspects)
			vec_push(addresses, suspect->address);
	}
}

/* Any look-up may have found the object that the failure is about. */
static void wish_for_results(struct catalog *catalog, const struct function *function, gauge_wish_vec *wishes)
{
	vec_each (instruction, &function->instructions) {
		const struct type *prototype =
			instruction->flow == FLOW_REL_CALL
				? prototype_of(catalog, catalog_symbol(catalog, instruction->target))
				: NULL;

		if (prototype)
			wish_for_object(prototype->target, instruction_end(instruction), arch.results[0], wishes);
	}
}

void foresee_wishes(struct catalog *catalog, const struct symbol *function, int code, gauge_wish_vec *wishes)
{
	cleanup(function_free) struct function decoded = { 0 };
	struct error *error = function_decode(catalog, function, &decoded);
	cleanup_vec u64_vec conditions = { 0 };
	cleanup_free size_t *before = NULL;

	error_free(error);
	if (error || !decoded.instructions.count)
		return;
	before = shortest_ways(catalog, &decoded);
	list_conditions(catalog, &decoded, code, &conditions);
	/* The way to the entry itself still gives the objects among the parameters. */
	wish_along_way(catalog, &decoded, before, 0, wishes);
	wish_for_results(catalog, &decoded, wishes);
	for (size_t i = 0; conditions.count <= CONDITIONS_MAX && i < conditions.count; i++) {
		size_t goal = function_find(&decoded, conditions.items[i]);

		if (goal != SIZE_MAX && before[goal] != UNREACHED)
			wish_along_way(catalog, &decoded, before, goal, wishes);
	}
}
