#include "source/sampling/sampler.h"

#include <inttypes.h>

#include "event/encoder.h"
#include "host/kernel/lines.h"
#include "live/loss_notices.h"
#include "live/process/signals.h"

#define READ_INTERVAL_MS 250

struct error *sampler_open(struct sampler *sampler, struct host *host, const struct request *request)
{
	struct error *error = request->tasks.command ? command_find(&sampler->command, request->tasks.command) : NULL;
	const char *path;

	sampler->host = host;
	sampler->request = request;
	signals_admit();
	host->cannot_wait = run_cannot_wait;
	raise_descriptor_limit();
	error = error ?: request_check_pids(request) ?: sampling_events_open(&sampler->events, host, &request->tasks, request->paths.branch_filter, request->buffer_size);
	if (!error && host->vmlinux)
		error = kernel_debug_file(host, NULL, &path);
	return error ?: mappings_open(host, !sampler->events.starts_at_exec, &sampler->reader.mappings);
}

static struct error *begin_stream(const struct sampler *sampler)
{
	const struct pmu *pmu = &sampler->events.pmu;
	struct session session = session_for(sampler->request);

	session.is_sampled = true;
	session.keeps_every_branch = false;
	session.lbr = (struct lbr_setup){ pmu->kind, pmu->depth, pmu->hybrid, sampler->events.lbr.recorded };
	return encode_session(sampler->reader.sink, &session);
}

static void announce(const struct sampler *sampler)
{
	const struct trigger *trigger = &sampler->events.cpus.items[0].trigger;
	const struct request *request = sampler->request;
	cleanup_buffer struct buffer whom = { 0 };

	vec_each (pid, &request->tasks.pids)
		put_format(&whom, "%s%" PRIu64, whom.size ? ", " : "pid ", *pid);
	if (!whom.size)
		put_text(&whom, sampler->events.starts_at_exec ? request->tasks.command[0] : "the whole machine");
	log_notice(sampler->host->log, "tracing %s, a sample of the LBR (%u entries) every %" PRIu64 " %s%s",
		   buffer_text(&whom), sampler->events.pmu.depth, trigger->period, trigger->counts,
		   request->tasks.command ? "" : "; Ctrl-C stops");
}

static struct error *pass_on_samples(struct sampler *sampler)
{
	const struct record_sink *sink = sampler->reader.sink;
	struct error *error;

	provider_catch_up(&sampler->provider, sampler->reader.catalog);
	error = sampling_read(&sampler->reader);
	mappings_maintain(sampler->reader.mappings);
	if (!error)
		error = take(sampler->provider.error);
	return error ?: sink->flush(sink->context);
}

static struct error *end_stream(struct sampler *sampler)
{
	struct sampling_totals totals = sampling_events_stop(&sampler->events);
	struct sampling_reader *reader = &sampler->reader;
	struct summary *summary = &reader->summary;
	struct error *error = pass_on_samples(sampler);

	/* What came after --limit-events was not wanted, so it is neither lost nor part of a share. */
	if (!error && !sampling_has_enough(reader)) {
		summary->branches_taken = totals.counted;
		/* A ring tells of a loss only with the next record that fits. */
		if (totals.lost > summary->lost)
			error = sampling_note_loss(reader, totals.lost - summary->lost);
	}
	if (totals.was_displaced)
		log_notice(sampler->host->log,
			   "another perf user took the LBR or every counter: sampling stopped early");
	else if (!summary->events && !summary->lost && totals.counted > sampler->events.cpus.items[0].trigger.period)
		log_notice(sampler->host->log, "branches were counted, but the LBR gave none; see 'lbrtrace doctor'");
	return error ?: encode_summary(reader->sink, summary);
}

struct error *sampler_run(struct sampler *sampler, const struct record_sink *sink, struct catalog *catalog)
{
	const struct branch_filter *filter = &sampler->request->paths.branch_filter;
	struct sampling_reader *reader = &sampler->reader;
	struct error *error;

	reader->events = &sampler->events;
	reader->sink = sink;
	reader->catalog = catalog;
	reader->wanted_kinds = filter->call_stack ? BRANCH_ALL : filter->kinds;
	reader->sample_limit = sampler->request->event_limit;
	sampler->provider = (struct provider){ .host = sampler->host, .sink = sink };
	catalog_set_provider(catalog, provider_for_catalog(&sampler->provider));
	signals_catch();
	error = check_not_stopped("starting") ?: begin_stream(sampler);
	if (error)
		return error;
	sampler->armed = true;
	sampling_events_start(&sampler->events);
	announce(sampler);
	error = sampler->command.path ? command_start(&sampler->command, &sampler->armed) : NULL;
	if (error)
		return error;
	signals_disarm(&sampler->armed, sampler->command.pid, sampler->request->duration_ns);
	signals_disable(sampler->events.counters.items, sampler->events.counters.count);
	while (!error && sampler->armed && !sampling_has_enough(reader)) {
		sampling_events_wait(&sampler->events, READ_INTERVAL_MS);
		error = pass_on_samples(sampler);
	}
	notice_closed_pipe(sampler->host->log, error);
	return error ?: end_stream(sampler);
}

struct command sampler_close(struct sampler *sampler)
{
	signals_forget();
	sampling_events_close(&sampler->events);
	mappings_close(sampler->reader.mappings);
	sampling_reader_free(&sampler->reader);
	provider_free(&sampler->provider);
	return sampler->command;
}
