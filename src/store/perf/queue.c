#include "store/perf/queue.h"

#define WAITING_BYTES_MAX (24 << 20)

static int by_time(const void *left, const void *right)
{
	const struct perf_queued *a = left, *b = right;

	return ORDER(a->time, b->time) ?: ORDER(a->offset, b->offset);
}

/* Delivers up to `most` records that are not newer than `time`. */
static struct error *release(struct perf_queue *queue, uint64_t time, size_t most)
{
	struct buffer held = queue->bytes;
	struct error *error = NULL;
	size_t kept = 0;

	if (queue->is_shuffled)
		vec_sort(&queue->waiting, by_time);
	queue->is_shuffled = false;
	queue->bytes = queue->spare;
	for (size_t i = 0; i < queue->waiting.count && !error; i++) {
		struct perf_queued item = queue->waiting.items[i];

		if (item.time <= time && i < most) {
			error = queue->deliver(queue->context, held.bytes + item.offset);
			continue;
		}
		queue->waiting.items[kept++] =
			(struct perf_queued){ item.time, (uint32_t)queue->bytes.size, item.size };
		put_bytes(&queue->bytes, held.bytes + item.offset, item.size);
	}
	queue->waiting.count = kept;
	queue->spare = held;
	queue->spare.size = 0;
	return error;
}

struct error *perf_queue_add(struct perf_queue *queue, uint64_t time, const void *record, size_t size)
{
	if (!time || time == UINT64_MAX)
		return queue->deliver(queue->context, record);
	queue->is_shuffled |= time < queue->newest;
	queue->newest = MAX(queue->newest, time);
	vec_push(&queue->waiting, (struct perf_queued){ time, (uint32_t)queue->bytes.size, (uint32_t)size });
	put_bytes(&queue->bytes, record, size);
	if (queue->bytes.size + queue->waiting.count * sizeof(struct perf_queued) < WAITING_BYTES_MAX)
		return NULL;
	return release(queue, UINT64_MAX, queue->waiting.count / 2);
}

struct error *perf_queue_end_round(struct perf_queue *queue)
{
	uint64_t settled = queue->settled;

	queue->settled = queue->newest;
	return release(queue, settled, SIZE_MAX);
}

struct error *perf_queue_drain(struct perf_queue *queue)
{
	return release(queue, UINT64_MAX, SIZE_MAX);
}

void perf_queue_free(struct perf_queue *queue)
{
	vec_free(&queue->waiting);
	buffer_free(&queue->bytes);
	buffer_free(&queue->spare);
}
