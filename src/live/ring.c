#include "live/ring.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "event/encoder.h"
#include "live/process/signals.h"

/* Hooks do not wake the reader for each event, so this is how late an event can be shown. */
#define POLL_INTERVAL_MS 50
#define EVENTS_PER_LOOK 16

/* `lost` is a hook's view of the total, and hooks on several CPUs can be out of order. */
static struct error *mark_loss(struct ring *ring, uint32_t lost)
{
	int32_t more = (int32_t)(lost - (uint32_t)ring->lost);

	if (more <= 0)
		return NULL;
	ring->lost += more;
	return encode_loss(ring->sink, more);
}

static int pass_on(void *context, void *bytes, size_t size)
{
	struct ring *ring = context;
	const struct call_record *call = bytes;

	if (stop_is_urgent()) {
		ring->skipped += call->type == RECORD_CALL;
		return 0;
	}
	if (call->type == RECORD_CALL) {
		ring->error = mark_loss(ring, call->lost);
		ring->events++;
	}
	if (!ring->error)
		ring->error = ring->sink->write(ring->sink->context, &(struct record){ call->type, bytes, size });
	ring->is_behind =
		ring->deadline_ns && ring->events % EVENTS_PER_LOOK == 0 && monotonic_ns() > ring->deadline_ns;
	return ring->error || ring->is_behind ? -ECANCELED : 0;
}

struct error *ring_open(struct ring *ring, const struct maps *maps, const struct record_sink *sink)
{
	/* Edge-triggered, or a steady trickle of events would never let the reader sleep. */
	struct epoll_event wake = { .events = EPOLLIN | EPOLLET };

	*ring = (struct ring){ .maps = maps, .sink = sink, .epoll = epoll_create1(EPOLL_CLOEXEC) };
	if (ring->epoll < 0 || epoll_ctl(ring->epoll, EPOLL_CTL_ADD, maps->fds[MAP_EVENTS], &wake))
		return error_os(errno, "cannot watch the ring buffer");
	ring->buffer = ring_buffer__new(maps->fds[MAP_EVENTS], pass_on, ring, NULL);
	return ring->buffer ? NULL : error_os(errno, "cannot map the ring buffer");
}

struct error *ring_drain(struct ring *ring, uint64_t deadline_ns)
{
	uint32_t lost = ring->maps->state->lost;
	uint64_t skipped_before = ring->skipped;

	ring->deadline_ns = deadline_ns;
	ring->is_behind = false;
	ring_buffer__consume(ring->buffer);
	if (!ring->error && ring->skipped > skipped_before)
		ring->error = encode_loss(ring->sink, ring->skipped - skipped_before);
	return take(ring->error) ?: ring->is_behind ? NULL : mark_loss(ring, lost);
}

void ring_wait(struct ring *ring, uint64_t limit_ns)
{
	struct epoll_event wake;

	if (ring->is_behind)
		return;
	ring->maps->state->reader_asleep = true;
	epoll_wait(ring->epoll, &wake, 1, (int)MIN(limit_ns / NS_PER_MS + 1, POLL_INTERVAL_MS));
	ring->maps->state->reader_asleep = false;
}

void ring_close(struct ring *ring)
{
	if (!ring->maps)
		return;
	ring_buffer__free(take(ring->buffer));
	close_indirect(&ring->epoll);
}
