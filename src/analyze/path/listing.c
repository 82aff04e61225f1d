/*
 * Compilers interleave the instructions of neighbouring lines. The first pass picks the instructions that stand for
 * their lines; the second makes lines of them, with the calls of inlined functions between.
 */
#include "analyze/path/listing.h"

#include "analyze/path/fold.h"
#include "analyze/path/site.h"
#include "analyze/path/strays.h"
#include "base/table.h"
#include "base/text.h"

/* A line at one depth of calls, as reached through one chain of inlined functions. */
struct spot {
	const struct place *place;
	size_t frames;
	uint64_t turn; /* in which it was last picked */
	size_t pick;
};

/* An instruction at one depth of calls. */
struct visit {
	struct spot *spot;
	uint64_t turn; /* in which it last ran */
};

struct pick {
	const struct executed *executed;
	struct spot *spot;
	uint64_t turn;
	bool after_gap;
	bool early; /* it ran before a branch of an earlier line, so its own place may be yet to come */
	bool dropped;
};

/* The call that is active at one depth. */
struct call {
	uint64_t turn;		    /* changes with each call, and whenever an instruction runs again */
	const struct spot *decided; /* of its last condition or call */
	unsigned int level;
};

/* The function that is open at one level, and its last line. */
struct scope {
	const char *function, *file;
	uint32_t line;
	uint64_t turn;
};

struct lister {
	struct catalog *catalog;
	const executed_vec *instructions;
	struct table visits, spots;
	struct arena arena;
	vec(struct pick) picks, run;
	vec(struct call) calls;
	vec(struct scope) scopes;
	int top_depth;
	uint64_t turns;
	bool gap_pending;
	struct listing listing;
};

struct inline_frame shown_frame(const struct place *place, size_t index)
{
	const struct source_line *source = &place->source;
	struct inline_frame frame = { source->function, source->file, source->line, source->text };

	if (index < source->inlined_count)
		frame = source->inlined[source->inlined_count - 1 - index];
	if (!frame.function && place->symbol)
		frame.function = place->symbol->name;
	if (!frame.line)
		frame.file = NULL;
	return frame;
}

size_t shown_frame_count(const struct place *place)
{
	const char *file = shown_frame(place, 0).file;
	size_t count = 1;

	while (file && count <= place->source.inlined_count && text_equal(shown_frame(place, count).file, file))
		count++;
	return count;
}

/* Whether it calls or jumps to another function. */
static bool leaves_function(struct catalog *catalog, const struct executed *executed)
{
	const struct branch *branch = executed->taken;

	if (!branch || branch->kind == BRANCH_RETURN)
		return false;
	if (branch->opaque || branch_kind_is_call(branch->kind))
		return true;
	return branch->to && !same_function(catalog_symbol(catalog, branch->from), catalog_symbol(catalog, branch->to));
}

static void *find_or_add(struct lister *lister, struct table *table, uint64_t key, size_t size)
{
	void *value = table_get(table, key);

	if (!value) {
		value = arena_alloc(&lister->arena, size);
		table_put(table, key, value);
	}
	return value;
}

static struct visit *visit_of(struct lister *lister, const struct executed *executed)
{
	uint64_t address = executed->instruction.address, key = (uint64_t)executed->depth;
	struct visit *visit = find_or_add(lister, &lister->visits, fold_key(key, address), sizeof(*visit));
	const struct place *place;
	size_t frames;

	if (visit->spot)
		return visit;
	place = catalog_place(lister->catalog, address);
	frames = shown_frame_count(place);
	for (size_t i = 0; i < frames; i++) {
		struct inline_frame frame = shown_frame(place, i);

		key = fold_key(key, frame.function ? hash_string(frame.function) : 0);
		key = fold_key(key, frame.file ? hash_string(frame.file) + frame.line : address);
	}
	visit->spot = find_or_add(lister, &lister->spots, key, sizeof(*visit->spot));
	visit->spot->place = place;
	visit->spot->frames = frames;
	return visit;
}

/* The order of the source, in which an inlined function comes where it is called. */
static int compare_spots(const struct spot *a, const struct spot *b)
{
	for (size_t i = 0; a != b && i < MIN(a->frames, b->frames); i++) {
		uint32_t left = shown_frame(a->place, i).line, right = shown_frame(b->place, i).line;

		if (left != right)
			return ORDER(left, right);
	}
	return ORDER(a->frames, b->frames);
}

static int compare_picks(const void *left, const void *right)
{
	const struct pick *a = left, *b = right;

	return compare_spots(a->spot, b->spot) ?: ORDER(a->executed, b->executed);
}

static bool decides(struct lister *lister, const struct executed *executed)
{
	return executed->instruction.flow == FLOW_JCC ||
	       (executed->taken &&
		(executed->taken->kind != BRANCH_REL_JMP || leaves_function(lister->catalog, executed)));
}

static void add_pick(struct lister *lister, struct pick pick, bool is_needed)
{
	struct spot *spot = pick.spot;
	struct pick *before = spot->turn == pick.turn ? &lister->picks.items[spot->pick] : NULL;

	if (!is_needed && ((before && !before->early) || !shown_frame(spot->place, 0).file))
		return;
	if (before && before->early && !before->after_gap)
		before->dropped = true;
	pick.after_gap = lister->gap_pending;
	lister->gap_pending = false;
	spot->turn = pick.turn;
	spot->pick = lister->picks.count;
	vec_push(&lister->picks, pick);
}

/*
 * Code of a later line before a condition or call is either a loop's body or work done ahead for a line that may never
 * be reached, such as the value of `return 0`. It is the latter where both the source and the code go forward.
 */
static bool goes_forward(const struct call *call, const struct pick *last)
{
	const struct instruction *branch = &last->executed->instruction;

	return (instruction_is_call(branch) || (branch->flow == FLOW_JCC && branch->target > branch->address)) &&
	       (!call->decided || compare_spots(call->decided, last->spot) < 0);
}

static struct call *call_of(const struct lister *lister, const struct executed *executed)
{
	return &lister->calls.items[executed->depth - lister->top_depth];
}

/* Ends a run of plain instructions. `last` is the condition, call or return after them, or NULL. */
static void end_run(struct lister *lister, const struct pick *last)
{
	vec_sort(&lister->run, compare_picks);
	vec_each (pick, &lister->run) {
		if (last && pick->spot == last->spot)
			continue;
		pick->early = last && compare_spots(pick->spot, last->spot) > 0;
		if (!pick->early || !goes_forward(call_of(lister, last->executed), last))
			add_pick(lister, *pick, false);
	}
	lister->run.count = 0;
	if (!last)
		return;
	add_pick(lister, *last, true);
	call_of(lister, last->executed)->decided = last->spot;
}

static void pick_instructions(struct lister *lister)
{
	cleanup_free bool *strays = strays_find(lister->catalog, lister->instructions);
	int depth = lister->top_depth;

	vec_each (executed, lister->instructions) {
		struct call *call = call_of(lister, executed);
		struct visit *visit = visit_of(lister, executed);
		bool is_stray = strays[executed - lister->instructions->items];
		struct pick pick;

		if (executed->after_gap || executed->depth > depth || !call->turn || visit->turn == call->turn) {
			end_run(lister, NULL);
			call->turn = ++lister->turns;
		}
		if (executed->depth > depth)
			call->decided = NULL;
		lister->gap_pending |= executed->after_gap;
		depth = executed->depth;
		visit->turn = call->turn;
		pick = (struct pick){ .executed = executed, .spot = visit->spot, .turn = call->turn };
		if (decides(lister, executed) && (!is_stray || leaves_function(lister->catalog, executed))) {
			end_run(lister, &pick);
			continue;
		}
		if (!is_stray)
			vec_push(&lister->run, pick);
		if (executed->taken)
			end_run(lister, NULL);
	}
	end_run(lister, NULL);
}

/* Makes a frame of the pick the current line of its level. That may need no new line. */
static void enter_frame(struct lister *lister, const struct pick *pick, size_t index, unsigned int level)
{
	struct inline_frame frame = shown_frame(pick->spot->place, index);
	bool is_leaf = index + 1 == pick->spot->frames, is_open, is_current;
	struct scope *scope;

	while (lister->scopes.count <= level)
		vec_push(&lister->scopes, (struct scope){ 0 });
	scope = &lister->scopes.items[level];
	is_open = scope->turn && text_equal(scope->function, frame.function);
	is_current = is_open && frame.file && scope->line == frame.line && text_equal(scope->file, frame.file);
	if (is_current && !lister->gap_pending &&
	    (!is_leaf || (scope->turn == pick->turn && level + 1 == lister->scopes.count)))
		return;
	*scope = (struct scope){ frame.function, frame.file, frame.line, pick->turn };
	lister->scopes.count = level + 1;
	vec_push(&lister->listing.lines, (struct listed_line){
						 .source = frame,
						 .address = pick->executed->instruction.address,
						 .level = level,
						 .is_inlined = index,
						 .opens_function = !is_open,
						 .after_gap = lister->gap_pending,
						 .first_mark = lister->listing.marks.count,
					 });
	lister->gap_pending = false;
}

static void add_marks(struct lister *lister, const struct executed *executed)
{
	const struct executed *next = executed == vec_last(lister->instructions) ? NULL : executed + 1;
	uint64_t address = executed->instruction.address;

	if (executed->instruction.flow == FLOW_JCC)
		vec_push(&lister->listing.marks,
			 (struct mark){ executed->taken ? MARK_TAKEN : MARK_NOT_TAKEN, address, 0 });
	if (leaves_function(lister->catalog, executed) && (executed->taken->opaque || !next || next->after_gap))
		vec_push(&lister->listing.marks, (struct mark){ MARK_CALL, address, executed->taken->to });
}

static void list_picks(struct lister *lister)
{
	struct listing *listing = &lister->listing;
	int depth = lister->top_depth;

	lister->gap_pending = false;
	vec_each (pick, &lister->picks) {
		struct call *call = call_of(lister, pick->executed);

		if (pick->dropped)
			continue;
		for (unsigned int level = lister->scopes.count; level && depth < pick->executed->depth; level++)
			lister->calls.items[++depth - lister->top_depth].level = level;
		depth = pick->executed->depth;
		lister->gap_pending = pick->after_gap;
		for (size_t i = 0; i < pick->spot->frames; i++)
			enter_frame(lister, pick, i, call->level + i);
		add_marks(lister, pick->executed);
	}
	vec_each (line, &listing->lines)
		line->mark_count = (line == vec_last(&listing->lines) ? listing->marks.count : line[1].first_mark) -
				   line->first_mark;
}

/* The call that enters the traced function would put all of it under the headings of its caller. */
static executed_vec without_entry(const executed_vec *all)
{
	bool has_entry = all->count > 1 && all->items[0].depth < 0 && !all->items[0].after_gap && !all->items[1].depth;

	return has_entry ? (executed_vec){ .items = all->items + 1, .count = all->count - 1 } : *all;
}

struct listing listing_of(struct catalog *catalog, const executed_vec *instructions)
{
	const executed_vec own = without_entry(instructions);
	struct lister lister = { .catalog = catalog, .instructions = &own };

	lister.top_depth = own.count ? own.items[0].depth : 0;
	vec_each (executed, &own)
		lister.top_depth = MIN(lister.top_depth, executed->depth);
	vec_each (executed, &own)
		while (lister.calls.count <= (size_t)(executed->depth - lister.top_depth))
			vec_push(&lister.calls, (struct call){ .level = lister.calls.count });
	pick_instructions(&lister);
	list_picks(&lister);
	table_free(&lister.visits);
	table_free(&lister.spots);
	arena_free(&lister.arena);
	vec_free(&lister.picks);
	vec_free(&lister.run);
	vec_free(&lister.calls);
	vec_free(&lister.scopes);
	return lister.listing;
}

void listing_free(struct listing *listing)
{
	vec_free(&listing->lines);
	vec_free(&listing->marks);
}
