/* report --paths: each distinct path once, and where failure and success part. */
#include <inttypes.h>

#include "analyze/profile/path_groups.h"
#include "base/text.h"
#include "render/event/field.h"
#include "render/event/path.h"
#include "render/event/why.h"
#include "render/json.h"
#include "render/place.h"
#include "render/report.h"

struct paths_report {
	struct printer *printer;
	bool is_json;
	struct path_groups groups;
};

/* The groups of one probe. */
struct chapter {
	struct printer *printer;
	struct buffer *out;
	struct path_groups *all;
	struct path_group *const *groups;
	size_t count;
	uint64_t calls, failures;
};

static struct error *add_event(void *context, const struct event *event, const struct findings *findings)
{
	struct paths_report *report = context;
	struct printer *printer = report->printer;
	const struct field *result = call_has_returned(event->call) ? probe_result(event->probe) : NULL;
	int code = result ? field_errno(result, event->payload) : 0;
	struct buffer *text = &printer->scratch;

	text->size = 0;
	if (result)
		field_put_result(text, printer->catalog, result, event->payload, code);
	else if (event->call->flags & CALL_THREW)
		put_text(text, "an exception");
	path_groups_add(&report->groups, event, findings, text->size ? buffer_text(text) : NULL, code);
	return NULL;
}

static const executed_vec *instructions_of(const struct chapter *chapter, const struct path_group *group)
{
	static const executed_vec none;

	if (chapter->printer->style.view == VIEW_BRANCHES)
		return &none;
	return path_group_instructions(chapter->all, chapter->printer->catalog, group);
}

static void put_results(const struct chapter *chapter, const struct path_group *group, bool only_errors)
{
	const char *separator = "  = ";

	vec_each (result, &group->results) {
		if (only_errors && !result->is_error)
			continue;
		put_text(chapter->out, separator);
		put_inked(chapter->out, &chapter->printer->style, result->is_error ? INK_BAD : INK_GOOD, result->text);
		if (group->results.count > 1)
			put_format(chapter->out, " (%" PRIu64 ")", result->count);
		separator = ", ";
	}
	if (group->other_results && !only_errors)
		put_format(chapter->out, ", others (%" PRIu64 ")", group->other_results);
}

static void put_group_text(const struct chapter *chapter, size_t position)
{
	const struct path_group *group = chapter->groups[position];
	struct printer *printer = chapter->printer;
	struct buffer *out = chapter->out;
	size_t start = out->size;

	put_format(out, "\n#%zu  %" PRIu64 " call%s  %.1f%%", position + 1, group->calls, plural(group->calls),
		   100.0 * (double)group->calls / (double)chapter->calls);
	put_results(chapter, group, false);
	if (group->timed_calls) {
		put_text(out, "  mean ");
		put_duration(out, group->total_ns / group->timed_calls);
	}
	if (!group->path.complete)
		put_inked(out, &printer->style, INK_NOTE,
			  group->has_path ? "  (incomplete: these calls may differ where branches are missing)"
					  : "  (no path was recorded)");
	put_char(out, '\n');
	wrap_to_terminal(out, &printer->style, start, DETAIL_COLUMN);
	if (group->has_why)
		why_put_text(out, &printer->style, &group->why);
	if (group->has_path)
		view_put_text(out, printer->catalog, &printer->style, &group->path, instructions_of(chapter, group));
}

static void begin_object(const struct chapter *chapter, const char *type)
{
	json_begin(chapter->out, type);
	probe_put_json(chapter->out, chapter->groups[0]->probe);
}

static void put_group_json(const struct chapter *chapter, size_t position)
{
	const struct path_group *group = chapter->groups[position];
	struct printer *printer = chapter->printer;
	struct buffer *out = chapter->out;

	begin_object(chapter, "path");
	json_number(out, "rank", position + 1);
	json_number(out, "count", group->calls);
	put_format(out, ",\"share\":%.6g", (double)group->calls / (double)chapter->calls);
	json_number(out, "failed", group->failures);
	if (group->timed_calls)
		json_number(out, "mean_duration_ns", group->total_ns / group->timed_calls);
	put_text(out, ",\"results\":{");
	vec_each (result, &group->results) {
		json_foreign_key(out, result->text);
		put_unsigned(out, result->count);
	}
	put_char(out, '}');
	json_nonzero(out, "other_results", group->other_results);
	if (group->has_why)
		why_put_json(out, &group->why);
	if (group->has_path) {
		json_key(out, "branches");
		view_put_json(out, printer->catalog, &printer->style, &group->path, instructions_of(chapter, group));
	}
	json_end(out);
}

static void put_way_text(const struct chapter *chapter, const char *side, bool jumps, uint64_t to)
{
	put_format(chapter->out, "    %-10s  %s", side, jumps ? "goes to " : "falls through");
	if (jumps)
		place_put_text(chapter->out, catalog_place(chapter->printer->catalog, to));
	put_char(chapter->out, '\n');
}

static bool succeeding_jumps(const struct divergence *divergence)
{
	return !divergence->is_conditional || !divergence->failing_jumps;
}

static void put_divergence_text(const struct chapter *chapter, const struct divergence *divergence)
{
	struct buffer *out = chapter->out;
	const struct place *place;

	put_format(out, "  #%zu", divergence->failing + 1);
	put_results(chapter, chapter->groups[divergence->failing], true);
	if (divergence->kind == DIVERGENCE_SAME_PATH) {
		put_text(out, "  succeeds too: a callee decided, or code without a branch\n");
		return;
	}
	put_format(out, "  leaves #%zu ", divergence->succeeding + 1);
	if (divergence->kind == DIVERGENCE_UNSEEN) {
		put_text(out, "where branches are missing\n");
		return;
	}
	place = catalog_place(chapter->printer->catalog, divergence->address);
	put_text(out, "at ");
	place_put_text(out, place);
	if (place->source.text) {
		put_text(out, "  ");
		put_ink(out, &chapter->printer->style, INK_SOURCE);
		put_safe(out, place->source.text);
		put_ink(out, &chapter->printer->style, INK_PLAIN);
	}
	put_char(out, '\n');
	put_way_text(chapter, "failing", divergence->failing_jumps, divergence->failing_to);
	put_way_text(chapter, "succeeding", succeeding_jumps(divergence), divergence->succeeding_to);
}

static void put_way_json(const struct chapter *chapter, const struct divergence *divergence, bool failing)
{
	uint64_t to = failing ? divergence->failing_to : divergence->succeeding_to;
	struct buffer *out = chapter->out;

	json_open(out, failing ? "failing" : "succeeding", '{');
	json_number(out, "rank", (failing ? divergence->failing : divergence->succeeding) + 1);
	if (divergence->kind == DIVERGENCE_BRANCH)
		json_bool(out, "taken", failing ? divergence->failing_jumps : succeeding_jumps(divergence));
	if (to)
		json_place(out, "to", catalog_place(chapter->printer->catalog, to));
	put_char(out, '}');
}

static void put_divergence_json(const struct chapter *chapter, const struct divergence *divergence)
{
	static const char *const kinds[] = { "branch", "same_path", "unseen" };

	begin_object(chapter, "parting");
	json_string(chapter->out, "kind", kinds[divergence->kind]);
	if (divergence->kind == DIVERGENCE_BRANCH)
		json_place(chapter->out, "at", catalog_place(chapter->printer->catalog, divergence->address));
	put_way_json(chapter, divergence, true);
	put_way_json(chapter, divergence, false);
	json_end(chapter->out);
}

static void put_heading(const struct chapter *chapter)
{
	const struct probe *probe = chapter->groups[0]->probe;
	struct buffer *out = chapter->out;

	probe_put_text(out, &chapter->printer->style, probe);
	put_format(out, ": %" PRIu64 " call%s, %" PRIu64 " failed, %zu path%s\n", chapter->calls,
		   plural(chapter->calls), chapter->failures, chapter->count, plural(chapter->count));
}

static struct error *put_chapter(const struct chapter *chapter, bool is_json)
{
	cleanup_vec divergence_vec divergences = { 0 };
	struct error *error = NULL;
	size_t start;

	if (!is_json)
		put_heading(chapter);
	for (size_t i = 0; i < chapter->count && !error; i++) {
		(is_json ? put_group_json : put_group_text)(chapter, i);
		error = output_spill(chapter->printer->output);
	}
	divergences_find(chapter->groups, chapter->count, &divergences);
	if (!is_json && chapter->failures && chapter->failures < chapter->calls)
		put_text(chapter->out,
			 divergences.count ? "\nWhere failing and succeeding calls part:\n"
					   : "\nTo compare failing and succeeding calls, both need a complete path.\n");
	start = chapter->out->size;
	vec_each (divergence, &divergences)
		(is_json ? put_divergence_json : put_divergence_text)(chapter, divergence);
	if (!is_json)
		wrap_to_terminal(chapter->out, &chapter->printer->style, start, DETAIL_COLUMN);
	return error;
}

static struct error *finish(void *context, const struct summary *summary)
{
	struct paths_report *report = context;
	struct printer *printer = report->printer;
	const path_group_vec *all = &report->groups.all;
	struct error *error = NULL;

	path_groups_finish(&report->groups);
	for (size_t i = 0; i < all->count && !error;) {
		struct chapter chapter = { printer, &printer->output->buffer, &report->groups,
					   .groups = &all->items[i] };

		if (i && !report->is_json)
			put_char(chapter.out, '\n');
		for (; i < all->count && all->items[i]->probe == chapter.groups[0]->probe; i++) {
			chapter.count++;
			chapter.calls += all->items[i]->calls;
			chapter.failures += all->items[i]->failures;
		}
		error = put_chapter(&chapter, report->is_json);
	}
	return error ?: printer_finish(printer, summary);
}

static void close_report(void *context)
{
	struct paths_report *report = context;

	path_groups_free(&report->groups);
	free(report);
}

struct findings_sink paths_sink(struct printer *printer, const struct report_options *options)
{
	struct paths_report report = { .printer = printer, .is_json = options->format == REPORT_JSON };

	return (struct findings_sink){ .wants = printer->explains ? WANT_WHY : WANT_PATH,
				       .event = add_event,
				       .summary = finish,
				       .close = close_report,
				       .context = xmemdup(&report, sizeof(report)) };
}
