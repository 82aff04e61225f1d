/* The mapped buffer of a perf event. */
#pragma once

#include <linux/perf_event.h>

#include "base/buffer.h"

/* Appends the whole records that wait in it, and gives their room back to the kernel. */
static inline void perf_ring_take(struct perf_event_mmap_page *ring, struct buffer *records)
{
	const uint8_t *data = (const uint8_t *)ring + ring->data_offset;
	uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
	size_t size = head - ring->data_tail, start = ring->data_tail % ring->data_size;
	size_t before_wrap = MIN(size, (size_t)ring->data_size - start);

	put_bytes(records, data + start, before_wrap);
	put_bytes(records, data, size - before_wrap);
	__atomic_store_n(&ring->data_tail, head, __ATOMIC_RELEASE);
}

static inline const struct perf_event_header *perf_record_at(const struct buffer *records, size_t offset)
{
	return (const void *)(records->bytes + offset);
}
