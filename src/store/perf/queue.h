/*
 * Puts records in the order of time. perf writes one CPU's buffer after another, so a sample can come before the
 * mapping that it needs. Once perf has been round all the buffers, nothing older than the round before can follow.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vec.h"

struct perf_queued {
	uint64_t time;
	uint32_t offset, size;
};

/* Set `deliver` and `context` in a zeroed one. Nothing more is delivered after a failure. */
struct perf_queue {
	struct error *(*deliver)(void *context, const void *record);
	void *context;

	vec(struct perf_queued) waiting;
	struct buffer bytes, spare;
	uint64_t newest, settled;
	bool is_shuffled;
};

/* A record without a time is delivered at once. If too many wait, the older half is. */
must_check struct error *perf_queue_add(struct perf_queue *queue, uint64_t time, const void *record, size_t size);
/* Delivers what no later record can precede. */
must_check struct error *perf_queue_end_round(struct perf_queue *queue);
/* Delivers all that waits. */
must_check struct error *perf_queue_drain(struct perf_queue *queue);
void perf_queue_free(struct perf_queue *queue);
