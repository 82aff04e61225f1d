/* One call or hit, decoded. It points into its record, so it is valid only while that is handled. */
#pragma once

#include <linux/perf_event.h>

#include "abi/record.h"
#include "event/hits.h"
#include "event/probe.h"

struct event {
	const struct probe *probe;
	const struct call_record *call;
	const uint8_t *payload; /* probe->payload_size bytes */
	/* As the kernel gave it: newest first, with padding, stale entries and the tracer's own. */
	const struct perf_branch_entry *snapshot;
	size_t snapshot_count;
	/* Return addresses, innermost first, still with the tracer's own frames. */
	const uint64_t *stack;
	size_t stack_count;
	struct hit_span hits;
};

struct summary {
	uint64_t events;
	uint64_t lost;	    /* passed the filters, but found no room */
	uint64_t missed;    /* hits that the kernel skipped */
	uint64_t unmatched; /* entries or exits without their other half */
};
