#include "analyze/why/unseen.h"

#include "analyze/why/explore.h"
#include "analyze/why/line.h"
#include "base/table.h"
#include "event/function.h"

/* Compilers load an error ahead of its test, so a condition is judged in several of the states that reach it. */
#define VISITS_MAX 6
#define INSTRUCTIONS_MAX 1000000
#define FAILING_CALLEE_SIZE_MAX 256

struct visit {
	size_t position;
	struct machine machine;
};

struct mark {
	uint8_t visits;
	bool is_reached;
	bool was_unbound[2]; /* on each side, in some state */
	size_t suspect;	     /* its position among them, plus 1 */
};

struct survey {
	struct catalog *catalog;
	struct function function;
	struct premises premises;
	suspect_vec suspects;
	struct mark *marks; /* for each instruction */
	vec(struct visit) pending;
	struct table seen;
	size_t instructions;
};

static struct premises failing_with(int code)
{
	return (struct premises){ .result = failure_with(code) };
}

bool always_fails_after(struct catalog *catalog, uint64_t returns_to, int callee_errno, int own_errno)
{
	const struct symbol *function = catalog_symbol(catalog, returns_to);
	struct premises premises = failing_with(own_errno);
	struct machine machine;
	struct side_outlook outlook;

	if (!function)
		return false;
	machine_start(&machine, false);
	/* Code that expects an int reads only the low half. */
	machine.registers[arch.results[0]].known = true;
	machine.registers[arch.results[0]].number = -(int64_t)callee_errno;
	outlook = explore_side(catalog, function, returns_to, &machine, &premises);
	return outlook.prospect == PROSPECT_SAME && outlook.returns;
}

static void add_visit(struct survey *survey, uint64_t address, const struct machine *machine)
{
	size_t position = function_find(&survey->function, address);
	uint64_t key = machine_hash(machine) + address;

	if (position == SIZE_MAX || survey->marks[position].visits == VISITS_MAX || table_get(&survey->seen, key))
		return;
	survey->marks[position].visits++;
	table_put(&survey->seen, key, survey);
	vec_push(&survey->pending, (struct visit){ position, *machine });
}

/* Notes the condition at `position` if just one of its sides is bound to fail, and goes on with the others. */
static void judge(struct survey *survey, size_t position, enum condition condition, const uint64_t addresses[2],
		  const struct machine sides[2])
{
	const struct instruction *all = survey->function.instructions.items;
	struct mark *mark = &survey->marks[position];
	int32_t compared = sides[0].flags.step;
	uint64_t comparison = compared == NO_STEP ? 0 : all[compared].address;
	bool fails[2], is_bound[2];

	for (int i = 0; i < 2; i++) {
		struct side_outlook outlook = explore_side(survey->catalog, survey->function.parts[0].symbol,
							   addresses[i], &sides[i], &survey->premises);

		survey->instructions += outlook.instructions;
		is_bound[i] = outlook.prospect == PROSPECT_SAME;
		fails[i] = is_bound[i] && outlook.returns;
		mark->was_unbound[i] |= !is_bound[i];
		add_visit(survey, addresses[i], &sides[i]);
	}
	if (!mark->suspect && fails[0] != fails[1] && is_bound[0] != is_bound[1]) {
		vec_push(&survey->suspects, { all[position].address, comparison, condition, fails[1],
					      .is_jump = all[position].flow == FLOW_JCC });
		mark->suspect = survey->suspects.count;
	}
	if (mark->suspect) {
		struct suspect *suspect = &survey->suspects.items[mark->suspect - 1];

		suspect->is_sure = !mark->was_unbound[suspect->holds];
	}
}

static void fork_at(struct survey *survey, size_t position, const struct effects *effects,
		    const struct machine *machine)
{
	const struct instruction *instruction = &survey->function.instructions.items[position];
	uint64_t addresses[2] = { instruction_end(instruction), instruction->target ?: instruction_end(instruction) };
	enum outcome outcome = machine_outcome(machine, effects->condition);
	struct machine sides[2] = { *machine, *machine };
	struct effects move = *effects;

	move.operation = OPERATION_MOVE;
	if (instruction->flow == FLOW_JCC) {
		machine_branch(&sides[0], effects->condition, false);
		machine_branch(&sides[1], effects->condition, true);
	} else {
		machine_run(&sides[1], &move, position);
	}
	if (outcome == OUTCOME_OPEN)
		judge(survey, position, effects->condition, addresses, sides);
	else
		add_visit(survey, addresses[outcome == OUTCOME_TRUE], &sides[outcome == OUTCOME_TRUE]);
}

/* Runs up to the next choice. A step's number is the position of its instruction. */
static void run_visit(struct survey *survey, struct visit *visit)
{
	const struct function *function = &survey->function;

	for (size_t at = visit->position; at < function->instructions.count; at++, survey->instructions++) {
		const struct instruction *instruction = &function->instructions.items[at];
		struct effects effects = instruction_effects(function_bytes(function, instruction), instruction->size);

		survey->marks[at].is_reached = true;
		if (instruction->flow == FLOW_JCC || effects.operation == OPERATION_SELECT) {
			fork_at(survey, at, &effects, &visit->machine);
			return;
		}
		if (instruction_is_call(instruction)) {
			const struct symbol *callee =
				instruction->target ? catalog_symbol(survey->catalog, instruction->target) : NULL;

			if (function_never_returns(callee))
				return;
			machine_call(&visit->machine, function->parts[0].symbol, callee, at);
		} else if (instruction->flow == FLOW_PLAIN) {
			machine_run(&visit->machine, &effects, at);
		} else {
			add_visit(survey, instruction->target, &visit->machine);
			return;
		}
	}
}

/* What no jump leads to is a case of a jump table, or lies behind a static key. */
static void run_survey(struct survey *survey)
{
	for (size_t start = 0; start < survey->function.instructions.count; start++) {
		struct visit visit = { .position = start };

		if (survey->marks[start].is_reached)
			continue;
		machine_start(&visit.machine, !start);
		vec_push(&survey->pending, visit);
		while (survey->pending.count && survey->instructions < INSTRUCTIONS_MAX) {
			visit = survey->pending.items[--survey->pending.count];
			run_visit(survey, &visit);
		}
		if (survey->pending.count)
			return;
	}
}

static int compare_lines(const void *one, const void *other)
{
	const struct place *a = &((const struct why_step *)one)->place, *b = &((const struct why_step *)other)->place;
	int order = strcmp(a->source.file ?: "", b->source.file ?: "") ?: ORDER(a->source.line, b->source.line);

	return order ?: ORDER(a->address, b->address);
}

/* Such as one that logs the error. */
static const struct symbol *failing_callee(const struct survey *survey)
{
	vec_each (instruction, &survey->function.instructions) {
		const struct symbol *callee;

		if (!instruction->target || function_part_at(&survey->function, instruction->target))
			continue;
		callee = catalog_symbol(survey->catalog, instruction->target);
		if (callee && callee->size <= FAILING_CALLEE_SIZE_MAX &&
		    always_returns(survey->catalog, callee, survey->premises.result))
			return callee;
	}
	return NULL;
}

static void survey_function(struct survey *survey, const struct symbol *function)
{
	struct error *error = function_decode(survey->catalog, function, &survey->function);

	if (!error) {
		survey->marks = xcalloc(survey->function.instructions.count, sizeof(*survey->marks));
		survey->premises.failing = failing_callee(survey);
		run_survey(survey);
	}
	error_free(error);
	free(survey->marks);
	vec_free(&survey->pending);
	table_free(&survey->seen);
	function_free(&survey->function);
}

void suspects_of(struct catalog *catalog, const struct symbol *function, struct result result, suspect_vec *suspects)
{
	const uint64_t question[] = { (uintptr_t)suspects_of, function->start, result.number, result.size };
	uint64_t key = hash_bytes(question, sizeof(question));
	struct survey survey = { .catalog = catalog, .premises.result = result };

	if (!catalog_recall(catalog, key)) {
		survey_function(&survey, function);
		/* One without an address ends the list. */
		vec_push(&survey.suspects, { 0 });
		catalog_remember(catalog, key, survey.suspects.items, survey.suspects.count * sizeof(struct suspect));
		vec_free(&survey.suspects);
	}
	for (const struct suspect *suspect = catalog_recall(catalog, key); suspect->address; suspect++)
		vec_push(suspects, *suspect);
}

struct why_step step_of_suspect(struct catalog *catalog, const struct suspect *suspect)
{
	struct why_step step = { .is_condition = true };

	if (suspect->is_jump || !suspect->comparison)
		step.place = place_of_condition(catalog, suspect->address, suspect->comparison);
	else
		step.place = place_of_condition(catalog, suspect->comparison, suspect->address);
	return step;
}

void candidates_tidy(why_step_vec *candidates)
{
	size_t kept = 0;

	vec_sort(candidates, compare_lines);
	vec_each (step, candidates)
		if (!kept || !same_line(&step->place, &candidates->items[kept - 1].place))
			candidates->items[kept++] = *step;
	candidates->count = kept;
}

void why_candidates(struct catalog *catalog, const struct symbol *function, int code, struct why *why)
{
	cleanup_vec suspect_vec suspects = { 0 };

	why->candidates.count = 0;
	suspects_of(catalog, function, failure_with(code), &suspects);
	vec_each (suspect, &suspects)
		vec_push(&why->candidates, step_of_suspect(catalog, suspect));
	candidates_tidy(&why->candidates);
}
