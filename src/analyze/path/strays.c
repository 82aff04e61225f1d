#include "analyze/path/strays.h"

#include "analyze/path/fold.h"
#include "analyze/path/listing.h"
#include "base/table.h"
#include "event/function.h"

struct line {
	uint64_t key;
	struct line *next;
};

/* One inlined call, with those inside it. */
struct inlining {
	uint64_t key;
	bool has_decision; /* this and `lines` are known once its function has been surveyed */
	struct line *lines;
};

/* The inlined calls around an instruction, outermost first, and the line of each. */
struct nest {
	size_t count;
	struct level {
		struct inlining *inlining;
		uint64_t line;
	} levels[];
};

struct search {
	struct catalog *catalog;
	struct table nests;	/* by address */
	struct table inlinings; /* by key */
	struct table surveyed;	/* functions and lines */
	struct table ran;	/* lines, and the inlinings that decided something, for each real call */
	struct arena arena;
};

static uint64_t key_with_function(uint64_t key, struct inline_frame frame)
{
	return fold_key(key, frame.function ? hash_string(frame.function) : 0);
}

static struct inlining *inlining_of(struct search *search, uint64_t key)
{
	struct inlining *inlining = table_get(&search->inlinings, key);

	if (!inlining) {
		inlining = arena_new(&search->arena, struct inlining);
		inlining->key = key;
		table_put(&search->inlinings, key, inlining);
	}
	return inlining;
}

static const struct nest *nest_at(struct search *search, uint64_t address)
{
	struct nest *nest = table_get(&search->nests, address);
	const struct place *place;
	uint64_t line;
	size_t count;

	if (nest)
		return nest;
	place = catalog_place(search->catalog, address);
	count = shown_frame_count(place) - 1;
	nest = arena_alloc(&search->arena, sizeof(*nest) + count * sizeof(*nest->levels));
	line = fold_key(key_with_function(0, shown_frame(place, 0)), shown_frame(place, 0).line);
	for (; nest->count < count; nest->count++) {
		struct inline_frame frame = shown_frame(place, nest->count + 1);
		struct inlining *inlining = inlining_of(search, key_with_function(line, frame));

		line = fold_key(inlining->key, frame.line);
		nest->levels[nest->count] = (struct level){ inlining, line };
	}
	table_put(&search->nests, address, nest);
	return nest;
}

/* False if it was there already. */
static bool note(struct table *set, uint64_t key)
{
	if (table_get(set, key))
		return false;
	table_put(set, key, set);
	return true;
}

static bool is_decision(const struct instruction *instruction)
{
	return instruction->flow == FLOW_JCC || instruction_is_call(instruction);
}

static void survey_instruction(struct search *search, const struct instruction *instruction)
{
	const struct nest *nest = nest_at(search, instruction->address);

	for (const struct level *level = nest->levels; level < nest->levels + nest->count; level++) {
		struct line line = { level->line, level->inlining->lines };

		level->inlining->has_decision |= is_decision(instruction);
		if (note(&search->surveyed, level->line))
			level->inlining->lines = arena_memdup(&search->arena, &line, sizeof(line));
	}
}

static void survey_function(struct search *search, uint64_t address)
{
	const struct symbol *symbol = catalog_symbol(search->catalog, address);
	struct function function;

	if (!symbol || !note(&search->surveyed, symbol->start))
		return;
	/* What decodes before a failure is still of use. */
	error_free(function_decode(search->catalog, symbol, &function));
	vec_each (instruction, &function.instructions)
		survey_instruction(search, instruction);
	function_free(&function);
}

/* A jump through a table or to another function is the work of that very line too. */
static bool has_decided(const struct executed *executed, const struct executed *next)
{
	const struct branch *taken = executed->taken;

	if (is_decision(&executed->instruction))
		return true;
	return taken && taken->kind != BRANCH_RETURN &&
	       (taken->kind != BRANCH_REL_JMP || taken->opaque || (next && next->depth != executed->depth));
}

static void note_run(struct search *search, const struct executed *executed, bool decided, uint64_t call)
{
	const struct nest *nest = nest_at(search, executed->instruction.address);

	for (const struct level *level = nest->levels; level < nest->levels + nest->count; level++) {
		note(&search->ran, fold_key(level->line, call));
		if (decided)
			note(&search->ran, fold_key(~level->inlining->key, call));
	}
}

static bool was_entered(struct search *search, const struct inlining *inlining, uint64_t address, uint64_t call)
{
	if (table_get(&search->ran, fold_key(~inlining->key, call)))
		return true;
	survey_function(search, address);
	for (const struct line *line = inlining->lines; line; line = line->next)
		if (!table_get(&search->ran, fold_key(line->key, call)))
			return false;
	return !inlining->has_decision;
}

/* Gives the instructions of each real call a number of their own. */
static void number_calls(const executed_vec *instructions, uint64_t *calls)
{
	cleanup_vec u64_vec callers = { 0 };
	uint64_t call = 0, count = 0;
	int depth = instructions->count ? instructions->items[0].depth : 0;

	vec_each (executed, instructions) {
		for (; depth < executed->depth; depth++) {
			vec_push(&callers, call);
			call = ++count;
		}
		for (; depth > executed->depth; depth--)
			call = callers.count ? callers.items[--callers.count] : ++count;
		*calls++ = call;
	}
}

bool *strays_find(struct catalog *catalog, const executed_vec *instructions)
{
	cleanup_free uint64_t *calls = xcalloc(instructions->count, sizeof(*calls));
	bool *strays = xcalloc(instructions->count, sizeof(*strays));
	const struct executed *all = instructions->items;
	struct search search = { .catalog = catalog };

	number_calls(instructions, calls);
	for (size_t i = 0; i < instructions->count; i++)
		note_run(&search, &all[i], has_decided(&all[i], i + 1 < instructions->count ? &all[i + 1] : NULL),
			 calls[i]);
	for (size_t i = 0; i < instructions->count; i++) {
		uint64_t address = all[i].instruction.address;
		const struct nest *nest = nest_at(&search, address);

		for (size_t level = 0; level < nest->count && !strays[i]; level++)
			strays[i] = !was_entered(&search, nest->levels[level].inlining, address, calls[i]);
	}
	table_free(&search.nests);
	table_free(&search.inlinings);
	table_free(&search.surveyed);
	table_free(&search.ran);
	arena_free(&search.arena);
	return strays;
}
