/* Reads a perf.data with branch stacks, in file or pipe form, into a record stream. */
#pragma once

#include "event/stream.h"
#include "store/input.h"
#include "store/perf/objects.h"

/* By the first bytes of a file; also for kinds that perf_data_read() refuses with a reason. */
bool is_perf_data(const void *start, size_t size);
/*
 * Writes a session, the samples and losses in the order of time, and a summary. `objects` is filled in on the way, and
 * knows a location before the sink gets it. A failure comes after all that could be read, and after its summary.
 */
must_check struct error *perf_data_read(struct input *input, struct perf_objects *objects,
					const struct record_sink *sink);
