#include "render/report.h"

#include "render/causes.h"
#include "render/delays.h"
#include "render/journeys.h"

static bool asks_for_trees(const struct report_options *options)
{
	return options->shows_trees || options->tree_depth;
}

static struct findings_sink report_for(struct printer *printer, const struct report_options *options)
{
	const struct session *session = catalog_session(printer->catalog);

	if (options->groups_paths)
		return paths_sink(printer, options);
	if (options->format == REPORT_FOLDED)
		return folded_sink(printer);
	if (options->format == REPORT_PERFETTO)
		return perfetto_sink(printer);
	if (options->format == REPORT_DOT)
		return dot_sink(printer, options);
	if (options->format == REPORT_BRSTACK)
		return brstack_sink(printer, options);
	if (options->format == REPORT_JSON)
		return session->is_sampled ? sample_json_sink(printer) : printer_sink(printer);
	if (session->is_sampled || (session->keeps_every_branch && !printer->explains && !asks_for_trees(options)))
		return profile_sink(printer, options);
	return printer_sink(printer);
}

static struct findings_sink answers_for(struct printer *printer, uint32_t first_role)
{
	if (first_role == ROLE_TIMED)
		return delays_sink(printer, NULL);
	return first_role == ROLE_STAGE ? journeys_sink(printer, NULL) : causes_sink(printer, NULL);
}

static bool format_has_trees(enum report_format format)
{
	return format == REPORT_TEXT || format == REPORT_JSON || format == REPORT_PERFETTO;
}

static struct error *choose(struct reporter *reporter)
{
	const struct report_options *options = reporter->options;
	struct printer *printer = &reporter->printer;
	const struct session *session;

	if (reporter->chosen.context)
		return NULL;
	session = catalog_session(printer->catalog);
	printer->explains |= session->asked_why;
	if (options->groups_paths && options->format != REPORT_TEXT && options->format != REPORT_JSON)
		return error_usage("--paths is written as text or json only");
	if (options->groups_paths && session->is_sampled)
		return error_fix(error_usage("--paths groups calls, but this file holds samples"),
				 "leave --paths out, or record with a target");
	if (printer->explains && session->is_sampled)
		return error_fix(error_usage("--why explains calls, but this file holds samples"),
				 "leave --why out, or record with a target");
	if (options->program && options->format != REPORT_BRSTACK)
		return error_usage("--program goes with --format brstack only");
	if (reporter->is_inquiry && (options->groups_paths || options->format > REPORT_JSON))
		return error_fix(error_usage("this file holds the answer of 'lbrtrace why'"),
				 "report it as text or json, without --paths");
	if (asks_for_trees(options) && !session->has_trees)
		return error_fix(error_usage("this file holds no trees of callees"), "record it with --tree");
	if (asks_for_trees(options) && (options->groups_paths || !format_has_trees(options->format)))
		return error_usage("a tree is written as text, json or perfetto only, and not with --paths");
	reporter->analyzer =
		(struct analyzer){ printer->catalog,
				   .next = reporter->is_inquiry ? answers_for(printer, reporter->first_role)
								: report_for(printer, options),
				   .tree_depth = options->tree_depth };
	reporter->chosen = analyzer_sink(&reporter->analyzer);
	return NULL;
}

static struct error *pass_event(void *context, const struct event *event)
{
	struct reporter *reporter = context;

	reporter->seen.events++;
	return choose(reporter) ?: reporter->chosen.event(reporter->chosen.context, event);
}

static struct error *pass_callee(void *context, const struct event *callee)
{
	struct reporter *reporter = context;

	return choose(reporter) ?: reporter->chosen.callee(reporter->chosen.context, callee);
}

static struct error *pass_sample(void *context, const struct sample_record *sample)
{
	struct reporter *reporter = context;

	reporter->seen.events++;
	return choose(reporter) ?: reporter->chosen.sample(reporter->chosen.context, sample);
}

static struct error *pass_loss(void *context, uint64_t count)
{
	struct reporter *reporter = context;

	reporter->seen.lost += count;
	return choose(reporter) ?: reporter->chosen.loss(reporter->chosen.context, count);
}

static struct error *pass_milestone(void *context, const struct milestone *milestone)
{
	struct reporter *reporter = context;

	if (!reporter->is_inquiry && milestone->kind == MILESTONE_ROLE)
		reporter->first_role = milestone->value;
	reporter->is_inquiry = true;
	return choose(reporter) ?: reporter->chosen.milestone(reporter->chosen.context, milestone);
}

static struct error *note_dropped(void *context, uint64_t count)
{
	struct reporter *reporter = context;

	reporter->seen.dropped += count;
	return NULL;
}

/* It is passed on after reading, so that an error of the report is not taken for damage to the file. */
static struct error *keep_summary(void *context, const struct summary *recorded)
{
	struct reporter *reporter = context;
	struct summary summary = *recorded;

	if (reporter->has_ended)
		return error_new("it has two summaries");
	reporter->has_ended = true;
	summary.dropped = reporter->seen.dropped;
	summary.events = reporter->seen.events;
	reporter->seen = summary;
	return NULL;
}

static struct error *pass_flush(void *context)
{
	struct reporter *reporter = context;

	return output_spill(reporter->printer.output);
}

struct event_sink reporter_sink(struct reporter *reporter)
{
	return (struct event_sink){
		.event = pass_event,
		.callee = pass_callee,
		.sample = pass_sample,
		.loss = pass_loss,
		.dropped = note_dropped,
		.milestone = pass_milestone,
		.summary = keep_summary,
		.flush = pass_flush,
		.context = reporter,
	};
}

struct error *reporter_finish(struct reporter *reporter, struct error *error)
{
	if (error && !(reporter->seen.events && reporter->chosen.context))
		return error;
	reporter->seen.is_incomplete = !reporter->has_ended;
	return error_first(error,
			   choose(reporter) ?: reporter->chosen.summary(reporter->chosen.context, &reporter->seen));
}

void reporter_free(struct reporter *reporter)
{
	analyzer_free(&reporter->analyzer);
	printer_free(&reporter->printer);
}
