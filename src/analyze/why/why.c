/*
 * A replay of the function tells where its result was made. A callee's is explained inside the callee. A constant is
 * explained by the last branch whose other side could have returned something else.
 */
#include "analyze/why/why.h"

#include <string.h>

#include "analyze/path/site.h"
#include "analyze/why/explore.h"
#include "analyze/why/frame.h"
#include "analyze/why/line.h"
#include "base/text.h"

#define NESTING_MAX 32

/* The question for one function. */
struct inquiry {
	struct catalog *catalog;
	const struct path *path;
	struct why *why;
	int nesting;
	const struct inquiry *outer;
	struct result result;
	struct replayed_frame frame;
	uint8_t returned_argument; /* set if it merely returned what it was given there */
};

static void explain_value(struct inquiry *inquiry, struct value value, int32_t before);

static const struct frame_step *step_at(const struct inquiry *inquiry, int32_t index)
{
	return &inquiry->frame.steps.items[index];
}

static void doubt(struct why *why, enum why_note note)
{
	why->certain = false;
	why->note = note;
}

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

static struct why_step *add_statement(struct inquiry *inquiry, int32_t index)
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

/* It is declared inline, so it has no entry hook even where the compiler kept it apart from its wrapper. */
static bool is_syscall_body(const struct symbol *callee)
{
	return callee && callee->kind == SYMBOL_KERNEL && starts_with(callee->name, "__do_sys_");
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

/* Says how to see inside the callee of the last step, or why there is no way. */
static void point_inside(const struct inquiry *inquiry, const struct symbol *callee)
{
	struct catalog *catalog = inquiry->catalog;
	struct why *why = inquiry->why;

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
				 .why = inquiry->why,
				 .nesting = inquiry->nesting + 1,
				 .outer = inquiry,
				 .result = result };
	struct why *why = inquiry->why;
	size_t outer_steps = why->steps.count;
	bool is_observed = call->inside.begin != call->inside.end;
	bool takes_probes = !call->callee || has_entry_hook(inquiry->catalog, call->callee);

	/* A caller may have widened it. */
	inner.result.size = MIN(result.size, sizeof(int));
	vec_last(&why->steps)->call = call->callee;
	if (!takes_probes && !is_syscall_body(call->callee))
		return CPU_NO_REGISTER;
	if (!is_observed) {
		if (!takes_probes)
			why->note = syscall_body_note(inquiry);
		else if (call->callee)
			point_inside(inquiry, call->callee);
		return CPU_NO_REGISTER;
	}
	why->note = NOTE_NONE;
	explain_span(&inner, call->inside);
	if (takes_probes && call->callee && why->steps.count == outer_steps && inquiry->path->source == SOURCE_LBR &&
	    !inner.frame.last.from_entry)
		point_inside(inquiry, call->callee);
	return inner.returned_argument;
}

/* An obstacle is about the callee of the last step, and goes with it. */
static void drop_steps(struct why *why, size_t kept)
{
	if (why->steps.count > kept)
		why->obstacle = (struct why_obstacle){ 0 };
	why->steps.count = kept;
}

/* A test of a callee's result is an answer in itself, which only a sure condition in the callee improves on. */
static void explain_tested(struct inquiry *inquiry, const struct flags *flags)
{
	const struct value *tested = flags->left.origin == ORIGIN_CALL ? &flags->left : &flags->right;
	struct why *why = inquiry->why;
	const struct why outer = *why;

	if (tested->origin != ORIGIN_CALL || tested->home != arch.results[0])
		return;
	why->certain = true;
	descend(inquiry, step_at(inquiry, tested->step), (struct result){ 0 });
	if (why->steps.count == outer.steps.count || !why->certain || !vec_last(&why->steps)->is_condition)
		drop_steps(why, outer.steps.count);
	else if (outer.certain)
		return;
	why->certain = outer.certain;
	why->note = outer.note;
}

/* Answers with a step that acts on the flags. */
static void explain_condition(struct inquiry *inquiry, int32_t index)
{
	const struct frame_step *step = step_at(inquiry, index);
	const struct flags *flags = &frame_state(&inquiry->frame, index)->flags;
	uint64_t comparison = flags->step == NO_STEP ? 0 : step_at(inquiry, flags->step)->instruction.address;
	struct why_step answer = { .is_condition = true, .is_jump = step->move == MOVE_CONDITIONAL };

	answer.taken = step->taken;
	if (answer.is_jump || !comparison)
		answer.place = place_of_condition(inquiry->catalog, step->instruction.address, comparison);
	else
		answer.place = place_of_condition(inquiry->catalog, comparison, step->instruction.address);
	vec_push(&inquiry->why->steps, answer);
	if (merges_conditions(inquiry->catalog, &inquiry->frame, index, &answer.place))
		doubt(inquiry->why, NOTE_MERGED);
	else if (!answer.is_jump && inquiry->why->certain)
		inquiry->why->note = NOTE_BRANCHLESS;
	explain_tested(inquiry, flags);
}

static enum prospect other_side(struct inquiry *inquiry, int32_t index, const struct value *value)
{
	const struct frame_step *step = step_at(inquiry, index);
	const struct instruction *jump = &step->instruction;
	struct machine machine = *frame_state(&inquiry->frame, index);
	enum condition condition = step->effects.condition;
	/* The branch that showed a value to be the result must not be judged as if that were known before. */
	bool reveals = value->known && same_value(&machine.flags.left, value) && !machine.flags.left.known &&
		       condition == (step->taken ? CONDITION_EQUAL : CONDITION_NOT_EQUAL);

	if (!reveals)
		machine_assume(&machine, value, value->known ? value->number : inquiry->result.number);
	if (machine_outcome(&machine, condition) == (step->taken ? OUTCOME_TRUE : OUTCOME_FALSE))
		return PROSPECT_SAME;
	machine_branch(&machine, condition, !step->taken);
	return explore_side(inquiry->catalog, inquiry->frame.function,
			    step->taken ? instruction_end(jump) : jump->target, &machine, inquiry->result)
		.prospect;
}

/* Answers with the last branch that could have led to another result than `value`, if there is one. */
static bool explain_by_branch(struct inquiry *inquiry, const struct value *value, int32_t before)
{
	for (int32_t index = before - 1; index >= 0; index--) {
		enum move move = step_at(inquiry, index)->move;
		enum prospect prospect = move == MOVE_CONDITIONAL ? other_side(inquiry, index, value) : PROSPECT_SAME;

		if (move == MOVE_SWITCH) {
			add_statement(inquiry, index)->is_condition = true;
			inquiry->why->note = NOTE_JUMP_TABLE;
			return true;
		}
		if (prospect == PROSPECT_UNKNOWN)
			doubt(inquiry->why, NOTE_OTHER_SIDE_UNKNOWN);
		if (prospect == PROSPECT_SAME)
			continue;
		if (has_patched_condition(inquiry->catalog, &inquiry->frame, index, value->step))
			doubt(inquiry->why, NOTE_PATCHED_CONDITION);
		explain_condition(inquiry, index);
		return true;
	}
	return false;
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

	add_statement(inquiry, value->step);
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

static bool rules_out(const struct inquiry *inquiry, const struct value *value)
{
	return inquiry->result.size && value->known && !value_is_result(value, inquiry->result);
}

static bool has_branch_between(const struct inquiry *inquiry, int32_t first, int32_t last)
{
	for (int32_t index = first + 1; index < last; index++)
		if (step_at(inquiry, index)->move == MOVE_CONDITIONAL)
			return true;
	return false;
}

/* The result tells which of its two values a conditional move chose. One that was made elsewhere only passed by. */
static void explain_select(struct inquiry *inquiry, const struct value *value)
{
	const struct effects *effects = &step_at(inquiry, value->step)->effects;
	const struct machine *machine = frame_state(&inquiry->frame, value->step);
	struct value kept = machine_read(machine, &effects->target, value->step);
	struct value moved = machine_read(machine, &effects->source, value->step);
	const struct value *chosen = NULL;

	if (rules_out(inquiry, &kept))
		chosen = &moved;
	else if (rules_out(inquiry, &moved))
		chosen = &kept;
	if (chosen && !value->altered) {
		if (!chosen->known && (chosen->origin == ORIGIN_CALL || chosen->origin == ORIGIN_SELECT)) {
			explain_value(inquiry, *chosen, value->step);
			return;
		}
		if (chosen->known && has_branch_between(inquiry, chosen->step, value->step))
			doubt(inquiry->why, NOTE_BRANCHLESS_AFTER_BRANCH);
	} else if (!value->altered && !(kept.known && moved.known)) {
		doubt(inquiry->why, NOTE_BRANCHLESS_UNKNOWN_CHOICE);
	}
	explain_condition(inquiry, value->step);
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
		add_statement(inquiry, value.step)->call = step_at(inquiry, value.step)->callee;
		doubt(inquiry->why, NOTE_STORED_BY_CALLEE);
		break;
	case ORIGIN_SELECT:
		explain_select(inquiry, &value);
		break;
	case ORIGIN_FLAGS:
		if (value.merged)
			doubt(inquiry->why, NOTE_MERGED);
		explain_condition(inquiry, value.step);
		break;
	default:
		add_statement(inquiry, value.step);
		doubt(inquiry->why, value.origin == ORIGIN_MEMORY ? NOTE_LOADED : NOTE_COMPUTED);
	}
}

/* The call itself, without what a window shows of its caller. */
static struct span traced_call(const executed_vec *instructions)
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
	to->candidates = copy_steps(&from->candidates);
}

void why_find(struct catalog *catalog, const struct event *event, const struct path *path,
	      const executed_vec *instructions, struct why *why)
{
	const struct field *field = probe_result(event->probe);
	struct inquiry inquiry = { .catalog = catalog, .path = path, .why = why };
	const struct session *session = catalog_session(catalog);

	*why = (struct why){ .steps = why->steps, .also = why->also, .candidates = why->candidates, .certain = true };
	why->steps.count = why->also.count = why->candidates.count = 0;
	if (!field) {
		doubt(why, NOTE_NO_RESULT);
	} else if (!path) {
		doubt(why, NOTE_NO_PATH);
	} else if (session->filter.call_stack || session->filter.kinds != BRANCH_ALL) {
		doubt(why, NOTE_FILTERED);
	} else if (!instructions->count || path->ends_in_gap) {
		why->flaw = path->flaw;
		doubt(why, path->flaw ? NOTE_FLAWED_PATH : NOTE_NO_CODE);
	} else {
		inquiry.result.size = MIN(field->type->size, sizeof(inquiry.result.number));
		memcpy(&inquiry.result.number, event->payload + field->offset, inquiry.result.size);
		explain_span(&inquiry, traced_call(instructions));
	}
}
