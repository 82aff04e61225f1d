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
	uint64_t deadline_ns;
	bool is_behind; /* the last drain met its deadline */
	struct error *error;
};

must_check struct error *ring_open(struct ring *ring, const struct maps *maps, const struct record_sink *sink);
/* Passes on all that is there, or what it can until a deadline that is not 0. */
must_check struct error *ring_drain(struct ring *ring, uint64_t deadline_ns);
/* Returns when the buffer fills, a signal comes, output would otherwise be late, or after `limit_ns`. */
void ring_wait(struct ring *ring, uint64_t limit_ns);
/* Safe on a zeroed ring. */
void ring_close(struct ring *ring);
