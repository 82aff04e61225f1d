/* A stage of the record stream that turns each captured user stack into frames, which need no host to be read. */
#pragma once

#include "base/buffer.h"
#include "event/stream.h"
#include "live/process/mappings.h"

/* Start with a zeroed one, which must not move. */
struct unwinder {
	struct record_sink sink; /* what it takes records through */
	const struct record_sink *next;
	struct host *host;
	struct mappings *mappings;
	struct buffer record;
};

must_check struct error *unwinder_open(struct unwinder *unwinder, struct host *host, bool only_new_processes,
				       const struct record_sink *next);
void unwinder_close(struct unwinder *unwinder);
