#include "analyze/why/line.h"

#include "analyze/path/site.h"
#include "analyze/why/meaning.h"
#include "base/text.h"
#include "event/function.h"

static bool is_helper(const struct source_line *source)
{
	const char *own_file = source->inlined[source->inlined_count - 1].file;

	/* The kernel's DEFINE_CLASS() makes these, all on one line. */
	if (source->function &&
	    (glob_match("class_*_constructor", source->function) || glob_match("class_*_destructor", source->function)))
		return true;
	return !source->file || !source->line || (ends_with(source->file, ".h") && !text_equal(source->file, own_file));
}

void place_step_out(struct source_line *source)
{
	const struct inline_frame *caller = source->inlined;

	*source = (struct source_line){
		.function = caller->function,
		.file = caller->file,
		.text = caller->text,
		.line = caller->line,
		.inlined = caller + 1,
		.inlined_count = source->inlined_count - 1,
	};
}

static struct place place_outside_stock_checks(struct catalog *catalog, uint64_t address)
{
	struct place place = *catalog_place(catalog, address);
	bool in_kernel = place.symbol && place.symbol->kind == SYMBOL_KERNEL;

	for (struct source_line outer = place.source; in_kernel && outer.inlined_count;) {
		bool is_stock = stock_check_named(outer.function);

		place_step_out(&outer);
		if (is_stock)
			place.source = outer;
	}
	return place;
}

struct place place_of_statement(struct catalog *catalog, uint64_t address)
{
	struct place place = place_outside_stock_checks(catalog, address);

	while (place.source.inlined_count && is_helper(&place.source))
		place_step_out(&place.source);
	return place;
}

bool reads_as_condition(const char *text)
{
	static const char *const signs[] = {
		"if (", "if(", "while (", "for (", "switch (", "case ", "&&", "||", " ? "
	};

	for (size_t i = 0; text && i < COUNT_OF(signs); i++)
		if (strstr(text, signs[i]))
			return true;
	return false;
}

void place_step_into_condition(struct catalog *catalog, struct place *place)
{
	struct place inner = place_outside_stock_checks(catalog, place->address);
	size_t outer_count = place->source.inlined_count;

	if (!place->source.text || reads_as_condition(place->source.text))
		return;
	for (; inner.source.inlined_count > outer_count; place_step_out(&inner.source))
		if (reads_as_condition(inner.source.text))
			*place = inner;
}

/* A line such as `err = helper(x);` shows no condition, so the helper's own tells more. */
static struct place place_of_test(struct catalog *catalog, uint64_t address)
{
	struct place place = place_of_statement(catalog, address);

	if (place.source.text && strstr(place.source.text, " = "))
		place_step_into_condition(catalog, &place);
	return place;
}

struct place place_of_condition(struct catalog *catalog, uint64_t address, uint64_t comparison)
{
	struct place own = place_of_statement(catalog, address), compared;

	if (reads_as_condition(own.source.text))
		return own;
	compared = comparison ? place_of_statement(catalog, comparison) : own;
	if ((!own.source.line && compared.source.line) || reads_as_condition(compared.source.text))
		return compared;
	return place_of_test(catalog, address);
}

struct place place_of_step(struct catalog *catalog, const struct replayed_frame *frame, int32_t index)
{
	const struct frame_step *steps = frame->steps.items;
	int32_t compared = frame_state(frame, index)->flags.step;
	uint64_t comparison = compared == NO_STEP ? 0 : steps[compared].instruction.address;
	const struct value *tested = tested_result(frame, index);
	struct place place, call;

	if (steps[index].move == MOVE_CONDITIONAL || !comparison)
		return place_of_condition(catalog, steps[index].instruction.address, comparison);
	place = place_of_condition(catalog, comparison, steps[index].instruction.address);
	if (!tested || !place.source.text || reads_as_condition(place.source.text))
		return place;
	/* A conditional move may have the line of the label that both ways lead to. */
	call = place_of_statement(catalog, steps[tested->step].instruction.address);
	if (reads_as_condition(call.source.text) || ends_with(call.source.text ?: "", "))"))
		place.source = call.source;
	return place;
}

bool reads_as_switch(const char *text)
{
	return text && starts_with(text, "switch");
}

bool reads_as_loop(const char *text)
{
	static const char *const starts[] = { "for (", "for(", "while (", "while(", "} while" };

	for (size_t i = 0; text && i < COUNT_OF(starts); i++)
		if (starts_with(text, starts[i]))
			return true;
	return text && strstr(text, "for_each");
}

bool same_line(const struct place *a, const struct place *b)
{
	if (!a->source.line)
		return a->address == b->address;
	return a->source.line == b->source.line && text_equal(a->source.file, b->source.file);
}

static bool same_column(struct catalog *catalog, uint64_t first, uint64_t second)
{
	const struct source_line *a = &catalog_place(catalog, first)->source,
				 *b = &catalog_place(catalog, second)->source;

	return a->line && a->line == b->line && a->column == b->column && text_equal(a->file, b->file);
}

bool are_siblings(struct catalog *catalog, const struct instruction *first, const struct instruction *second)
{
	return first->flow == FLOW_JCC && second->flow == FLOW_JCC &&
	       (first->target == second->target || first->target == instruction_end(second)) &&
	       same_column(catalog, first->address, second->address);
}

/* GCC joins checks that lead to the same place, and may split them again with the position of the last for all. */
static unsigned int count_siblings(struct catalog *catalog, const struct replayed_frame *frame, int32_t index)
{
	struct instruction first = frame->steps.items[index].instruction, last = first, next;
	struct site site = site_at(catalog, instruction_end(&last));
	unsigned int count = 0;

	while (index-- && !frame->steps.items[index].taken) {
		const struct instruction *earlier = &frame->steps.items[index].instruction;

		if (earlier->flow == FLOW_PLAIN)
			continue;
		if (!are_siblings(catalog, earlier, &first))
			break;
		first = *earlier;
		count++;
	}
	for (; site_decode(catalog, &site, &next); site.address += next.size) {
		if (next.flow == FLOW_PLAIN)
			continue;
		if (!are_siblings(catalog, &last, &next))
			break;
		last = next;
		count++;
	}
	return count;
}

/* The ways to test two conditions with one jump. */
static bool tests_two(struct catalog *catalog, const struct replayed_frame *frame, int32_t index)
{
	const struct flags *flags = &frame_state(frame, index)->flags;
	const struct value *select = flags->left.origin == ORIGIN_SELECT ? &flags->left : &flags->right;

	if (flags->left.merged || (flags->operation == OPERATION_OR && !flags->right.known))
		return true;
	if (flags->operation == OPERATION_TEST && flags->left.origin == ORIGIN_FLAGS &&
	    flags->right.origin == ORIGIN_FLAGS)
		return true;
	return select->origin == ORIGIN_SELECT &&
	       same_column(catalog, frame->steps.items[select->step].instruction.address,
			   frame->steps.items[index].instruction.address);
}

unsigned int count_joints(const char *text)
{
	unsigned int count = 0;

	for (; text && *text; text++)
		count += (text[0] == '&' && text[1] == '&') || (text[0] == '|' && text[1] != '|');
	return count;
}

bool merges_conditions(struct catalog *catalog, const struct replayed_frame *frame, int32_t index,
		       const struct place *place)
{
	const struct source_line *innermost = &catalog_place(catalog, place->address)->source;
	const char *text = place->source.text;

	if (reads_as_switch(text))
		return false;
	return count_siblings(catalog, frame, index) + tests_two(catalog, frame, index) >
	       MAX(count_joints(text), count_joints(innermost->text));
}

bool has_borrowed_line(struct catalog *catalog, const struct place *place, uint64_t jump)
{
	cleanup(function_free) struct function function = { 0 };
	unsigned int earlier = 0;
	size_t position;

	if (!place->symbol || place->symbol->kind != SYMBOL_BPF || !place->source.text ||
	    reads_as_switch(place->source.text))
		return false;
	error_free(function_decode(catalog, place->symbol, &function));
	position = function_find(&function, jump);
	while (position != SIZE_MAX && position-- &&
	       same_line(catalog_place(catalog, function.instructions.items[position].address), place))
		earlier += function.instructions.items[position].flow == FLOW_JCC &&
			   function.instructions.items[position].target > jump;
	return earlier > count_joints(place->source.text);
}

bool has_patched_condition(struct catalog *catalog, const struct replayed_frame *frame, int32_t first, int32_t last)
{
	for (int32_t index = first + 1; index < last; index++) {
		const struct frame_step *step = &frame->steps.items[index];
		const char *function;

		if (step->move != MOVE_PLAIN || step->effects.operation != OPERATION_NONE)
			continue;
		function = catalog_place(catalog, step->instruction.address)->source.function;
		/* Tracepoints and debug messages have keys too, but not on a line with an `if`. */
		if (function &&
		    (starts_with(function, "arch_static_branch") || ends_with(function, "static_cpu_has")) &&
		    reads_as_condition(place_of_statement(catalog, step->instruction.address).source.text))
			return true;
	}
	return false;
}
