/* Explains a call by a place that it came to, and not by its result: a drop, a throw or a given jump.
 */
#include "analyze/path/site.h"
#include "analyze/why/dropped.h"
#include "analyze/why/inquiry.h"
#include "analyze/why/line.h"
#include "analyze/why/meaning.h"
#include "event/function.h"

/* A callee that has jumped to the drop holds the reason, unless it always does so. False then. */
static bool explain_drop_in_callee(struct inquiry *inquiry, int32_t index)
{
	const struct frame_step *call = step_at(inquiry, index);
	struct inquiry inner = { inquiry->catalog,     inquiry->path,	 inquiry->instructions, inquiry->why,
				 inquiry->nesting + 1, .outer = inquiry, .explains_drop = true };
	struct why *why = inquiry->why;
	const struct why outer = *why;

	add_statement(inquiry, index)->call = call->callee;
	if (call->inside.begin == call->inside.end) {
		point_inside(inquiry, call->callee);
		if (why->follow)
			return true;
	} else if (inner.nesting < NESTING_MAX &&
		   explain_drop(&inner, call->inside,
				(struct drop_point){ .has_direct_caller =
							     call->instruction.target == call->callee->start }) &&
		   why->note != NOTE_ALWAYS_DROPS) {
		return true;
	}
	drop_steps(why, &outer);
	why->certain = outer.certain;
	why->note = outer.note;
	return false;
}

static void explain_doom(struct inquiry *inquiry, int32_t index, struct doom doom, bool has_direct_caller)
{
	const struct frame_step *step = step_at(inquiry, index);
	struct choice choice;

	if (step->move == MOVE_CALL && step->callee && !is_drop_function(step->callee) && step->callee != doom.freer) {
		if (explain_drop_in_callee(inquiry, index))
			return;
		doom.freer = step->callee;
	}
	choice = doom_choose_branch(inquiry->catalog, &inquiry->frame, index, &doom);
	if (choice.step == NO_STEP && !has_direct_caller)
		choice = doom_choose_reason(inquiry->catalog, &inquiry->frame, index, doom);
	if (choice.step != NO_STEP) {
		explain_choice(inquiry, &choice, choice.step);
		return;
	}
	add_statement(inquiry, index);
	doubt(inquiry->why, inquiry->frame.last.from_entry ? NOTE_ALWAYS_DROPS : NOTE_GAP);
}

bool explain_drop(struct inquiry *inquiry, struct span span, struct drop_point point)
{
	struct doom doom;
	int32_t index = frame_replay(inquiry->catalog, span, &inquiry->frame)
				? doom_find_step(&inquiry->frame, &point, &doom)
				: NO_STEP;

	if (index != NO_STEP)
		explain_doom(inquiry, index, doom, point.has_direct_caller);
	frame_free(&inquiry->frame);
	return index != NO_STEP;
}

bool explain_throw(struct inquiry *inquiry, struct span span)
{
	struct inquiry inner = { inquiry->catalog, inquiry->path,	 inquiry->instructions,
				 inquiry->why,	   inquiry->nesting + 1, .outer = inquiry };
	const struct executed *call = span.end - 1;
	struct why *why = inquiry->why;
	const struct why outer = *why;
	const struct frame_step *last;
	struct choice choice;
	int32_t index;

	while (call > span.begin && (call->depth > span.begin->depth || !call->taken ||
				     !same_function(catalog_symbol(inquiry->catalog, call->instruction.address),
						    catalog_symbol(inquiry->catalog, span.begin->instruction.address))))
		call--;
	frame_replay_part(inquiry->catalog, (struct span){ span.begin, call + 1 }, &inquiry->frame);
	index = (int32_t)inquiry->frame.steps.count - 1;
	last = step_at(inquiry, index);
	add_statement(inquiry, index)->call = last->callee;
	if (last->move != MOVE_CALL || inner.nesting == NESTING_MAX) {
		doubt(why, NOTE_GAP);
	} else if (call + 1 == span.end && !function_throws(last->callee)) {
		if (last->callee)
			point_inside(inquiry, last->callee);
		if (inquiry->path->ends_in_gap)
			doubt(why, NOTE_THROWN_FROM_CALL);
	} else if (call + 1 == span.end || !explain_throw(&inner, (struct span){ call + 1, span.end })) {
		choice = doom_choose_branch(inquiry->catalog, &inquiry->frame, index,
					    &(struct doom){ last->callee, .is_throw = true });
		if (choice.step != NO_STEP || inquiry->outer)
			drop_steps(why, &outer);
		if (choice.step != NO_STEP)
			explain_choice(inquiry, &choice, choice.step);
		else if (!inquiry->outer)
			why->note = NOTE_ALWAYS_THROWS;
	}
	frame_free(&inquiry->frame);
	return why->steps.count > outer.steps.count;
}

bool why_find_drop(struct catalog *catalog, const struct event *event, const struct path *path,
		   const executed_vec *instructions, const struct drop_point *point, struct why *why)
{
	struct inquiry inquiry = { catalog, path, instructions, why, .explains_drop = true };

	why_clear(why);
	if (!instructions->count || !explain_drop(&inquiry, traced_call(instructions), *point))
		return false;
	rebuild_answer(catalog, event, instructions, why);
	return true;
}

void why_at_jump(struct catalog *catalog, const struct event *event, const executed_vec *instructions, size_t position,
		 struct why *why)
{
	struct inquiry inquiry = { catalog, .instructions = instructions, .why = why };
	const struct value *tested;
	struct why_step *answer;
	int32_t step;

	why_clear(why);
	frame_replay_part(catalog, (struct span){ instructions->items, instructions->items + position + 1 },
			  &inquiry.frame);
	step = (int32_t)inquiry.frame.steps.count - 1;
	answer = vec_push(&why->steps, condition_at(&inquiry, step));
	answer->tested_at = position + 1;
	answer->outcome = answer->taken ? OUTCOME_TRUE : OUTCOME_FALSE;
	tested = tested_result(&inquiry.frame, step);
	answer->call = tested ? step_at(&inquiry, tested->step)->callee : NULL;
	why->note = doubt_about_line(catalog, &inquiry.frame, step, &answer->place, &why->candidates);
	why->certain = !why->note;
	place_step_into_condition(catalog, &answer->place);
	frame_free(&inquiry.frame);
	rebuild_answer(catalog, event, instructions, why);
}
