#include "source/lbr/stretch.h"

#include "analyze/path/entry.h"
#include "base/table.h"
#include "event/function.h"
#include "source/lbr/returns.h"

/* By then a walk has met the goal a second time, if its loop holds it. */
#define WALK_INSTRUCTIONS_MAX 4096
/* For all walks from one position. */
#define INSTRUCTIONS_MAX 32768
/* A thunk's own jump comes this soon. */
#define THUNK_REACH 16

struct search {
	struct stretch *stretch;
	size_t origin, instructions;
	branch_vec trail;
};

struct walker {
	struct site at;
	struct open_calls calls;
	size_t trail_count, instructions;
	bool after_gap, has_switched_label;
	/* If not 0, it is on a guess of where the goal's function went on, and has to find the goal in that call. */
	uint32_t confined_to;
	uint64_t landmark;	/* a hash of where it was when `instructions` last was a power of two */
	uint64_t first_arrival; /* a hash of where it met the goal, or 0 */
};

static void walk_on(struct search *search, struct walker walker);

static bool push(struct open_calls *calls, uint64_t returns_to)
{
	if (!returns_to && calls->count && !calls->returns_to[calls->count - 1])
		return true;
	if (calls->count == OPEN_CALLS_MAX)
		return false;
	calls->returns_to[calls->count++] = returns_to;
	return true;
}

static int least_depth(const struct open_calls *calls)
{
	int depth = 0;

	for (uint32_t i = 0; i < calls->count; i++)
		depth += calls->returns_to[i] || !i;
	return depth;
}

static void add_branch(struct search *search, struct walker *walker, struct branch branch)
{
	branch.depth = least_depth(&walker->calls);
	branch.after_gap = take(walker->after_gap);
	search->trail.count = MIN(search->trail.count, walker->trail_count);
	vec_push(&search->trail, branch);
	walker->trail_count = search->trail.count;
}

static void add_walk(struct search *search, const struct walker *walker, uint64_t from)
{
	struct stretch *stretch = search->stretch;

	if (stretch->switches_a_label && !walker->has_switched_label)
		return;
	if (stretch->walks.count == WALKS_MAX) {
		stretch->is_partial = true;
		return;
	}
	vec_push(&stretch->walks, { search->origin,
				    stretch->branches.count,
				    walker->trail_count,
				    walker->after_gap,
				    { walker->calls, from } });
	for (size_t i = 0; i < MIN(search->trail.count, walker->trail_count); i++)
		vec_push(&stretch->branches, search->trail.items[i]);
}

static bool is_only_unknown(const struct open_calls *calls)
{
	return calls->count == 1 && !calls->returns_to[0];
}

/* A function is taken not to call itself through a pointer, or nothing would ever be certain. */
static bool is_open(const struct search *search, const struct open_calls *calls, const struct symbol *function)
{
	for (uint32_t i = 0; i < calls->count; i++)
		if (calls->returns_to[i] &&
		    same_function(catalog_symbol(search->stretch->catalog, calls->returns_to[i]), function))
			return true;
	return same_function(function, search->stretch->traced);
}

static void resume_at(struct search *search, struct walker walker, uint64_t address)
{
	walker.at = site_at(search->stretch->catalog, address);
	walk_on(search, walker);
}

/* The goal may be in a function that unknown code has just entered. */
static void enter_goal_function(struct search *search, struct walker walker)
{
	const struct step *goal = search->stretch->goal;
	const struct symbol *function = goal ? goal->from.symbol : NULL;

	walker.after_gap = true;
	if (!goal || search->stretch->switches_a_label || is_open(search, &walker.calls, function))
		return;
	/* These are not entered at their start. */
	if (!function || site_in_thunk(&goal->from)) {
		add_walk(search, &walker, 0);
	} else if (function->kind == SYMBOL_BPF || function_name_is_cold(function->name)) {
		add_walk(search, &walker, goal->from.address);
	} else {
		walker.confined_to = walker.calls.count + 1;
		resume_at(search, walker, function->start);
	}
}

/* Goes on after each call in `caller` that the return may have come back from. */
static void return_into(struct search *search, struct walker walker, struct branch leaving, const struct symbol *caller)
{
	const struct stretch *stretch = search->stretch;
	cleanup_vec return_site_vec sites = { 0 };

	return_sites_find(stretch->catalog, caller, stretch->goal ? stretch->goal->from.address : 0,
			  catalog_symbol(stretch->catalog, leaving.from), &sites);
	vec_each (site, &sites) {
		struct walker next = walker;

		leaving.to = site->is_direct ? site->address : 0;
		add_branch(search, &next, leaving);
		if (!site->is_direct) {
			next.after_gap = true;
			add_branch(search, &next,
				   (struct branch){ .to = site->address, .kind = BRANCH_RETURN, .rebuilt = true });
		}
		if (is_only_unknown(&next.calls) && (!stretch->goal || same_function(caller, stretch->traced)))
			next.calls.count = 0;
		next.confined_to = next.calls.count + 1;
		resume_at(search, next, site->address);
	}
}

/* The call ends with no further entry, in the traced function or in one that it has jumped to. */
static void return_to_end(struct search *search, struct walker walker, struct branch leaving)
{
	const struct stretch *stretch = search->stretch;
	struct tail_group group = tail_group_of(stretch->catalog, stretch->traced);

	for (size_t i = 0; i < group.count; i++)
		return_into(search, walker, leaving, group.functions[i]);
	if (tail_group_holds(&group, catalog_symbol(stretch->catalog, leaving.from)))
		walker.calls.count = 0;
	else if (!group.is_open)
		return;
	add_branch(search, &walker, leaving);
	walker.after_gap = walker.calls.count;
	add_walk(search, &walker, 0);
}

static void return_into_unknown(struct search *search, struct walker walker, struct branch leaving)
{
	const struct stretch *stretch = search->stretch;
	const struct symbol *function = stretch->goal ? stretch->goal->from.symbol : NULL;
	struct walker unknown = walker;

	if (stretch->switches_a_label)
		return;
	if (!stretch->goal && is_only_unknown(&walker.calls)) {
		return_to_end(search, walker, leaving);
		return;
	}
	if (function && !site_in_thunk(&stretch->goal->from) &&
	    (is_only_unknown(&walker.calls) || !is_open(search, &walker.calls, function)))
		return_into(search, walker, leaving, function);
	add_branch(search, &unknown, leaving);
	enter_goal_function(search, unknown);
	if (is_only_unknown(&walker.calls))
		return;
	unknown.after_gap = true;
	unknown.calls.count--;
	leaving = (struct branch){ .to = unknown.calls.returns_to[unknown.calls.count - 1],
				   .kind = BRANCH_RETURN,
				   .rebuilt = true };
	add_branch(search, &unknown, leaving);
	unknown.calls.count--;
	resume_at(search, unknown, leaving.to);
}

/* `leaving` is a return, or an opaque tail jump. These return false if the walk does not go on in `walker`. */
static bool leave(struct search *search, struct walker *walker, struct branch leaving)
{
	struct open_calls *calls = &walker->calls;
	uint64_t returns_to = calls->count ? calls->returns_to[calls->count - 1] : 0;

	if (calls->count && calls->count < walker->confined_to)
		return false;
	if (calls->count && !returns_to) {
		return_into_unknown(search, *walker, leaving);
		return false;
	}
	*(leaving.opaque ? &leaving.comes_back_to : &leaving.to) = returns_to;
	add_branch(search, walker, leaving);
	if (!calls->count) {
		if (!search->stretch->goal)
			add_walk(search, walker, 0);
		return false;
	}
	calls->count--;
	walker->at = site_at(search->stretch->catalog, returns_to);
	return true;
}

/* A retpoline leaves no entry, so the goal is either inside its unknown target, or after that has returned. */
static bool pass_retpoline(struct search *search, struct walker *walker, struct branch branch, uint64_t returns_to)
{
	struct walker inside = *walker;

	branch.kind = returns_to ? BRANCH_IND_CALL : BRANCH_IND_JMP;
	add_branch(search, &inside, branch);
	if (!walker->confined_to && (!returns_to || push(&inside.calls, returns_to)) &&
	    push(&inside.calls, UNKNOWN_CALLS) &&
	    !same_function(walker->at.symbol, search->stretch->goal ? search->stretch->goal->from.symbol : NULL))
		enter_goal_function(search, inside);
	branch.opaque = true;
	if (!returns_to)
		return leave(search, walker, branch);
	branch.comes_back_to = returns_to;
	add_branch(search, walker, branch);
	walker->at.address = returns_to;
	return true;
}

static uint64_t hash_place(const struct walker *walker)
{
	return hash_bytes(walker->calls.returns_to, walker->calls.count * sizeof(uint64_t)) + walker->at.address;
}

/* Whether it is in a loop that only a taken jump can leave, and that does not hold the goal. */
static bool goes_round(struct walker *walker)
{
	uint64_t place = hash_place(walker), last = walker->landmark;

	walker->instructions++;
	if (!(walker->instructions & (walker->instructions - 1)))
		walker->landmark = place;
	return place == last && (!walker->first_arrival || walker->instructions > WALK_INSTRUCTIONS_MAX);
}

/* A walk may pass the goal without taking it. False once it has come round in a loop, where one turn is like all. */
static bool arrive(struct search *search, struct walker *walker)
{
	uint64_t place = hash_place(walker);

	if (walker->confined_to && walker->calls.count + 1 != walker->confined_to)
		return true;
	add_walk(search, walker, walker->at.address);
	if (place == walker->first_arrival)
		return false;
	walker->first_arrival = walker->first_arrival ?: place;
	return true;
}

static bool transfer(struct search *search, struct walker *walker, struct branch branch, uint64_t target,
		     uint64_t returns_to)
{
	struct catalog *catalog = search->stretch->catalog;
	const struct step *goal = search->stretch->goal;
	struct site to = returns_to ? site_called_at(catalog, target) : site_entered_at(catalog, target);

	if (to.role == CODE_RETURN_THUNK) {
		branch.kind = BRANCH_RETURN;
		return !returns_to && leave(search, walker, branch);
	}
	if (to.role == CODE_INDIRECT_THUNK && is_retpoline(catalog, &to))
		return pass_retpoline(search, walker, branch, returns_to);
	if (to.role == CODE_INDIRECT_THUNK || !to.symbol) {
		if (goal && goal->from.address - target < THUNK_REACH)
			arrive(search, walker);
		return false;
	}
	/* A hook would have left entries. The self-test walks programs of lbrtrace's own. */
	if ((site_in_tracer(&to) && to.role != site_at(catalog, search->stretch->traced->start).role) ||
	    to.role == CODE_TASK_SWITCH)
		return false;
	branch.to = to.address;
	add_branch(search, walker, branch);
	walker->at = to;
	return !returns_to || push(&walker->calls, returns_to);
}

static void switch_label(struct search *search, struct walker walker, const struct instruction *instruction)
{
	const struct fact_entry *label =
		glossary_entry(catalog_glossary(search->stretch->catalog), FACT_JUMP_LABEL, instruction->address);
	const struct branch jump = { instruction->address, .kind = BRANCH_REL_JMP, .rebuilt = true };

	if (!label)
		return;
	walker.has_switched_label = true;
	if (instruction->flow == FLOW_REL_JMP)
		resume_at(search, walker, instruction_end(instruction));
	else if (transfer(search, &walker, jump, (uint64_t)label->offset, 0))
		walk_on(search, walker);
}

static bool run_instruction(struct search *search, struct walker *walker, const struct instruction *instruction)
{
	const struct step *goal = search->stretch->goal;
	const struct branch branch = { instruction->address, .kind = branch_kind_of_flow(instruction->flow),
				       .rebuilt = true };

	if (goal && instruction->address == goal->from.address && !arrive(search, walker))
		return false;
	if (search->stretch->switches_a_label && !walker->has_switched_label)
		switch_label(search, *walker, instruction);
	switch (instruction->flow) {
	case FLOW_PLAIN:
	case FLOW_JCC:
		walker->at.address += instruction->size;
		return true;
	case FLOW_REL_CALL:
		if (function_never_returns(catalog_symbol(search->stretch->catalog, instruction->target)))
			return false;
		return transfer(search, walker, branch, instruction->target, instruction_end(instruction));
	case FLOW_REL_JMP:
		return transfer(search, walker, branch, instruction->target, 0);
	case FLOW_RETURN:
		return leave(search, walker, branch);
	default:
		return false;
	}
}

static void walk_on(struct search *search, struct walker walker)
{
	struct catalog *catalog = search->stretch->catalog;
	struct instruction instruction;

	do {
		/* Assembly code falls from one symbol into the next. */
		if (walker.at.symbol && site_has_offset(&walker.at, walker.at.symbol->size))
			walker.at = site_at(catalog, walker.at.address);
		if (!walker.at.symbol || goes_round(&walker))
			return;
		if (++search->instructions > INSTRUCTIONS_MAX || !site_decode(catalog, &walker.at, &instruction)) {
			search->stretch->is_partial = true;
			return;
		}
	} while (run_instruction(search, &walker, &instruction));
}

void stretch_from(struct stretch *stretch, const struct step *entry, const struct position *position, size_t origin)
{
	struct search search = { stretch, origin, 0, { 0 } };
	struct walker walker = { site_at(stretch->catalog, position->from), position->calls, .after_gap = false };
	struct branch branch = { position->from, .kind = entry->kind, .cycles = entry->cycles };
	struct instruction instruction;
	uint64_t returns_to = 0;

	if (site_decode(stretch->catalog, &walker.at, &instruction) && instruction_is_call(&instruction)) {
		branch.kind = BRANCH_IND_CALL;
		returns_to = instruction_end(&instruction);
	}
	if (transfer(&search, &walker, branch, entry->to.address, returns_to))
		walk_on(&search, walker);
	vec_free(&search.trail);
}

void stretch_from_start(struct stretch *stretch, size_t origin)
{
	struct search search = { stretch, origin, 0, { 0 } };
	struct site at = site_at(stretch->catalog, stretch->traced->start);
	struct instruction instruction;

	for (; site_is_hook_call(&at) && site_decode(stretch->catalog, &at, &instruction);
	     at.address += instruction.size)
		if (instruction.flow != FLOW_PLAIN && !goes_to_entry_hook(stretch->catalog, &instruction))
			break;
	walk_on(&search, (struct walker){ .at = at });
	vec_free(&search.trail);
}

bool stretch_rests_on_guesses(const struct stretch *stretch)
{
	vec_each (walk, &stretch->walks) {
		bool has_gap = walk->ends_in_gap;

		for (size_t i = 0; i < walk->count; i++)
			has_gap |= stretch->branches.items[walk->first + i].after_gap;
		if (!has_gap)
			return false;
	}
	return stretch->walks.count;
}

void stretch_free(struct stretch *stretch)
{
	vec_free(&stretch->walks);
	vec_free(&stretch->branches);
}
