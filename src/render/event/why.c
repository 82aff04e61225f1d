#include "render/event/why.h"

#include "render/json.h"
#include "render/place.h"

#define INDENT "        "

static void put_step_text(struct buffer *out, const struct style *style, const char *label, const struct why_step *step)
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
	put_safe(out, answer->call);
	if (why->follow) {
		put_text(out, "; to look inside, add --follow ");
		put_safe(out, why->follow);
	} else if (why->refusal) {
		put_text(out, ", which probes cannot show: ");
		put_safe(out, why->refusal);
	}
	put_ink(out, style, INK_PLAIN);
	put_char(out, '\n');
}

static void put_note_text(struct buffer *out, const struct style *style, const char *label, const char *note)
{
	put_text(out, label);
	put_ink(out, style, INK_NOTE);
	put_text(out, note);
	put_ink(out, style, INK_PLAIN);
	put_char(out, '\n');
}

static void put_lines(struct buffer *out, const struct style *style, const struct why *why)
{
	if (!why->steps.count) {
		put_note_text(out, style, "  why   unknown: ", why->note);
		return;
	}
	put_step_text(out, style, "  why   ", vec_last(&why->steps));
	if (vec_last(&why->steps)->call)
		put_callee_text(out, style, why);
	if (why->note)
		put_note_text(out, style, why->certain ? INDENT : INDENT "unsure: ", why->note);
	for (size_t i = why->steps.count - 1; i-- > 0;)
		put_step_text(out, style, "  via   ", &why->steps.items[i]);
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
	json_string(out, "call", step->call);
}

void why_put_json(struct buffer *out, const struct why *why)
{
	if (!why->steps.count) {
		json_string(out, "why_unknown", why->note);
		return;
	}
	json_key(out, "why");
	put_step_json(out, vec_last(&why->steps));
	json_bool(out, "certain", why->certain);
	json_string(out, "note", why->note);
	json_string(out, "follow", why->follow);
	json_string(out, "refusal", why->refusal);
	for (size_t i = 0; i + 1 < why->steps.count; i++) {
		put_text(out, i ? "," : ",\"via\":[");
		put_step_json(out, &why->steps.items[i]);
		put_char(out, '}');
	}
	put_text(out, why->steps.count > 1 ? "]}" : "}");
}
