#include "render/reporter.h"

static struct error *choose(struct reporter *reporter)
{
	if (reporter->chosen.context)
		return NULL;
	reporter->printer.findings.wants_why |= catalog_session(reporter->printer.catalog)->asked_why;
	return report_open(&reporter->printer, reporter->options, &reporter->chosen);
}

static struct error *pass_event(void *context, const struct event *event)
{
	struct reporter *reporter = context;

	reporter->seen.events++;
	return choose(reporter)
		       ?: reporter->chosen.event ? reporter->chosen.event(reporter->chosen.context, event)
						 : NULL;
}

static struct error *pass_sample(void *context, const struct sample_record *sample)
{
	struct reporter *reporter = context;

	reporter->seen.events++;
	return choose(reporter)
		       ?: reporter->chosen.sample ? reporter->chosen.sample(reporter->chosen.context, sample)
						  : NULL;
}

static struct error *pass_loss(void *context, uint64_t count)
{
	struct reporter *reporter = context;

	reporter->seen.lost += count;
	return choose(reporter)
		       ?: reporter->chosen.loss ? reporter->chosen.loss(reporter->chosen.context, count)
						: NULL;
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
		.sample = pass_sample,
		.loss = pass_loss,
		.dropped = note_dropped,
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
	if (reporter->chosen.close)
		reporter->chosen.close(reporter->chosen.context);
	printer_free(&reporter->printer);
}
