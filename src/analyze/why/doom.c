#include "analyze/why/doom.h"

#include "analyze/why/line.h"
#include "base/text.h"

#define PARTNERS_MAX 12

bool is_drop_function(const struct symbol *function)
{
	return function &&
	       (starts_with(function->name, "kfree_skb") || text_equal(function->name, "sk_skb_reason_drop") ||
		glob_match("dev_kfree_skb_*", function->name));
}

static uint8_t reason_register(const struct symbol *drop_function)
{
	return arch.arguments[starts_with(drop_function->name, "sk_") ? 2 : 1];
}

bool doom_is_call(const struct doom *doom, const struct symbol *callee, const struct machine *machine)
{
	const struct value *reason;

	if (!callee || !is_drop_function(callee))
		return callee && callee == doom->freer;
	reason = &machine->registers[reason_register(callee)];
	return !doom->reason || (reason->known && (uint32_t)reason->number == doom->reason);
}

static bool is_counter(const struct doom *doom, const struct effect_operand *operand)
{
	for (size_t i = 0; i < doom->counter_count; i++)
		if (operand->kind == OPERAND_MEMORY && operand->number == doom->counters[i] &&
		    operand->base != CPU_NO_REGISTER && operand->base != arch.stack_pointer)
			return true;
	return false;
}

bool doom_is_count(const struct doom *doom, const struct effects *effects)
{
	return is_counter(doom, &effects->target) || is_counter(doom, &effects->source);
}

static void find_counters(const struct type *socket, struct doom *doom)
{
	/* Newer kernels first look whether the socket keeps its count elsewhere. */
	static const char *const names[COUNT_OF(doom->counters)] = { "sk_drops", "sk_drop_counters" };
	struct member member;

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (type_find_member(socket, names[i], &member))
			doom->counters[doom->counter_count++] = member.bit_offset / 8;
}

static bool is_at_point(const struct frame_step *step, const struct drop_point *point, const struct doom *doom)
{
	if (point->counting)
		return doom_is_count(doom, &step->effects);
	if (step->move != MOVE_CALL)
		return false;
	if (point->returns_to)
		return instruction_end(&step->instruction) == point->returns_to;
	return !instruction_is_call(&step->instruction);
}

int32_t doom_find_step(const struct replayed_frame *frame, const struct drop_point *point, struct doom *doom)
{
	int32_t index = (int32_t)frame->steps.count - 1;

	*doom = (struct doom){ .freer = point->freer };
	if (point->counting)
		find_counters(point->counting, doom);
	while (index >= 0 && !is_at_point(&frame->steps.items[index], point, doom))
		index--;
	/* The look comes before the count. */
	for (int32_t earlier = index - 1; point->counting && earlier >= 0 && index - earlier < PARTNERS_MAX; earlier--)
		if (doom_is_count(doom, &frame->steps.items[earlier].effects))
			return earlier;
	return index < 0 ? NO_STEP : index;
}

/* As in `while (skb)` of a function that frees a list. */
static bool only_tests_what_it_got(const struct machine *machine)
{
	const struct flags *flags = &machine->flags;

	return flags->left.origin == ORIGIN_EARLIER && !flags->left.altered && flags->size == sizeof(void *) &&
	       flags->right.known && !flags->right.number;
}

static enum prospect other_side(struct catalog *catalog, const struct replayed_frame *frame, int32_t index,
				const struct premises *premises)
{
	const struct frame_step *step = &frame->steps.items[index];
	struct machine machine;

	if (step->move != MOVE_CONDITIONAL)
		return step->move == MOVE_SWITCH ? PROSPECT_DIFFERENT : PROSPECT_SAME;
	machine = *frame_state(frame, index);
	if (machine_outcome(&machine, step->effects.condition) != OUTCOME_OPEN || only_tests_what_it_got(&machine))
		return PROSPECT_SAME;
	machine_branch(&machine, step->effects.condition, !step->taken);
	return explore_side(catalog, frame->function, other_address(step), &machine, premises).prospect;
}

static bool compares_with_limit(const struct replayed_frame *frame, int32_t index)
{
	enum condition condition = frame->steps.items[index].effects.condition;
	const struct flags *flags = &frame_state(frame, index)->flags;

	return condition_is_ordering(condition) && !flags->left.known && !flags->right.known;
}

static void add_also(struct catalog *catalog, const struct replayed_frame *frame, int32_t index, struct choice *choice)
{
	const struct place place = place_of_step(catalog, frame, index);

	for (size_t i = 0; i <= choice->also_count; i++) {
		const struct place named =
			place_of_step(catalog, frame, i < choice->also_count ? choice->also[i] : choice->step);

		if (same_line(&place, &named))
			return;
	}
	if (choice->also_count < ALSO_MAX && place.source.line)
		choice->also[choice->also_count++] = index;
}

/* The jumps before the chosen one that could have saved the packet, for as long as they lead to one place. */
static size_t find_partners(struct catalog *catalog, const struct replayed_frame *frame,
			    const struct premises *premises, int32_t *partners)
{
	const struct frame_step *steps = frame->steps.items;
	size_t count = 1, jumps = 1;

	for (int32_t index = partners[0] - 1; index >= 0 && jumps < PARTNERS_MAX; index--) {
		if (steps[index].move != MOVE_CONDITIONAL)
			continue;
		jumps++;
		if (other_side(catalog, frame, index, premises) == PROSPECT_SAME)
			continue;
		if (count > 1 && other_address(&steps[index]) != other_address(&steps[partners[1]]))
			break;
		partners[count++] = index;
	}
	if (count != 2 || other_address(&steps[partners[0]]) == other_address(&steps[partners[1]]))
		return count;
	/* The compiler may have copied their common place. Then only a limit just before is taken for a partner. */
	for (int32_t index = partners[1]; index < partners[0]; index++)
		if (steps[index].move == MOVE_CALL)
			return 1;
	return compares_with_limit(frame, partners[1]) ? count : 1;
}

void doom_prefer_limit(struct catalog *catalog, const struct replayed_frame *frame, const struct premises *premises,
		       struct choice *choice)
{
	int32_t partners[PARTNERS_MAX] = { choice->step };
	size_t count;

	if (frame->steps.items[choice->step].move != MOVE_CONDITIONAL || choice->dropped.line)
		return;
	count = find_partners(catalog, frame, premises, partners);
	choice->also_count = count > 1 ? 0 : choice->also_count;
	for (size_t i = 1; i < count && !compares_with_limit(frame, choice->step); i++)
		choice->step = compares_with_limit(frame, partners[i]) ? partners[i] : choice->step;
	while (count--)
		add_also(catalog, frame, partners[count], choice);
}

struct choice doom_choose_branch(struct catalog *catalog, const struct replayed_frame *frame, int32_t dooming,
				 const struct doom *doom)
{
	const struct premises premises = { .doom = doom };
	struct choice choice = { .step = NO_STEP };

	for (int32_t index = dooming - 1; index >= 0 && choice.step == NO_STEP; index--) {
		enum prospect prospect = other_side(catalog, frame, index, &premises);

		if (prospect == PROSPECT_SAME)
			continue;
		choice.step = index;
		choice.doubt = prospect == PROSPECT_UNKNOWN ? NOTE_OTHER_SIDE_UNKNOWN : NOTE_NONE;
	}
	if (choice.step != NO_STEP && !doom->reason && !doom->is_throw)
		doom_prefer_limit(catalog, frame, &premises, &choice);
	return choice;
}

struct choice doom_choose_reason(struct catalog *catalog, const struct replayed_frame *frame, int32_t dooming,
				 struct doom doom)
{
	const struct frame_step *call = &frame->steps.items[dooming];
	const struct value *reason = call->move == MOVE_CALL && is_drop_function(call->callee)
					     ? &frame_state(frame, dooming)->registers[reason_register(call->callee)]
					     : NULL;

	if (!reason || !reason->known || !(uint32_t)reason->number)
		return (struct choice){ .step = NO_STEP };
	doom.reason = reason->number;
	return doom_choose_branch(catalog, frame, dooming, &doom);
}
