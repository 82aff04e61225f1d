#include "render/event/why.h"

#include "render/event/condition.h"
#include "render/json.h"
#include "render/place.h"
#include "type/capability.h"

#define INDENT "        "

const char *why_note_text(const struct why *why)
{
	static const char *const texts[] = {
		[NOTE_NO_RESULT] = "the function returns no value",
		[NOTE_NO_PATH] = "no branches were recorded for this call",
		[NOTE_FILTERED] = "it takes every kind of branch; drop the branch filter",
		[NOTE_NO_CODE] = "the code of the function cannot be read",
		[NOTE_GAP] = "the path has a gap where the result may have been decided",
		[NOTE_SHORT_WINDOW] = "the LBR window starts too late",
		[NOTE_SHORT_WINDOW_TRY_PROBES] = "the LBR window starts too late; use --branch-source soft",
		[NOTE_TOO_DEEP] = "the calls nest too deeply to go on",
		[NOTE_UNPROBED] = "it takes no probes; use -k on a function that it calls",
		[NOTE_UNPROBED_TRY_LBR] =
			"it takes no probes; use --branch-source lbr, or -k on a function that it calls",
		[NOTE_BRANCHLESS] = "the compiler used no branch for this condition",
		[NOTE_BRANCHLESS_AFTER_BRANCH] =
			"the compiler used no branch for this condition, and an earlier one may have chosen the value",
		[NOTE_BRANCHLESS_UNKNOWN_CHOICE] = ("the compiler used no branch for this condition, so the path does "
						    "not show which value it chose"),
		[NOTE_MERGED] = "the compiler merged several conditions into this one",
		[NOTE_JUMP_TABLE] = "a jump table chose the case",
		[NOTE_OTHER_SIDE_UNKNOWN] = "the other side of this branch could not be followed to its end",
		[NOTE_PATCHED_CONDITION] = "a static key or CPU feature after this branch may have decided instead",
		[NOTE_CHANGED_UNSEEN] = "the result was changed through a pointer or by a fault, which no path shows",
		[NOTE_UNCONDITIONAL] = "no branch could have changed this result",
		[NOTE_UNKNOWN_CALLEE] = "the result comes from this call, whose target is unknown",
		[NOTE_THROUGH_CALLEE] = "the result passed through a callee, whose conditions may have had a part",
		[NOTE_ARGUMENT] = "the function returned one of its arguments",
		[NOTE_STORED_BY_CALLEE] = "the result comes from a variable whose address this call was given",
		[NOTE_LOADED] = "the result was loaded from memory here",
		[NOTE_COMPUTED] = "the result was computed here, not chosen",
		[NOTE_DIFFERS] = "it differs between these calls",
		[NOTE_FAILS_EITHER_WAY] = "the call would have failed on the other side of this branch too",
		[NOTE_SEVERAL_NEEDED] = "the call was bound to fail after this, but a later condition picked the error",
		[NOTE_REORDERED_SWITCH] = "the compiler may have moved the test in a case ahead of its switch",
		[NOTE_LOOP_END] = "this loop ran out, so the cause may lie in what it passed over or did not find",
		[NOTE_FURTHEST_TURN] = "a loop ran out; this stopped the turn that got furthest",
		[NOTE_IN_LOOP] = "this is in a loop, and may only be its end",
		[NOTE_SHARED_END] = "the compiler may have given the end of this condition the line of the other",
		[NOTE_DROPPED_TEST] = "the compiler dropped this test, because the code before it settles the outcome",
		[NOTE_BREAKPOINTS_ELSEWHERE] = "no breakpoint was on the deciding jump during the call",
		[NOTE_BORROWED_LINE] = "the compiler gave this test no line, so it may be an `if` just below this one",
		[NOTE_ALWAYS_DROPS] = "no branch of this function could have saved the packet",
		[NOTE_ALWAYS_THROWS] = "no branch of this function could have avoided the exception",
		[NOTE_THROWN_FROM_CALL] = "the exception came out of this call or a later one",
		[NOTE_NO_MORE_PACKETS] = "too few such packets came; each lets lbrtrace look one function deeper",
		[NOTE_PARTS_ROUGHLY] = "it tells slow calls from fast ones only roughly",
		[NOTE_ONE_SLOW_CALL] = "only one slow call was seen here, which may have come this way by chance",
		[NOTE_WAYS_REJOIN] =
			"fast calls reach the same call by another way, so this may only go along with the cause",
		[NOTE_TAKES_NO_PROBES] = "the kernel allows no probes in this function, so only its code was read",
		[NOTE_NOT_REPEATED] = "the command was not repeated, so its path was not seen",
		[NOTE_NOT_SEEN_AGAIN] = "the failure was not seen again once its probes were in place",
		[NOTE_OUT_OF_RUNS] = "the runs ended before this function was probed; raise --runs",
		[NOTE_UNPROVED_CHAIN] = "a caller that was not probed may have failed for a reason of its own",
		[NOTE_OTHER_ARGUMENTS] = "in the repeat, the call at this point had other arguments",
	};

	return why->note == NOTE_FLAWED_PATH ? why->flaw : texts[why->note];
}

static const char *capability_text(int capability, struct buffer *scratch)
{
	if (!capability_name(capability))
		return "the task lacks a capability";
	scratch->size = 0;
	put_format(scratch, "the task lacks %s", capability_name(capability));
	return buffer_text(scratch);
}

const char *why_meaning_text(const struct why *why, struct buffer *scratch)
{
	static const char *const texts[] = {
		[MEANING_DESCRIPTOR] = "the descriptor is not open",
		[MEANING_DESCRIPTOR_OR_PATH] = "the descriptor is not open, or only with O_PATH",
		[MEANING_USER_ADDRESS] = "the task passed a bad address",
		[MEANING_NUMBER] = "the text is not a valid value, or is out of range",
		[MEANING_MEMORY] = "the kernel could not allocate the memory",
	};

	if (why->meaning.kind == MEANING_CAPABILITY)
		return capability_text(why->meaning.capability, scratch);
	return texts[why->meaning.kind];
}

static const char *obstacle_text(const struct why_obstacle *obstacle)
{
	return obstacle->probes_saw_nothing ? "its probes saw nothing of this call" : obstacle->refusal;
}

void why_put_step(struct buffer *out, const struct style *style, const char *label, const struct why_step *step)
{
	const struct source_line *source = &step->place.source;

	put_text(out, label);
	put_ink(out, style, INK_SOURCE);
	if (source->file && source->line)
		place_put_line(out, &(struct own_line){ .file = source->file, .line = source->line }, true);
	else
		place_put_symbol(out, &step->place);
	put_ink(out, style, INK_PLAIN);
	if (source->text) {
		put_text(out, "   ");
		put_safe(out, source->text);
	} else if (source->file && source->line) {
		put_text(out, "   ");
		place_put_symbol(out, &step->place);
	}
	if (!source->text && step->is_jump)
		put_text(out, step->taken ? ", taken" : ", not taken");
	put_char(out, '\n');
}

static void put_callee_text(struct buffer *out, const struct style *style, const struct why *why)
{
	const struct why_step *answer = vec_last(&why->steps);

	put_ink(out, style, INK_FAINT);
	put_text(out, answer->is_condition ? INDENT "tests the result of " : INDENT "the result comes from ");
	put_name(out, answer->call->name);
	if (why->follow) {
		put_text(out, "; to look inside, add --follow ");
		put_name(out, why->follow->name);
	} else if (obstacle_text(&why->obstacle)) {
		put_text(out, ", which probes cannot show: ");
		put_safe(out, obstacle_text(&why->obstacle));
	}
	put_ink(out, style, INK_PLAIN);
	put_char(out, '\n');
}

static void put_note_text(struct buffer *out, const struct style *style, const char *label, const char *note)
{
	put_text(out, label);
	put_inked(out, style, INK_NOTE, note);
	put_char(out, '\n');
}

static void put_steps_text(struct buffer *out, const struct style *style, const char *label, const why_step_vec *steps)
{
	vec_each (step, steps)
		why_put_step(out, style, label, step);
}

static void put_lines(struct buffer *out, const struct style *style, const struct why *why)
{
	static const struct condition_labels labels = { "  test  ", INDENT, "  about " };
	cleanup_buffer struct buffer scratch = { 0 };
	const char *meaning = why_meaning_text(why, &scratch);

	if (!why->steps.count) {
		put_note_text(out, style, "  why   unknown: ", why_note_text(why) ?: "no branches were recorded");
		put_steps_text(out, style, "  maybe ", &why->candidates);
		return;
	}
	why_put_step(out, style, "  why   ", vec_last(&why->steps));
	condition_put_test(out, &labels, &why->condition);
	if (meaning)
		put_note_text(out, style, INDENT, meaning);
	else if (vec_last(&why->steps)->call)
		put_callee_text(out, style, why);
	if (why->note)
		put_note_text(out, style, why->certain ? INDENT : INDENT "unsure: ", why_note_text(why));
	condition_put_objects(out, &labels, &why->condition);
	put_steps_text(out, style, "  also  ", &why->also);
	put_steps_text(out, style, "  maybe ", &why->candidates);
	for (size_t i = why->steps.count - 1; i-- > 0;)
		why_put_step(out, style, "  via   ", &why->steps.items[i]);
}

void why_put_text(struct buffer *out, const struct style *style, const struct why *why)
{
	size_t start = out->size;

	put_lines(out, style, why);
	wrap_to_terminal(out, style, start, DETAIL_COLUMN + 2);
}

/* Leaves the object open. */
static void put_step_json(struct buffer *out, const struct why_step *step)
{
	place_put_json(out, &step->place);
	out->size--;
	if (step->is_jump)
		json_bool(out, "taken", step->taken);
	json_string(out, "call", step->call ? step->call->name : NULL);
}

static void put_steps_json(struct buffer *out, const char *key, const struct why_step *steps, size_t count)
{
	if (!count)
		return;
	json_open(out, key, '[');
	for (size_t i = 0; i < count; i++) {
		json_separate(out);
		put_step_json(out, &steps[i]);
		put_char(out, '}');
	}
	put_char(out, ']');
}

void why_put_json(struct buffer *out, const struct why *why)
{
	cleanup_buffer struct buffer scratch = { 0 };
	bool has_answer = why->steps.count;

	if (!has_answer && !why->candidates.count) {
		json_string(out, "why_unknown", why_note_text(why));
		return;
	}
	json_key(out, "why");
	if (has_answer)
		put_step_json(out, vec_last(&why->steps));
	else
		put_char(out, '{');
	json_bool(out, "certain", has_answer && why->certain);
	condition_put_json(out, &why->condition);
	json_string(out, "note", why_note_text(why));
	json_string(out, "meaning", why_meaning_text(why, &scratch));
	json_string(out, "follow", why->follow ? why->follow->name : NULL);
	json_string(out, "refusal", obstacle_text(&why->obstacle));
	put_steps_json(out, "also", why->also.items, why->also.count);
	put_steps_json(out, "within", why->within.items, why->within.count);
	put_steps_json(out, "candidates", why->candidates.items, why->candidates.count);
	put_steps_json(out, "via", why->steps.items, why->steps.count - has_answer);
	put_char(out, '}');
	condition_put_objects_json(out, &why->condition);
}
