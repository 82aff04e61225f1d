#include "analyze/why/choice.h"

#include <errno.h>

#include "analyze/why/dropped.h"
#include "analyze/why/line.h"
#include "analyze/why/meaning.h"
#include "event/function.h"

/* How many jumps before the last open one are looked at for a better answer, and for those needed with it. */
#define LOOK_BACK_MAX 64
#define PARTNERS_MAX 12
/* An `if` this far below the start of a condition is not simply the first statement under it. */
#define CONDITION_LINES_MAX 5

struct chooser {
	struct catalog *catalog;
	const struct replayed_frame *frame;
	const struct value *value;
	struct premises premises;
	struct choice choice;
};

/* A branch whose other side need not give the result. */
struct fork {
	int32_t step;
	struct side_outlook other;
};

static const struct frame_step *step_at(const struct chooser *chooser, int32_t index)
{
	return &chooser->frame->steps.items[index];
}

static struct place place_at(const struct chooser *chooser, int32_t index)
{
	return place_of_step(chooser->catalog, chooser->frame, index);
}

/* What was true of the flags, given the way that the jump went. */
static enum condition held_condition(const struct frame_step *step)
{
	enum condition condition = step->effects.condition;

	return step->taken || condition == CONDITION_OTHER ? condition : condition ^ 1;
}

static struct side_outlook other_side(const struct chooser *chooser, int32_t index, const struct premises *premises)
{
	const struct frame_step *step = step_at(chooser, index);
	const struct value *value = chooser->value;
	struct machine machine = *frame_state(chooser->frame, index);
	enum condition condition = step->effects.condition;
	/* The branch that showed a value to be the result must not be judged as if that were known before. */
	bool reveals = value->known && same_value(&machine.flags.left, value) && !machine.flags.left.known &&
		       held_condition(step) == CONDITION_EQUAL;

	if (!reveals)
		machine_assume(&machine, value, value->known ? value->number : premises->result.number);
	if (machine_outcome(&machine, condition) == test_of_jump(chooser->frame, index).outcome)
		return (struct side_outlook){ .prospect = PROSPECT_SAME };
	machine_branch(&machine, condition, !step->taken);
	return explore_side(chooser->catalog, chooser->frame->function, other_address(step), &machine, premises);
}

static struct fork fork_before(const struct chooser *chooser, int32_t before, const struct premises *premises)
{
	for (int32_t index = before - 1; index >= 0; index--) {
		enum move move = step_at(chooser, index)->move;
		struct fork fork = { index, { .prospect = PROSPECT_DIFFERENT, .may_succeed = true } };

		if (move == MOVE_CONDITIONAL)
			fork.other = other_side(chooser, index, premises);
		if ((move == MOVE_CONDITIONAL || move == MOVE_SWITCH) && fork.other.prospect != PROSPECT_SAME)
			return fork;
	}
	return (struct fork){ .step = NO_STEP };
}

static bool is_jump(const struct chooser *chooser, int32_t index)
{
	return index != NO_STEP && step_at(chooser, index)->move == MOVE_CONDITIONAL;
}

static void add_also(struct chooser *chooser, int32_t index)
{
	struct choice *choice = &chooser->choice;
	struct place place, named;

	if (!is_jump(chooser, index) || choice->also_count == ALSO_MAX)
		return;
	place = place_at(chooser, index);
	for (size_t i = 0; i <= choice->also_count; i++) {
		named = place_at(chooser, i < choice->also_count ? choice->also[i] : choice->step);
		if (same_line(&place, &named))
			return;
	}
	choice->also[choice->also_count++] = index;
}

static void choose(struct chooser *chooser, struct fork fork)
{
	chooser->choice.step = fork.step;
	chooser->choice.may_succeed = fork.other.may_succeed;
	if (fork.other.prospect == PROSPECT_UNKNOWN)
		chooser->choice.doubt = NOTE_OTHER_SIDE_UNKNOWN;
}

static struct why_meaning meaning_at(const struct chooser *chooser, int32_t index)
{
	return meaning_of_test(chooser->frame, test_of_jump(chooser->frame, index), chooser->premises.result);
}

/* Access was refused before a capability could have overridden that. The refusal is the answer. */
static bool choose_overridden(struct chooser *chooser, struct fork last)
{
	struct premises denied = chooser->premises;
	struct fork fork = { .step = last.step + 1 };

	if (result_errno(denied.result) != EACCES)
		return false;
	denied.denies_overrides = true;
	do
		fork = fork_before(chooser, fork.step, &denied);
	while (is_jump(chooser, fork.step) && is_override(meaning_at(chooser, fork.step)));
	if (fork.step == last.step || !fork.other.may_succeed)
		return false;
	choose(chooser, fork);
	add_also(chooser, last.step);
	return true;
}

enum relevance {
	RELEVANT,
	DOUBTFUL,
	IRRELEVANT,
};

/* Of a check that a callee passed, where the other side would only have handed the callee's error on. */
static enum relevance relevance_of_passed(const struct chooser *chooser, int32_t index)
{
	struct test test = test_of_jump(chooser->frame, index);
	struct premises premises = chooser->premises;
	struct side_outlook other;
	const char *text;

	if (!test_rules_out(chooser->frame, test, -EINVAL) || test_rules_out(chooser->frame, test, 0))
		return RELEVANT;
	premises.error = tested_result(chooser->frame, index);
	other = other_side(chooser, index, &premises);
	if (other.may_succeed)
		return RELEVANT;
	if (!test_rules_out(chooser->frame, test, 1))
		return IRRELEVANT;
	/* Zero is success in `if (err)`, but a failure in `if (!count)`. */
	text = place_at(chooser, index).source.text;
	return text && !strpbrk(text, "!=?") ? DOUBTFUL : RELEVANT;
}

/* Whether a branch has a part in that the call fails, and not only in which error it gives. */
static enum relevance relevance_of(const struct chooser *chooser, struct fork fork)
{
	enum relevance passed;

	if (!is_jump(chooser, fork.step) || meaning_at(chooser, fork.step).kind)
		return RELEVANT;
	passed = relevance_of_passed(chooser, fork.step);
	if (passed != RELEVANT || fork.other.may_succeed)
		return passed;
	if (!fork.other.fails_otherwise && !asks_to_retry(result_errno(chooser->premises.result)))
		return IRRELEVANT;
	return fork.other.returns ? DOUBTFUL : RELEVANT;
}

/* The last branch before `fork` that could have saved the call. */
static struct fork last_chance(const struct chooser *chooser, struct fork fork)
{
	for (int i = 0; i < LOOK_BACK_MAX && fork.step != NO_STEP; i++) {
		fork = fork_before(chooser, fork.step, &chooser->premises);
		if (fork.other.may_succeed && relevance_of(chooser, fork) == RELEVANT)
			return fork;
	}
	return (struct fork){ .step = NO_STEP };
}

/* A compiler that moves a case's own test ahead of the `switch` repeats the `switch` for each outcome. */
static bool is_repeated(const struct chooser *chooser, int32_t index)
{
	const struct flags *flags = &frame_state(chooser->frame, index)->flags;
	cleanup(function_free) struct function function = { 0 };
	struct error *error = function_decode(chooser->catalog, chooser->frame->function, &function);
	struct place own = place_at(chooser, index);

	error_free(error);
	if (error || flags->operation != OPERATION_COMPARE || !flags->right.known)
		return error;
	vec_each (instruction, &function.instructions) {
		struct effects effects = instruction_effects(function_bytes(&function, instruction), instruction->size);
		struct place place;

		if (effects.operation != OPERATION_COMPARE || effects.source.kind != OPERAND_IMMEDIATE ||
		    (uint64_t)effects.source.number != flags->right.number ||
		    instruction->address == step_at(chooser, flags->step)->instruction.address)
			continue;
		place = place_of_statement(chooser->catalog, instruction->address);
		if (same_line(&place, &own))
			return true;
	}
	return false;
}

/* A `switch` that matched no case is an answer. One that matched may only have led to the real test. */
static void judge_switch(struct chooser *chooser, struct fork fork)
{
	enum condition held = held_condition(step_at(chooser, fork.step));
	struct fork earlier = fork;

	if (held == CONDITION_NOT_EQUAL || held == CONDITION_ABOVE ||
	    (fork.other.may_succeed && !is_repeated(chooser, fork.step)))
		return;
	for (int i = 0; i < LOOK_BACK_MAX; i++) {
		earlier = last_chance(chooser, earlier);
		if (!is_jump(chooser, earlier.step) || !reads_as_switch(place_at(chooser, earlier.step).source.text))
			break;
	}
	if (earlier.step != NO_STEP && !fork.other.may_succeed) {
		choose(chooser, earlier);
		add_also(chooser, fork.step);
	} else {
		add_also(chooser, earlier.step);
	}
	chooser->choice.doubt = NOTE_REORDERED_SWITCH;
}

static bool is_in_callee(const struct chooser *chooser, int32_t index, int32_t earlier)
{
	return tested_result(chooser->frame, index) ||
	       !text_equal(place_at(chooser, index).source.function, place_at(chooser, earlier).source.function);
}

/* What follows a failed capability check only says what the task may do without. True if the check is the answer. */
static bool choose_capability(struct chooser *chooser, struct fork last)
{
	int code = result_errno(chooser->premises.result);
	const struct place own = place_at(chooser, last.step);
	struct fork fork = last;
	struct place place;

	if (code != EPERM && code != EACCES)
		return false;
	do {
		fork = fork_before(chooser, fork.step, &chooser->premises);
		if (!is_jump(chooser, fork.step))
			return false;
		place = place_at(chooser, fork.step);
	} while (same_line(&place, &own));
	if (!fork.other.may_succeed || meaning_at(chooser, fork.step).kind != MEANING_CAPABILITY)
		return false;
	if (!reads_as_switch(own.source.text)) {
		add_also(chooser, fork.step);
		return false;
	}
	choose(chooser, fork);
	add_also(chooser, last.step);
	return true;
}

/* How many lines below a one-statement `if` of its function an error was assigned; 0 if it was not. */
static uint32_t lines_to_assignment(const struct chooser *chooser, struct source_line test)
{
	const struct source_line *made =
		&catalog_place(chooser->catalog, step_at(chooser, chooser->value->step)->instruction.address)->source;

	if (!test.text || !starts_with(test.text, "if (") || !ends_with(test.text, ")") || !made->text ||
	    !strstr(made->text, " = -E") || !text_equal(made->function, test.function) || made->line < test.line)
		return 0;
	return made->line - test.line;
}

/* After `if (x) err = -EFOO;`, later branches were only chances to forgive the error. True if it was made so. */
static bool choose_maker(struct chooser *chooser, struct fork last)
{
	int32_t made = chooser->value->step;
	struct fork fork = made > last.step ? last : fork_before(chooser, made, &chooser->premises);
	struct source_line test;
	uint32_t lines;

	if (made == NO_STEP || !is_jump(chooser, fork.step) || !fork.other.may_succeed)
		return false;
	test = place_at(chooser, fork.step).source;
	lines = lines_to_assignment(chooser, test);
	/* Where a helper is inlined, the compiler often knows the outcome of the `if` in between, and drops it. */
	if (lines > 1 && ends_with(test.file ?: "", ".h"))
		chooser->choice.doubt = NOTE_MERGED;
	else if (lines != 1 || fork.step == last.step)
		return false;
	choose(chooser, fork);
	add_also(chooser, last.step);
	return true;
}

/* The same where the compiler knew the outcome of that `if` from an earlier test, and dropped it. */
static bool choose_dropped_maker(struct chooser *chooser, struct fork last)
{
	const struct passed_if *maker = NULL;
	int32_t made =
		find_error_maker(chooser->catalog, chooser->frame, result_errno(chooser->premises.result), &maker);
	struct fork fork = fork_before(chooser, made, &chooser->premises);

	if (!is_jump(chooser, fork.step) || !fork.other.may_succeed ||
	    !stands_for_later_if(chooser->catalog, chooser->frame, fork.step, made, maker, &chooser->choice.dropped))
		return false;
	choose(chooser, fork);
	add_also(chooser, last.step);
	chooser->choice.doubt = NOTE_DROPPED_TEST;
	return true;
}

static void choose_for_error(struct chooser *chooser, struct fork last)
{
	struct fork fork = last, earlier;
	enum relevance relevance = relevance_of(chooser, fork);

	if (choose_dropped_maker(chooser, last) || choose_maker(chooser, last))
		return;
	for (int i = 0; i < LOOK_BACK_MAX && relevance == IRRELEVANT; i++) {
		fork = fork_before(chooser, fork.step, &chooser->premises);
		relevance = relevance_of(chooser, fork);
	}
	if (fork.step == NO_STEP || relevance == IRRELEVANT) {
		chooser->choice.doubt = NOTE_FAILS_EITHER_WAY;
		return;
	}
	choose(chooser, fork);
	if (!is_jump(chooser, fork.step) || choose_overridden(chooser, fork) || meaning_at(chooser, fork.step).kind ||
	    choose_capability(chooser, fork))
		return;
	if (reads_as_switch(place_at(chooser, fork.step).source.text)) {
		judge_switch(chooser, fork);
		return;
	}
	if (relevance == RELEVANT && fork.other.may_succeed)
		return;
	earlier = last_chance(chooser, fork);
	if (!is_jump(chooser, earlier.step))
		return;
	if (relevance == DOUBTFUL) {
		choose(chooser, earlier);
		add_also(chooser, fork.step);
		chooser->choice.doubt = NOTE_SEVERAL_NEEDED;
		return;
	}
	add_also(chooser, earlier.step);
	if (is_in_callee(chooser, fork.step, earlier.step))
		chooser->choice.doubt = NOTE_FAILS_EITHER_WAY;
}

/* The first step at which the code on the other side of a jump had run already; `index` if it had not. */
static int32_t first_turn(const struct chooser *chooser, int32_t index)
{
	uint64_t again = other_address(step_at(chooser, index));
	int32_t first = 0;

	while (first < index && step_at(chooser, first)->instruction.address != again)
		first++;
	return first;
}

/* A compiler may give the last turn of a loop code of its own, after the jump that ends the loop. Finds that jump. */
static int32_t end_before_last_turn(const struct chooser *chooser, int32_t index)
{
	const struct place own = place_at(chooser, index);
	int32_t end = NO_STEP;
	bool line_ran = false;

	for (int32_t earlier = index - 1; earlier >= 0; earlier--) {
		struct place place;

		if (!is_jump(chooser, earlier))
			continue;
		place = place_at(chooser, earlier);
		if (step_at(chooser, earlier)->instruction.address == step_at(chooser, index)->instruction.address)
			return NO_STEP;
		if (end == NO_STEP && reads_as_loop(place.source.text))
			end = earlier;
		line_ran |= end != NO_STEP && same_line(&place, &own);
	}
	return line_ran && first_turn(chooser, end) < end ? end : NO_STEP;
}

/*
 * A loop that ran out found nothing that passed its checks. The turn that got furthest down the source was the nearest
 * to passing, so what stopped that one tells most.
 */
static void judge_loop(struct chooser *chooser, int32_t end)
{
	struct choice *choice = &chooser->choice;
	int32_t first = first_turn(chooser, end), furthest = NO_STEP;
	const struct source_line head = place_at(chooser, end).source;
	uint32_t lowest = UINT32_MAX, highest = 0;
	int32_t last = choice->step;

	choice->step = end;
	choice->doubt = choice->doubt ?: NOTE_LOOP_END;
	for (int32_t index = 0; index <= last; index++) {
		struct source_line line =
			is_jump(chooser, index) ? place_at(chooser, index).source : (struct source_line){ 0 };

		if (!text_equal(line.function, head.function) || !text_equal(line.file, head.file))
			continue;
		if (line.line == head.line)
			first = MIN(first, index);
		if (index < first || line.line <= head.line || reads_as_loop(line.text))
			continue;
		lowest = MIN(lowest, line.line);
		highest = MAX(highest, line.line);
		furthest = line.line == highest ? index : furthest;
	}
	if (lowest < highest && choice->doubt == NOTE_LOOP_END) {
		choice->step = furthest;
		choice->doubt = NOTE_FURTHEST_TURN;
		furthest = end;
	}
	add_also(chooser, furthest);
	if (choice->doubt != NOTE_FURTHEST_TURN &&
	    find_test_of_search(chooser->catalog, chooser->frame, end, &choice->dropped)) {
		choice->doubt = NOTE_DROPPED_TEST;
		choice->also[0] = end;
		choice->also_count = 1;
	}
}

static void mind_loops(struct chooser *chooser)
{
	struct choice *choice = &chooser->choice;
	const char *text = place_at(chooser, choice->step).source.text;
	int32_t end;

	/* Without the text, the end of a loop looks like a check inside it. */
	if (!text) {
		if (!choice->doubt && first_turn(chooser, choice->step) < choice->step)
			choice->doubt = NOTE_IN_LOOP;
		return;
	}
	end = reads_as_loop(text) ? choice->step : end_before_last_turn(chooser, choice->step);
	if (end != NO_STEP)
		judge_loop(chooser, end);
}

/* Of `limit && x > limit` a compiler may test the limit last, but that there is one says little. */
static void mind_optional_limit(struct chooser *chooser)
{
	int32_t answer = chooser->choice.step, earlier = answer - 1;
	const struct flags *last = &frame_state(chooser->frame, answer)->flags, *first;

	while (earlier != NO_STEP && !is_jump(chooser, earlier))
		earlier--;
	if (earlier == NO_STEP || other_address(step_at(chooser, earlier)) != other_address(step_at(chooser, answer)) ||
	    held_condition(step_at(chooser, answer)) != CONDITION_NOT_EQUAL || !compares_with_zero(last))
		return;
	first = &frame_state(chooser->frame, earlier)->flags;
	if (first->operation == OPERATION_COMPARE && condition_is_ordering(held_condition(step_at(chooser, earlier))) &&
	    (same_value(&first->left, &last->left) || same_value(&first->right, &last->left))) {
		chooser->choice.step = earlier;
		add_also(chooser, answer);
	}
}

/* The parts of `a && b`, and nested `if`s, all leave for the same place when they do not hold. */
static void add_partners(struct chooser *chooser)
{
	int32_t answer = chooser->choice.step;
	uint64_t escape = other_address(step_at(chooser, answer));
	int jumps = 0;

	if (!chooser->choice.may_succeed || reads_as_switch(place_at(chooser, answer).source.text))
		return;
	for (int32_t index = answer - 1; index >= 0 && jumps < PARTNERS_MAX; index--) {
		if (step_at(chooser, index)->instruction.address == escape)
			return;
		if (!is_jump(chooser, index))
			continue;
		jumps++;
		if (other_address(step_at(chooser, index)) == escape && place_at(chooser, index).source.line)
			add_also(chooser, index);
	}
}

/* If the end of a long condition is the same as another `if`, the compiler keeps one copy, with one of the lines. */
static void mind_shared_ends(struct chooser *chooser)
{
	struct choice *choice = &chooser->choice;
	const struct source_line own = place_at(chooser, choice->step).source;
	const struct source_line before = place_at(chooser, choice->also[0]).source;

	if (own.text && before.text && starts_with(own.text, "if (") && ends_with(before.text, "&&") &&
	    text_equal(own.function, before.function) && own.line - before.line > CONDITION_LINES_MAX) {
		int32_t end = choice->step;

		choice->step = choice->also[0];
		choice->also[0] = end;
		choice->doubt = NOTE_SHARED_END;
	}
}

struct choice choose_branch(struct catalog *catalog, const struct replayed_frame *frame, const struct value *value,
			    int32_t before, const struct premises *premises)
{
	struct chooser chooser = { .catalog = catalog, .frame = frame, .value = value, .premises = *premises };
	struct fork last = fork_before(&chooser, before, premises);
	bool is_error = result_errno(premises->result);

	choose(&chooser, last);
	if (is_error && is_jump(&chooser, last.step))
		choose_for_error(&chooser, last);
	if (is_jump(&chooser, chooser.choice.step))
		mind_loops(&chooser);
	if (is_error && is_jump(&chooser, chooser.choice.step) && !chooser.choice.doubt && !chooser.choice.also_count) {
		mind_optional_limit(&chooser);
		add_partners(&chooser);
		if (chooser.choice.also_count)
			mind_shared_ends(&chooser);
	}
	return chooser.choice;
}
