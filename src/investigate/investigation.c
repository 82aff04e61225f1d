#include "investigate/investigation.h"

#include "event/encoder.h"
#include "live/process/signals.h"

static void write_quietly(void *context, enum log_level level, const char *message)
{
	const struct investigation *investigation = context;
	const struct log *log = investigation->log;

	if (level == LOG_PROGRESS ? investigation->shows_progress : log->verbose || !investigation->is_quiet)
		log->write(log->context, level, message);
}

struct error *investigation_open(struct investigation *investigation, struct host *host)
{
	investigation->host = host;
	investigation->quiet_log = (struct log){ write_quietly, investigation, investigation->log->verbose };
	host->download_log = investigation->log;
	host->log = &investigation->quiet_log;
	/* The limit is on failures, which are few among the events. */
	investigation->common = *investigation->request;
	investigation->common.event_limit = 0;
	return tracer_open(&investigation->tracer, host, &investigation->common);
}

struct error *investigation_mark(struct investigation *investigation, enum milestone_kind kind, uint32_t value)
{
	return encode_milestone(investigation->tracer.provider.sink, &(struct milestone){ kind, value, 0 });
}

struct error *investigation_mark_time(struct investigation *investigation, enum milestone_kind kind, uint64_t time_ns)
{
	const struct milestone milestone = milestone_at(kind, time_ns);

	return encode_milestone(investigation->tracer.provider.sink, &milestone);
}

struct error *investigation_try(struct investigation *investigation, enum probe_role role, const char *consequence)
{
	struct error *error = lookout_begin(&investigation->lookouts[role], &investigation->tracer, role);

	investigation->was_tried[role] = true;
	if (!error || stop_signal())
		return error;
	log_error(consequence ? investigation->log : investigation->host->log, error, consequence ?: "doing without");
	return NULL;
}

struct error *investigation_begin(struct investigation *investigation, enum probe_role role, const char *consequence)
{
	if (investigation->was_tried[role])
		return NULL;
	lookout_prepare(&investigation->lookouts[role], investigation->request, role);
	return investigation_try(investigation, role, consequence);
}

struct command investigation_close(struct investigation *investigation)
{
	struct command command = tracer_close(&investigation->tracer);

	for (size_t role = 0; role < PROBE_ROLE_COUNT; role++) {
		lookout_free(&investigation->lookouts[role]);
		vec_free(&investigation->probed[role]);
		vec_free(&investigation->gauged[role]);
	}
	arena_free(&investigation->arena);
	return command;
}
