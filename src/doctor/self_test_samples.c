/* Checks samples, with the events and the reader of `record --continuous`. */
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "analyze/path/entry.h"
#include "base/clock.h"
#include "doctor/self_test_checks.h"
#include "doctor/self_test_match.h"
#include "host/provider.h"
#include "source/sampling/reader.h"

/* A burst spans several ticks, since the kernel throttles sampling until the next. The ring holds all of one. */
#define BURST_NS (20 * NS_PER_MS)
#define RING_SIZE (2 << 20)
#define BURSTS_MAX 50
#define ENOUGH_RUNS 8
/* Not every interrupt can be told from the entries. */
#define RIGHT_PER_WRONG 10

struct sampling {
	struct sampling_events events;
	struct sampling_reader reader;
	struct expectation expectation;
	struct sample_tally tally;
};

static struct error *take_record(void *context, const struct record *record)
{
	struct sampling *sampling = context;
	const struct sample_record *sample = record->bytes;

	if (record->type == RECORD_SAMPLE)
		compare_sample(&sampling->expectation, sample_entries(sample), sample->entry_count, &sampling->tally);
	return NULL;
}

static struct error *hold_nothing_back(void *context)
{
	(void)context;
	return NULL;
}

/* The events are off while the samples are read, or the reading would be all that they show. */
static struct error *sample_burst(const struct self_trial *trial, struct sampling *sampling)
{
	struct error *error;
	uint64_t end_ns;

	sampling_events_start(&sampling->events);
	end_ns = monotonic_ns() + BURST_NS;
	do
		error = known_code_run(trial->code, PATH_SAMPLED, NULL);
	while (!error && monotonic_ns() < end_ns);
	if (sampling_events_stop(&sampling->events).was_displaced && !error)
		error = error_fix(error_os(EBUSY, "another perf user took the LBR or every counter"),
				  "stop it and try again");
	return error ?: sampling_read(&sampling->reader);
}

static bool has_too_many_wrong(const struct sample_tally *tally)
{
	return tally->wrong * RIGHT_PER_WRONG > tally->right;
}

static bool is_decided(const struct sample_tally *tally)
{
	return (has_too_many_wrong(tally) ? tally->wrong : tally->right) >= ENOUGH_RUNS;
}

static void report(const struct self_trial *trial, const struct sampling *sampling, struct self_check *check)
{
	const struct sample_tally *tally = &sampling->tally;
	const struct summary *summary = &sampling->reader.summary;
	const size_t runs = tally->right + tally->wrong;

	check->result = SELF_FAILED;
	if (has_too_many_wrong(tally)) {
		check->detail =
			arena_printf(trial->arena, "%zu of %zu stretches of the path are wrong", tally->wrong, runs);
		comparison_describe(&tally->first_wrong, sampling->expectation.path, trial->arena, check);
	} else if (runs < ENOUGH_RUNS) {
		check->detail = arena_printf(trial->arena,
					     "only %zu stretches of the path in %" PRIu64 " samples (%" PRIu64
					     " lost, throttled %" PRIu64 " times)",
					     runs, summary->events, summary->lost, summary->throttled);
	} else {
		check->result = SELF_OK;
		check->detail = arena_printf(trial->arena, "%zu of %zu stretches in order, from %" PRIu64 " samples",
					     tally->right, runs, summary->events);
	}
}

struct error *check_samples(const struct self_trial *trial, struct self_check *check)
{
	struct catalog *catalog = host_catalog(trial->host);
	uint64_t self = getpid();
	const struct task_filter whom = { .pids = { &self, 1, 1 } };
	struct sampling sampling = { 0 };
	const struct record_sink sink = { take_record, hold_nothing_back, &sampling };
	struct error *error;

	sampling.reader = (struct sampling_reader){ .events = &sampling.events,
						    .sink = &sink,
						    .catalog = catalog,
						    .possible_kinds = branch_possible_kinds,
						    .wanted_kinds = trial->filter.kinds };
	error = sampling_events_open(&sampling.events, trial->host, &whom, trial->filter, RING_SIZE)
			?: mappings_open(trial->host, false, &sampling.reader.mappings);
	sampling.expectation =
		(struct expectation){ &trial->code->paths[PATH_SAMPLED], catalog, trial->filter, trial->filter, false };
	for (int burst = 0; !error && burst < BURSTS_MAX && !is_decided(&sampling.tally); burst++)
		error = sample_burst(trial, &sampling);
	if (!error)
		report(trial, &sampling, check);
	sampling_events_close(&sampling.events);
	mappings_close(sampling.reader.mappings);
	sampling_reader_free(&sampling.reader);
	return error;
}
