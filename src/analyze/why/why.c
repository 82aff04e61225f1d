/*
 * A replay of the function tells where its result was made. A callee's is explained inside the callee. A constant is
 * explained by a branch whose other side could have returned something else.
 */
#include "analyze/why/why.h"

#include <string.h>

#include "analyze/path/site.h"
#include "analyze/why/dropped.h"
#include "analyze/why/inquiry.h"
#include "analyze/why/line.h"
#include "analyze/why/meaning.h"
#include "analyze/why/suspects.h"
#include "analyze/why/unseen.h"
#include "event/function.h"

static void explain_value(struct inquiry *inquiry, struct value value, int32_t before);

/* Probes show a function only if they show every caller between it and the traced one. */
static bool probes_would_reach(const struct inquiry *inquiry)
{
	for (; inquiry && inquiry->path->source == SOURCE_LBR; inquiry = inquiry->outer) {
		const struct symbol *function = inquiry->frame.function;

		if (!function || function->kind == SYMBOL_BPF || catalog_refusal(inquiry->catalog, function))
			return false;
	}
	return true;
}

static enum why_note missing_part(const struct inquiry *inquiry)
{
	if (inquiry->path->source != SOURCE_LBR || inquiry->frame.after_gap)
		return NOTE_GAP;
	return probes_would_reach(inquiry) ? NOTE_SHORT_WINDOW_TRY_PROBES : NOTE_SHORT_WINDOW;
}

struct why_step *add_statement(struct inquiry *inquiry, int32_t index)
{
	struct place place = place_of_statement(inquiry->catalog, step_at(inquiry, index)->instruction.address);

	return vec_push(&inquiry->why->steps, (struct why_step){ .place = place });
}

/* The kernel refuses probes in a function that has no entry hook, such as those that copy user memory. */
static bool has_entry_hook(struct catalog *catalog, const struct symbol *callee)
{
	struct instruction instruction;
	struct site site;

	if (!callee || callee->kind != SYMBOL_KERNEL)
		return callee;
	for (site = site_at(catalog, callee->start); site_is_hook_call(&site); site.address += instruction.size) {
		if (!site_decode(catalog, &site, &instruction))
			return true;
		if (instruction.size == arch.call_size) {
			const uint8_t *bytes = catalog_code(catalog, callee) + (site.address - callee->start);

			if (instruction.flow == FLOW_REL_JMP)
				return goes_to_entry_hook(catalog, &instruction);
			return instruction_effects(bytes, instruction.size).operation == OPERATION_NONE;
		}
	}
	return false;
}

static void explain_span(struct inquiry *inquiry, struct span span)
{
	inquiry->returned_argument = CPU_NO_REGISTER;
	if (inquiry->nesting == NESTING_MAX)
		doubt(inquiry->why, NOTE_TOO_DEEP);
	else if (frame_replay(inquiry->catalog, span, &inquiry->frame))
		explain_value(inquiry, inquiry->frame.last.registers[arch.results[0]], inquiry->frame.steps.count);
	else
		doubt(inquiry->why, NOTE_GAP);
	frame_free(&inquiry->frame);
}

void point_inside(const struct inquiry *inquiry, const struct symbol *callee)
{
	struct catalog *catalog = inquiry->catalog;
	struct why *why = inquiry->why;

	callee = function_is_stub(callee) ? stub_target(catalog, callee) : callee;
	if (!callee)
		return;
	why->obstacle = (struct why_obstacle){ .refusal = catalog_refusal(catalog, callee) };
	if (why->obstacle.refusal || !probes_would_reach(inquiry))
		return;
	if (inquiry->path->source == SOURCE_SOFT && catalog_has_graph_of(catalog, callee->start))
		why->obstacle.probes_saw_nothing = true;
	else
		why->follow = callee;
}

static enum why_note syscall_body_note(const struct inquiry *inquiry)
{
	if (inquiry->path->source == SOURCE_SOFT && catalog_session(inquiry->catalog)->lbr.depth)
		return NOTE_UNPROBED_TRY_LBR;
	return NOTE_UNPROBED;
}

/* Names the callee in the last step, and goes on inside it if it was observed. Returns `returned_argument`. */
static uint8_t descend(struct inquiry *inquiry, const struct frame_step *call, struct result result)
{
	struct inquiry inner = { .catalog = inquiry->catalog,
				 .path = inquiry->path,
				 .instructions = inquiry->instructions,
				 .why = inquiry->why,
				 .nesting = inquiry->nesting + 1,
				 .outer = inquiry,
				 .explains_drop = inquiry->explains_drop,
				 .result = result };
	struct why *why = inquiry->why;
	size_t outer_steps = why->steps.count;
	bool is_observed = call->inside.begin != call->inside.end;
	bool takes_probes = !call->callee || has_entry_hook(inquiry->catalog, call->callee);

	/* A caller may have widened it. */
	inner.result.size = MIN(result.size, sizeof(int));
	vec_last(&why->steps)->call = call->callee;
	if (is_stock_check(call->callee) ||
	    (!takes_probes && !is_syscall_body(call->callee) && call->callee->kind != SYMBOL_BPF))
		return CPU_NO_REGISTER;
	if (!is_observed) {
		if (is_syscall_body(call->callee) && !takes_probes)
			why->note = syscall_body_note(inquiry);
		else if (call->callee)
			point_inside(inquiry, call->callee);
		return CPU_NO_REGISTER;
	}
	why->note = NOTE_NONE;
	explain_span(&inner, call->inside);
	/* What was seen of it may be only a callee of the real target. */
	if (!call->callee && inquiry->path->source == SOURCE_LBR && why->certain)
		doubt(why, NOTE_GAP);
	if (takes_probes && call->callee && why->steps.count == outer_steps && inquiry->path->source == SOURCE_LBR &&
	    !inner.frame.last.from_entry)
		point_inside(inquiry, call->callee);
	return inner.returned_argument;
}

void drop_steps(struct why *why, const struct why *kept)
{
	if (why->steps.count > kept->steps.count)
		why->obstacle = (struct why_obstacle){ 0 };
	why->steps.count = kept->steps.count;
	why->also.count = kept->also.count;
	why->candidates.count = kept->candidates.count;
}

/* What a test shows a callee to have returned, if that is false, 0 or NULL. */
static struct result shown_result(const struct inquiry *inquiry, struct test test)
{
	const struct flags *flags = &frame_state(&inquiry->frame, test.step)->flags;
	enum condition equal = test.outcome == OUTCOME_TRUE ? CONDITION_EQUAL : CONDITION_NOT_EQUAL;
	bool is_zero = test.outcome != OUTCOME_OPEN && step_at(inquiry, test.step)->effects.condition == equal &&
		       compares_with_zero(flags) && !flags->left.altered;

	return (struct result){ 0, is_zero ? flags->size : 0 };
}

/* Whether the answer from inside a callee is better than the test of its result, which has `size` bytes. */
static bool improves(const struct why *why, unsigned int size)
{
	/* That a search found nothing is all there is to say, but a predicate has its reasons. */
	if (why->note == NOTE_FURTHEST_TURN)
		return size < sizeof(void *);
	return (why->certain || why->candidates.count) && vec_last(&why->steps)->is_condition;
}

/* A callee that refuses a packet may put it on a list of its caller's, to be freed there. */
static const struct value *tested_list(const struct inquiry *inquiry, int32_t step)
{
	const struct value *tested = &frame_state(&inquiry->frame, step)->flags.left;

	return inquiry->explains_drop && tested->origin == ORIGIN_CALL_STORE ? tested : NULL;
}

/* A test of a callee's result is an answer in itself, which only a sure condition, or one of a few, improves on. */
static void explain_tested(struct inquiry *inquiry, struct test test)
{
	const struct value *tested = tested_result(&inquiry->frame, test.step) ?: tested_list(inquiry, test.step);
	struct why *why = inquiry->why;
	const struct why outer = *why;

	if (!tested)
		return;
	vec_last(&why->steps)->finds_null = shown_result(inquiry, test).size == sizeof(void *);
	if (why->note == NOTE_FURTHEST_TURN) {
		vec_last(&why->steps)->call = step_at(inquiry, tested->step)->callee;
		return;
	}
	why->certain = true;
	if (why->note != NOTE_BRANCHLESS_UNKNOWN_CHOICE)
		why->meaning = meaning_of_test(&inquiry->frame, test, inquiry->result);
	descend(inquiry, step_at(inquiry, tested->step), shown_result(inquiry, test));
	if (why->steps.count == outer.steps.count ||
	    !improves(why, frame_state(&inquiry->frame, test.step)->flags.size)) {
		/* A wrapper that only returns what a stock check said means the same as the check. */
		if (!why->certain)
			why->meaning = outer.meaning;
		drop_steps(why, &outer);
	} else if (outer.certain) {
		return;
	}
	why->certain = outer.certain;
	why->note = outer.note;
}

struct why_step condition_at(const struct inquiry *inquiry, int32_t index)
{
	const struct frame_step *step = step_at(inquiry, index);

	return (struct why_step){ .place = place_of_step(inquiry->catalog, &inquiry->frame, index),
				  .is_condition = true,
				  .is_jump = step->move == MOVE_CONDITIONAL,
				  .taken = step->taken };
}

static void explain_condition(struct inquiry *inquiry, struct test test)
{
	struct why *why = inquiry->why;
	struct why_step *answer = vec_push(&why->steps, condition_at(inquiry, test.step));
	const struct executed *executed = step_at(inquiry, test.step)->executed;
	enum why_note note = NOTE_NONE;

	answer->tested_at = executed ? executed - inquiry->instructions->items + 1 : 0;
	answer->outcome = test.outcome;
	if (why->note != NOTE_FURTHEST_TURN)
		note = doubt_about_line(inquiry->catalog, &inquiry->frame, test.step, &answer->place, &why->candidates);
	if (note)
		doubt(why, note);
	else if (!answer->is_jump && why->certain)
		why->note = NOTE_BRANCHLESS;
	explain_tested(inquiry, test);
}

void explain_choice(struct inquiry *inquiry, const struct choice *choice, int32_t made)
{
	struct why *why = inquiry->why;

	if (step_at(inquiry, choice->step)->move == MOVE_SWITCH) {
		add_statement(inquiry, choice->step)->is_condition = true;
		why->note = NOTE_JUMP_TABLE;
	} else if (choice->dropped.line) {
		struct why_step *answer = add_statement(inquiry, choice->step);

		answer->place.source = choice->dropped;
		answer->is_condition = true;
	} else {
		if (choice->doubt)
			doubt(why, choice->doubt);
		else if (has_patched_condition(inquiry->catalog, &inquiry->frame, choice->step, made))
			doubt(why, NOTE_PATCHED_CONDITION);
		explain_condition(inquiry, test_of_jump(&inquiry->frame, choice->step));
	}
	if (choice->doubt && why->certain)
		doubt(why, choice->doubt);
	for (size_t i = 0; i < choice->also_count; i++)
		vec_push(&why->also, condition_at(inquiry, choice->also[i]));
}

/* Answers with a branch that could have led to another result than `value`, if there is one. */
static bool explain_by_branch(struct inquiry *inquiry, const struct value *value, int32_t before)
{
	const struct premises premises = { .result = inquiry->result };
	struct choice choice = choose_branch(inquiry->catalog, &inquiry->frame, value, before, &premises);

	if (choice.step != NO_STEP && inquiry->explains_drop)
		doom_prefer_limit(inquiry->catalog, &inquiry->frame, &premises, &choice);
	if (choice.step != NO_STEP)
		explain_choice(inquiry, &choice, value->step);
	return choice.step != NO_STEP;
}

/* A callee that can only fail, as one that logs an error does, decides nothing. One behind a pointer was a choice. */
static bool explain_by_choice_of_callee(struct inquiry *inquiry, const struct value *value)
{
	const struct frame_step *call = step_at(inquiry, value->step);
	const struct premises premises = { .result = { inquiry->result.number, sizeof(int) }, .failing = call->callee };
	struct choice choice;

	if (!call->callee || call->instruction.target != call->callee->start || call->instruction.flow == FLOW_JCC ||
	    value->altered || !result_errno(inquiry->result) ||
	    !always_returns(inquiry->catalog, call->callee, premises.result))
		return false;
	choice = choose_branch(inquiry->catalog, &inquiry->frame, value, value->step, &premises);
	if (choice.step == NO_STEP || !choice.may_succeed)
		return false;
	explain_choice(inquiry, &choice, value->step);
	return true;
}

static void explain_constant(struct inquiry *inquiry, const struct value *value, int32_t before)
{
	if (!inquiry->result.size)
		inquiry->result = (struct result){ value->number, sizeof(int) };
	if (!value_is_result(value, inquiry->result)) {
		doubt(inquiry->why, NOTE_CHANGED_UNSEEN);
	} else if (explain_by_branch(inquiry, value, before)) {
		return;
	} else if (!inquiry->frame.last.from_entry) {
		doubt(inquiry->why, missing_part(inquiry));
	} else {
		add_statement(inquiry, MAX(value->step, 0));
		inquiry->why->note = NOTE_UNCONDITIONAL;
	}
}

static void explain_call(struct inquiry *inquiry, const struct value *value)
{
	const struct frame_step *call = step_at(inquiry, value->step);
	struct why *why = inquiry->why;
	size_t outer_steps = why->steps.count;
	uint8_t argument;

	if (explain_by_choice_of_callee(inquiry, value))
		return;
	add_statement(inquiry, value->step);
	why->meaning = meaning_of_result(&inquiry->frame, value, inquiry->result);
	if (!call->callee)
		why->note = NOTE_UNKNOWN_CALLEE;
	argument = descend(inquiry, call, value->altered ? (struct result){ 0 } : inquiry->result);
	if (argument == CPU_NO_REGISTER || value->altered)
		return;
	why->steps.count = outer_steps;
	why->follow = NULL;
	why->obstacle = (struct why_obstacle){ 0 };
	doubt(why, NOTE_THROUGH_CALLEE);
	explain_value(inquiry, frame_state(&inquiry->frame, value->step)->registers[argument], value->step);
}

/* Whether a jump before the step `before` showed that a callee's result is not `number`. */
static bool was_ruled_out(const struct inquiry *inquiry, const struct value *value, int32_t before, int64_t number)
{
	for (int32_t index = value->step + 1; index < before; index++) {
		const struct value *tested;

		if (step_at(inquiry, index)->move != MOVE_CONDITIONAL)
			continue;
		tested = tested_result(&inquiry->frame, index);
		if (tested && same_value(tested, value) &&
		    test_rules_out(&inquiry->frame, test_of_jump(&inquiry->frame, index), number))
			return true;
	}
	return false;
}

/* Whether a value cannot be the result: by its number, or by a test of it before the step `before`. */
static bool rules_out(const struct inquiry *inquiry, const struct value *value, int32_t before)
{
	int code = result_errno(inquiry->result);

	if (value->known)
		return inquiry->result.size && !value_is_result(value, inquiry->result);
	return value->origin == ORIGIN_CALL && code && was_ruled_out(inquiry, value, before, -code);
}

static bool has_branch_between(const struct inquiry *inquiry, int32_t first, int32_t last)
{
	for (int32_t index = first + 1; index < last; index++)
		if (step_at(inquiry, index)->move == MOVE_CONDITIONAL)
			return true;
	return false;
}

/* Whether `value` is a callee's error: the move tests it, and the rival is an argument or it is not 0. */
static bool is_shown_error(const struct inquiry *inquiry, int32_t select, const struct value *value,
			   const struct value *rival)
{
	const struct value *tested = tested_result(&inquiry->frame, select);

	if (!tested || !same_value(tested, value) || !result_errno(inquiry->result) || rival->known ||
	    rival->origin == ORIGIN_CALL)
		return false;
	/* As in `return error ?: count`. */
	if (rival->origin == ORIGIN_EARLIER)
		return true;
	return was_ruled_out(inquiry, value, select, 0);
}

/* The result tells which of its two values a conditional move chose. One that was made elsewhere only passed by. */
static void explain_select(struct inquiry *inquiry, const struct value *value)
{
	const struct effects *effects = &step_at(inquiry, value->step)->effects;
	const struct machine *machine = frame_state(&inquiry->frame, value->step);
	struct value kept = machine_read(machine, &effects->target, value->step);
	struct value moved = machine_read(machine, &effects->source, value->step);
	const struct value *chosen = NULL;
	struct test test = { value->step, OUTCOME_OPEN };

	if (rules_out(inquiry, &kept, value->step) || is_shown_error(inquiry, value->step, &moved, &kept))
		chosen = &moved;
	else if (rules_out(inquiry, &moved, value->step) || is_shown_error(inquiry, value->step, &kept, &moved))
		chosen = &kept;
	if (chosen && !value->altered) {
		if (!chosen->known && (chosen->origin == ORIGIN_CALL || chosen->origin == ORIGIN_SELECT)) {
			explain_value(inquiry, *chosen, value->step);
			return;
		}
		test.outcome = chosen == &moved ? OUTCOME_TRUE : OUTCOME_FALSE;
		if (chosen->known && has_branch_between(inquiry, chosen->step, value->step))
			doubt(inquiry->why, NOTE_BRANCHLESS_AFTER_BRANCH);
	} else if (!value->altered && !(kept.known && moved.known)) {
		doubt(inquiry->why, NOTE_BRANCHLESS_UNKNOWN_CHOICE);
	}
	explain_condition(inquiry, test);
}

static void explain_earlier(struct inquiry *inquiry, const struct value *value, int32_t before)
{
	if (inquiry->frame.last.from_entry) {
		doubt(inquiry->why, NOTE_ARGUMENT);
		inquiry->returned_argument = value->home;
		return;
	}
	doubt(inquiry->why, missing_part(inquiry));
	if (inquiry->result.size)
		explain_by_branch(inquiry, value, before);
}

/* A callee that returns NULL and stores the error through a pointer most likely has one reason for both. */
static void explain_store(struct inquiry *inquiry, int32_t call, int32_t before)
{
	add_statement(inquiry, call)->call = step_at(inquiry, call)->callee;
	for (int32_t index = call + 1; index < before; index++) {
		const struct value *tested = step_at(inquiry, index)->move == MOVE_CONDITIONAL
						     ? tested_result(&inquiry->frame, index)
						     : NULL;
		struct result result =
			tested ? shown_result(inquiry, test_of_jump(&inquiry->frame, index)) : (struct result){ 0 };

		if (result.size && tested->step == call) {
			descend(inquiry, step_at(inquiry, call), result);
			break;
		}
	}
	doubt(inquiry->why, NOTE_STORED_BY_CALLEE);
}

/* `value` is the result, and the steps from `before` on only passed it along. */
static void explain_value(struct inquiry *inquiry, struct value value, int32_t before)
{
	if (value.known) {
		explain_constant(inquiry, &value, before);
		return;
	}
	switch (value.origin) {
	case ORIGIN_EARLIER:
		explain_earlier(inquiry, &value, before);
		break;
	case ORIGIN_CALL:
		explain_call(inquiry, &value);
		break;
	case ORIGIN_CALL_STORE:
		explain_store(inquiry, value.step, before);
		break;
	case ORIGIN_SELECT:
		explain_select(inquiry, &value);
		break;
	case ORIGIN_FLAGS:
		if (value.merged)
			doubt(inquiry->why, NOTE_MERGED);
		explain_condition(inquiry, (struct test){ value.step, OUTCOME_OPEN });
		break;
	default:
		add_statement(inquiry, value.step);
		doubt(inquiry->why, value.origin == ORIGIN_MEMORY ? NOTE_LOADED : NOTE_COMPUTED);
	}
}

struct span traced_call(const executed_vec *instructions)
{
	struct span span = { instructions->items, instructions->items + instructions->count };
	const struct executed *first = span.begin;

	while (span.end > first && span.end[-1].depth < 0)
		span.end--;
	for (span.begin = span.end; span.begin > first && span.begin[-1].depth >= 0;)
		span.begin--;
	return span;
}

static why_step_vec copy_steps(const why_step_vec *steps)
{
	why_step_vec copy = { 0 };

	vec_each (step, steps)
		vec_push(&copy, *step);
	return copy;
}

void why_copy(struct why *to, const struct why *from)
{
	why_free(to);
	*to = *from;
	to->steps = copy_steps(&from->steps);
	to->also = copy_steps(&from->also);
	to->within = copy_steps(&from->within);
	to->candidates = copy_steps(&from->candidates);
	to->suspects = (u64_vec){ 0 };
	vec_assign(&to->suspects, &from->suspects);
}

void rebuild_answer(struct catalog *catalog, const struct event *event, const executed_vec *instructions,
		    struct why *why)
{
	const struct why_step *answer = why->steps.count ? vec_last(&why->steps) : NULL;

	if (answer && answer->tested_at)
		condition_rebuild(catalog, event, instructions, answer->tested_at - 1, answer->outcome,
				  answer->place.source.text, &why->condition);
}

struct result result_of(const struct probe *probe, const uint8_t *payload)
{
	const struct field *field = probe_result(probe);
	struct result result = { 0 };

	if (!field)
		return result;
	result.size = MIN(field->type->size, sizeof(result.number));
	memcpy(&result.number, payload + field->offset, result.size);
	return result;
}

struct result result_as_made(struct result result)
{
	return result_errno(result) ? failure_with(result_errno(result)) : result;
}

/* A whole path from breakpoints has its answer like any other. A hunt still has to know which jump that is. */
static void note_watched(struct catalog *catalog, const struct event *event, const executed_vec *instructions,
			 struct why *why)
{
	const struct graph *graph = watched_graph(catalog, event);
	size_t tested_at = why->steps.count ? vec_last(&why->steps)->tested_at : 0;

	why->watched = graph ? catalog_symbol(catalog, graph->start) : NULL;
	if (tested_at)
		vec_push(&why->suspects, instructions->items[tested_at - 1].instruction.address);
}

void why_clear(struct why *why)
{
	*why = (struct why){ .steps = why->steps,
			     .also = why->also,
			     .within = why->within,
			     .candidates = why->candidates,
			     .suspects = why->suspects,
			     .certain = true };
	why->steps.count = why->also.count = why->within.count = why->candidates.count = why->suspects.count = 0;
}

void why_find(struct catalog *catalog, const struct event *event, const struct path *path,
	      const executed_vec *instructions, struct why *why)
{
	struct inquiry inquiry = { catalog, path, instructions, why,
				   .result = result_of(event->probe, event->payload) };
	const struct session *session = catalog_session(catalog);
	bool threw = event->call->flags & CALL_THREW;

	why_clear(why);
	if (!probe_result(event->probe) && !threw) {
		doubt(why, NOTE_NO_RESULT);
	} else if (!path) {
		doubt(why, NOTE_NO_PATH);
	} else if (session->filter.call_stack || session->filter.kinds != BRANCH_ALL) {
		doubt(why, NOTE_FILTERED);
	} else if (threw && traced_call(instructions).begin != traced_call(instructions).end) {
		explain_throw(&inquiry, traced_call(instructions));
	} else if (path->source == SOURCE_BREAKPOINTS && !path->complete) {
		why_among_suspects(catalog, event, instructions, result_as_made(inquiry.result), why);
	} else if (!instructions->count || path->ends_in_gap) {
		why->flaw = path->flaw;
		doubt(why, path->flaw ? NOTE_FLAWED_PATH : NOTE_NO_CODE);
	} else {
		explain_span(&inquiry, traced_call(instructions));
		if (path->source == SOURCE_BREAKPOINTS)
			note_watched(catalog, event, instructions, why);
	}
	rebuild_answer(catalog, event, instructions, why);
}
