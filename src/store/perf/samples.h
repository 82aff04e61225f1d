/* Turns the kernel's records in a perf.data, given in the order of time, into ours. */
#pragma once

#include "base/buffer.h"
#include "event/event.h"
#include "event/stream.h"
#include "store/perf/events.h"
#include "store/perf/tasks.h"

/* Set the first three in a zeroed one. */
struct perf_samples {
	const struct perf_events *events;
	struct perf_objects *objects;
	const struct record_sink *sink;

	struct perf_tasks tasks;
	struct buffer record;
	struct summary summary;
	uint64_t passed_over; /* samples of events without branch stacks */
	bool has_begun;
};

/* Whether records of this type matter. */
bool perf_samples_want(uint32_t type);
/* Takes a whole record of such a type. The session is written before the first sample or loss. */
must_check struct error *perf_samples_take(struct perf_samples *samples, const void *record);
/* Writes the summary. */
must_check struct error *perf_samples_finish(struct perf_samples *samples);
void perf_samples_free(struct perf_samples *samples);
