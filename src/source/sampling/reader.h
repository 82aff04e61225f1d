/* Turns what the kernel has put into the sampling rings into records, in the order of time. */
#pragma once

#include <linux/perf_event.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "base/table.h"
#include "event/catalog.h"
#include "event/event.h"
#include "event/stream.h"
#include "live/process/mappings.h"
#include "source/sampling/events.h"

/* What two successive readings of one CPU's branch stack have in common. */

#define STACK_READING_MAX 64

struct stack_reading {
	uint32_t tid;
	uint64_t counted; /* the value of the counter that triggered it */
	uint64_t top;	  /* the hardware's index of the newest entry */
	size_t count;
	struct perf_branch_entry entries[STACK_READING_MAX]; /* newest first */
};

/* How many of the oldest entries of `later` are certain to be in `earlier` too. Only for Intel's legacy LBR. */
size_t readings_overlap(const struct stack_reading *earlier, const struct stack_reading *later, uint32_t depth);

/* Set the members down to the limit in a zeroed one. */
struct sampling_reader {
	const struct sampling_events *events;
	struct mappings *mappings;
	const struct record_sink *sink;
	struct catalog *catalog;
	uint32_t (*possible_kinds)(struct catalog *catalog, uint64_t from, uint64_t to);
	uint32_t wanted_kinds; /* of BRANCH_BIT() */
	uint64_t sample_limit; /* 0 for none */

	struct summary summary;
	struct table names;		/* of tasks */
	struct stack_reading *previous; /* for each of events->cpus */
	struct buffer batch, record;
	vec(struct batch_item) order;
};

/* Empties every ring, in the order of time. */
must_check struct error *sampling_read(struct sampling_reader *reader);
bool sampling_has_enough(const struct sampling_reader *reader);
must_check struct error *sampling_note_loss(struct sampling_reader *reader, uint64_t count);
void sampling_reader_free(struct sampling_reader *reader);
