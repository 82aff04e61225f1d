/* Explains a call by a place that it came to, where it dropped a packet or threw an exception, and not by its result.
 */
#include "analyze/path/site.h"
#include "analyze/why/inquiry.h"
#include "analyze/why/line.h"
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
