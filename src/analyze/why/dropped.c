#include "analyze/why/dropped.h"

#include <ctype.h>
#include <string.h>

#include "analyze/why/line.h"
#include "base/text.h"

/* How far below an `if` its last jump may be, or another `if` that the jump settles. */
#define NEAR_LINES_MAX 5
/* How far below a search its result is tested, and how many instructions later. */
#define TEST_LINES_MAX 40
#define TEST_STEPS_MAX 32

typedef vec(const struct passed_if *) if_vec;

static const struct source_line *line_at(struct catalog *catalog, const struct replayed_frame *frame, int32_t index)
{
	return &catalog_place(catalog, frame->steps.items[index].instruction.address)->source;
}

static bool is_below(const char *file, uint32_t line, const struct source_line *upper, uint32_t distance_max)
{
	return text_equal(file, upper->file) && line > upper->line && line - upper->line <= distance_max;
}

/* `neighbour` is a line of the same function. */
static struct source_line line_of_if(const struct passed_if *passed, struct source_line neighbour)
{
	neighbour.line = passed->line;
	neighbour.column = 0;
	neighbour.text = passed->text;
	return neighbour;
}

/* The straight code that leads to a jump, through the jumps that were split off from the same test. */
struct approach {
	if_vec ifs; /* the latest first */
	unsigned int siblings;
	int32_t before; /* the jump or call that it starts after, or NO_STEP */
};

static void trace_approach(struct catalog *catalog, const struct replayed_frame *frame, int32_t index,
			   struct approach *approach)
{
	const struct frame_step *steps = frame->steps.items;
	int32_t step = index;

	for (; step >= 0; step--) {
		const struct source_line *line = line_at(catalog, frame, step);

		if (step < index && steps[step].move != MOVE_PLAIN) {
			if (steps[step].taken ||
			    !are_siblings(catalog, &steps[step].instruction, &steps[index].instruction))
				break;
			approach->siblings++;
		}
		for (size_t i = line->if_count; i-- > 0;)
			if (!line->ifs[i].has_held)
				vec_push(&approach->ifs, &line->ifs[i]);
	}
	approach->before = step >= 0 ? step : NO_STEP;
}

static bool is_name_part(char letter)
{
	return isalnum((unsigned char)letter) || letter == '_';
}

/* The first operand of a condition, to the end of the text. */
static const char *first_operand(const char *text)
{
	text = strchr(text, '(') ?: text;
	text += strspn(text, "(!");
	return starts_with(text, "unlikely(") || starts_with(text, "likely(") ? first_operand(text) : text;
}

static bool calls_a_function(const char *text)
{
	for (text = first_operand(text); *text; text++)
		if (is_name_part(text[0]) && text[1] == '(')
			return true;
	return false;
}

static bool test_the_same_operand(const struct passed_if *a, const struct passed_if *b)
{
	const char *first = first_operand(a->text), *second = first_operand(b->text);
	size_t length = strcspn(first, " )");

	return length == strcspn(second, " )") && !strncmp(first, second, length);
}

static bool have_the_same_body(const struct passed_if *a, const struct passed_if *b)
{
	return a->body && b->body && !strncmp(a->body, b->body, strcspn(a->body, ";") + 1);
}

/* An `if` without a jump may just as well be one that is never true, such as the call of an empty helper. */
static bool may_be_merged(struct catalog *catalog, const struct replayed_frame *frame, int32_t index,
			  const struct approach *approach, const struct passed_if *earlier)
{
	const struct frame_step *steps = frame->steps.items;
	const struct passed_if *own = approach->ifs.items[0];
	bool continues_run = false;
	struct place place = place_of_step(catalog, frame, index);

	if (!have_the_same_body(earlier, own) || !text_equal(earlier->file, own->file) || earlier->line >= own->line ||
	    strstr(earlier->text, "IS_ENABLED"))
		return false;
	if (approach->before != NO_STEP && steps[approach->before].move == MOVE_CONDITIONAL) {
		struct source_line before = place_of_step(catalog, frame, approach->before).source;

		if (text_equal(before.file, own->file) && before.line >= earlier->line && before.line <= own->line)
			return false;
		continues_run = steps[approach->before].instruction.target == steps[index].instruction.target;
	}
	if (merges_conditions(catalog, frame, index, &place))
		return true;
	return !calls_a_function(earlier->text) && (continues_run || test_the_same_operand(earlier, own));
}

/* If the step at `place` also tests earlier `if`s, lists them all and moves `place` to the likeliest. */
static bool find_merged_ifs(struct catalog *catalog, const struct replayed_frame *frame, int32_t index,
			    struct place *place, why_step_vec *merged)
{
	struct approach approach = { 0 };
	const struct place own = *place;
	size_t count = 0;
	int jumps_left;

	trace_approach(catalog, frame, index, &approach);
	jumps_left = (int)approach.siblings;
	if (approach.ifs.count && (!text_equal(approach.ifs.items[0]->file, own.source.file) ||
				   own.source.line - approach.ifs.items[0]->line > NEAR_LINES_MAX))
		approach.ifs.count = 0;
	for (size_t i = approach.ifs.count; i-- > 0;) {
		const struct passed_if *passed = approach.ifs.items[i];
		struct why_step step = { .place = own, .is_condition = true };

		if (i ? !may_be_merged(catalog, frame, index, &approach, passed) : !count)
			continue;
		step.place.source = line_of_if(passed, own.source);
		vec_push(merged, step);
		count++;
		/* The jumps mostly keep the order of the source. */
		if (jumps_left >= 0)
			*place = step.place;
		jumps_left -= (int)count_joints(passed->text) + 1;
	}
	vec_free(&approach.ifs);
	return count;
}

enum why_note doubt_about_line(struct catalog *catalog, const struct replayed_frame *frame, int32_t index,
			       struct place *place, why_step_vec *merged)
{
	if (has_borrowed_line(catalog, place, frame->steps.items[index].instruction.address))
		return NOTE_BORROWED_LINE;
	if (find_merged_ifs(catalog, frame, index, place, merged) || merges_conditions(catalog, frame, index, place))
		return NOTE_MERGED;
	return NOTE_NONE;
}

bool find_test_of_search(struct catalog *catalog, const struct replayed_frame *frame, int32_t index,
			 struct source_line *test)
{
	struct source_line call = place_of_step(catalog, frame, index).source;
	int32_t end = MIN((int32_t)frame->steps.count, index + TEST_STEPS_MAX);
	const char *name_end;

	if (!call.inlined_count)
		return false;
	place_step_out(&call);
	if (reads_as_condition(call.text)) {
		*test = call;
		return true;
	}
	name_end = call.text ? strstr(call.text, " = ") : NULL;
	for (int32_t step = index + 1; name_end && step < end; step++) {
		const struct source_line *line = line_at(catalog, frame, step);

		for (size_t i = 0; i < line->if_count; i++) {
			const struct passed_if *passed = &line->ifs[i];

			if (is_below(passed->file, passed->line, &call, TEST_LINES_MAX) &&
			    memmem(passed->text, strlen(passed->text), call.text, (size_t)(name_end - call.text))) {
				*test = line_of_if(passed, call);
				return true;
			}
		}
	}
	return false;
}

static bool assigns_error(const char *text, int code)
{
	const char *value = text ? strstr(text, " = -") : NULL, *name = strerrorname_np(code);

	return value && name && starts_with(value + strlen(" = -"), name) &&
	       !is_name_part(value[strlen(" = -") + strlen(name)]);
}

int32_t find_error_maker(struct catalog *catalog, const struct replayed_frame *frame, int code,
			 const struct passed_if **maker)
{
	for (int32_t step = (int32_t)frame->steps.count - 1; step >= 0; step--) {
		const struct source_line *line = line_at(catalog, frame, step);

		for (size_t i = 0; i < line->if_count; i++) {
			*maker = &line->ifs[i];
			if ((*maker)->has_held && assigns_error((*maker)->body, code))
				return step;
		}
	}
	return NO_STEP;
}

bool stands_for_later_if(struct catalog *catalog, const struct replayed_frame *frame, int32_t index, int32_t held,
			 const struct passed_if *later, struct source_line *test)
{
	struct source_line jump = place_of_step(catalog, frame, index).source;

	for (int32_t step = index + 1; step < held; step++)
		if (frame->steps.items[step].move == MOVE_CONDITIONAL &&
		    place_of_step(catalog, frame, step).source.line == later->line)
			return false;
	if (!is_below(later->file, later->line, &jump, NEAR_LINES_MAX))
		return false;
	*test = line_of_if(later, jump);
	return true;
}
