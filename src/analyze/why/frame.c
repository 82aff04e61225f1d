#include "analyze/why/frame.h"

#include <string.h>

#include "analyze/path/site.h"
#include "event/function.h"

static enum move move_of(struct catalog *catalog, const struct executed *executed)
{
	const struct instruction *instruction = &executed->instruction;
	const struct branch *taken = executed->taken;

	if (!taken)
		return instruction->flow == FLOW_JCC ? MOVE_CONDITIONAL : MOVE_PLAIN;
	if (taken->kind == BRANCH_RETURN || instruction->flow == FLOW_RETURN)
		return MOVE_RETURN;
	if (instruction_is_call(instruction))
		return MOVE_CALL;
	if (instruction->flow != FLOW_JCC && instruction->flow != FLOW_REL_JMP && instruction->flow != FLOW_IND_JMP)
		return MOVE_PLAIN;
	if (!same_function(catalog_symbol(catalog, taken->from), catalog_symbol(catalog, taken->to)))
		return MOVE_CALL;
	if (instruction->flow == FLOW_JCC)
		return MOVE_CONDITIONAL;
	return taken->kind == BRANCH_IND_JMP ? MOVE_SWITCH : MOVE_PLAIN;
}

static bool is_tail_jump(const struct frame_step *step)
{
	return step->move == MOVE_CALL && !instruction_is_call(&step->instruction);
}

static const struct executed *skip_deeper(const struct executed *at, const struct executed *end, int depth)
{
	while (at < end && at->depth > depth)
		at++;
	return at;
}

/* A window that opens inside a callee lacks the call, which is the instruction before the one it returns to. */
static void add_unseen_call(struct catalog *catalog, struct span inside, struct replayed_frame *frame)
{
	cleanup(function_free) struct function function = { 0 };
	struct error *error = function_decode(catalog, frame->function, &function);
	size_t next = error ? SIZE_MAX : function_find(&function, inside.end->instruction.address);
	struct frame_step step = { .move = MOVE_CALL, .inside = inside };

	error_free(error);
	if (next == SIZE_MAX || !next)
		return;
	step.instruction = function.instructions.items[next - 1];
	step.callee = catalog_symbol(catalog, step.instruction.target);
	if (!step.callee || site_at(catalog, step.callee->start).role == CODE_INDIRECT_THUNK)
		step.callee = catalog_symbol(catalog, inside.end[-1].instruction.address);
	if (!is_tail_jump(&step))
		vec_push(&frame->steps, step);
}

/* Appends the step at `at`, and returns where the next one is. */
static const struct executed *add_step(struct catalog *catalog, const struct executed *at, const struct executed *end,
				       struct replayed_frame *frame)
{
	struct frame_step step = {
		.executed = at,
		.instruction = at->instruction,
		.effects = instruction_effects(at->bytes, at->instruction.size),
		.move = move_of(catalog, at),
		.taken = at->taken,
	};
	const struct executed *next = is_tail_jump(&step) ? end : skip_deeper(at + 1, end, at->depth);

	if (step.move == MOVE_CALL) {
		step.callee = at->taken->to ? catalog_symbol(catalog, at->taken->to) : NULL;
		if (!at->taken->opaque)
			step.inside = (struct span){ at + 1, next };
	}
	vec_push(&frame->steps, step);
	return next;
}

/* Whatever a callee did meanwhile, a gap does not matter to its caller if that goes on after the call. */
static bool breaks_off(const struct replayed_frame *frame, const struct executed *at)
{
	const struct frame_step *previous = vec_last(&frame->steps);

	if (previous->move == MOVE_CALL)
		return at->instruction.address != instruction_end(&previous->instruction);
	return at->after_gap || previous->move == MOVE_RETURN;
}

static void collect(struct catalog *catalog, struct span span, struct replayed_frame *frame)
{
	const struct executed *at;
	int depth = span.begin->depth;

	for (at = span.begin; at < span.end; at++)
		depth = MIN(depth, at->depth);
	at = skip_deeper(span.begin, span.end, depth);
	frame->function = catalog_symbol(catalog, at->instruction.address);
	if (at > span.begin && !at->after_gap)
		add_unseen_call(catalog, (struct span){ span.begin, at }, frame);
	do {
		if (frame->steps.count && breaks_off(frame, at)) {
			frame->steps.count = 0;
			frame->after_gap = true;
			frame->function = catalog_symbol(catalog, at->instruction.address);
		}
		at = add_step(catalog, at, span.end, frame);
	} while (at < span.end);
}

static bool starts_at_entry(struct catalog *catalog, const struct replayed_frame *frame)
{
	struct site first = site_at(catalog, frame->steps.items[0].instruction.address);

	return !strstr(first.symbol->name, ".cold") && (site_is_start(&first) || site_follows_hook_call(&first));
}

static void replay_steps(struct catalog *catalog, struct span span, struct replayed_frame *frame)
{
	struct machine *machine = &frame->last;

	collect(catalog, span, frame);
	machine_start(machine, starts_at_entry(catalog, frame));
	vec_each (step, &frame->steps) {
		int32_t index = step - frame->steps.items;

		if (step->move != MOVE_PLAIN || step->effects.operation == OPERATION_SELECT ||
		    step->effects.operation == OPERATION_FROM_FLAGS) {
			step->state = frame->states.count;
			vec_push(&frame->states, *machine);
		}
		if (step->move == MOVE_CALL)
			machine_call(machine, frame->function, step->callee, index);
		else if (step->move == MOVE_CONDITIONAL)
			machine_branch(machine, step->effects.condition, step->taken);
		else
			machine_run(machine, &step->effects, index);
	}
}

bool frame_replay(struct catalog *catalog, struct span span, struct replayed_frame *frame)
{
	*frame = (struct replayed_frame){ 0 };
	if (span.begin == span.end)
		return false;
	replay_steps(catalog, span, frame);
	return vec_last(&frame->steps)->move == MOVE_RETURN || is_tail_jump(vec_last(&frame->steps));
}

void frame_replay_part(struct catalog *catalog, struct span span, struct replayed_frame *frame)
{
	const struct executed *last = span.end - 1, *first = last;
	const struct symbol *function = catalog_symbol(catalog, last->instruction.address);

	for (const struct executed *at = last; at-- > span.begin && at->depth >= last->depth;) {
		if (at->depth > last->depth)
			continue;
		if (!same_function(catalog_symbol(catalog, at->instruction.address), function))
			break;
		first = at;
	}
	*frame = (struct replayed_frame){ 0 };
	replay_steps(catalog, (struct span){ first, span.end }, frame);
}

const struct machine *frame_state(const struct replayed_frame *frame, int32_t step)
{
	return &frame->states.items[frame->steps.items[step].state];
}

void frame_free(struct replayed_frame *frame)
{
	vec_free(&frame->steps);
	vec_free(&frame->states);
}
