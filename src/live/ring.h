/* Reads the ring buffer into a record stream, and marks losses where they happened. */
#pragma once

#include "event/stream.h"
#include "live/attach/maps.h"

struct ring {
	struct ring_buffer *buffer;
	const struct maps *maps;
	const struct record_sink *sink;
	int epoll;
	uint64_t events, lost; /* passed on so far */
	uint64_t skipped;      /* events that an urgent stop would not wait for */
	struct error *error;
};

must_check struct error *ring_open(struct ring *ring, const struct maps *maps, const struct record_sink *sink);
/* Passes on all that is there. */
must_check struct error *ring_drain(struct ring *ring);
/* Returns when the buffer fills, a signal comes, output would otherwise be late, or after `limit_ns`. */
void ring_wait(struct ring *ring, uint64_t limit_ns);
/* Safe on a zeroed ring. */
void ring_close(struct ring *ring);
