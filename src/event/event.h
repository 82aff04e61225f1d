/* One call or hit, decoded. It points into its record, so it is valid only while that is handled. */
#pragma once

#include <linux/perf_event.h>

#include "abi/record.h"
#include "abi/user_stack.h"
#include "event/hits.h"
#include "event/probe.h"

struct event {
	const struct probe *probe;
	const struct call_record *call;
	const uint8_t *payload;		/* probe->payload_size bytes */
	const struct tree_place *place; /* NULL unless it is in a tree */
	/* As the kernel gave it: newest first, with padding, stale entries and the tracer's own. */
	const struct perf_branch_entry *snapshot;
	size_t snapshot_count;
	/* Return addresses, innermost first, still with the tracer's own frames. */
	const uint64_t *stack;
	size_t stack_count;
	struct hit_span hits;
	const struct user_frame *user_stack;
	size_t user_stack_count;
};

static inline bool call_has_returned(const struct call_record *call)
{
	return call->phase == PHASE_EXIT && !(call->flags & CALL_THREW);
}

/* Declares `field`, each of those that the event has in turn. */
#define event_each_field(field, event)                                                                                 \
	for (const struct field *field = event_next_field(event, NULL); field; field = event_next_field(event, field))

static inline const struct field *event_next_field(const struct event *event, const struct field *field)
{
	const struct field *end = event->probe->fields + event->probe->field_count;

	for (field = field ? field + 1 : event->probe->fields; field < end; field++)
		if (field_is_present(field, call_has_returned(event->call)))
			return field;
	return NULL;
}

/* The errno that goes with a result of -1 or NULL from a user function. Zeroed if there is none. */
struct captured_errno event_errno(const struct event *event);

struct summary {
	uint64_t events;
	uint64_t lost;		/* passed the filters, but found no room */
	uint64_t missed;	/* hits that the kernel skipped */
	uint64_t unmatched;	/* entries or exits without their other half */
	uint64_t filter_errors; /* calls dropped because a filter could not read, or divided by zero */
	uint64_t dropped;	/* by --max-size */
	bool is_incomplete;	/* the recording ends early, so these count only what it holds */
	bool is_of_inquiry;	/* of `lbrtrace why`, whose events are failures */
	uint64_t runs;		/* of its command */

	/* What path probes cost tasks that are not traced, in which time, and how often they were withdrawn for it. */
	uint64_t overhead_ns, overhead_span_ns, withdrawals;

	/* Of sampling, whose events are samples. */
	uint64_t throttled;			    /* how often the kernel paused it */
	uint64_t branches_taken, branches_captured; /* the first is 0 if it was not counted */
};
