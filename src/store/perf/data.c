#include "store/perf/data.h"

#include <inttypes.h>
#include <zstd.h>

#include "store/perf/header.h"
#include "store/perf/queue.h"
#include "store/perf/samples.h"

#define STEP (128 << 10)
#define HEADER_SIZE sizeof(struct perf_event_header)

struct reader {
	struct input *input;
	struct perf_extent extent;
	struct perf_events events;
	struct perf_queue queue;
	struct perf_samples samples;
	ZSTD_DStream *unpacker;
	struct buffer unpacked; /* the start of a record whose rest is still packed */
	uint64_t packed_total, unpacked_total;
};

bool is_perf_data(const void *start, size_t size)
{
	return size >= PERF_MAGIC_SIZE &&
	       (!memcmp(start, PERF_MAGIC, PERF_MAGIC_SIZE) || !memcmp(start, PERF_MAGIC_SWAPPED, PERF_MAGIC_SIZE) ||
		!memcmp(start, PERF_MAGIC_FIRST, PERF_MAGIC_SIZE));
}

static struct error *damaged(const struct reader *reader, const char *what)
{
	return error_new("it is damaged at byte %" PRIu64 ": %s", reader->input->position, what);
}

static struct error *cut_short(const struct reader *reader)
{
	return error_new("it is cut short at byte %" PRIu64, reader->input->position);
}

static struct error *no_branch_stacks(void)
{
	return error_fix(error_new("it has no branch stacks"), "record with perf record -b");
}

static struct error *deliver(void *context, const void *record)
{
	return perf_samples_take(context, record);
}

static struct error *add_event(struct reader *reader, const void *record)
{
	struct cursor body = perf_record_body(record), fields = body;
	const void *attr;
	size_t size;

	cursor_bytes(&fields, offsetof(struct perf_event_attr, size));
	size = cursor_integer(&fields, sizeof(uint32_t)) ?: PERF_ATTR_SIZE_VER0;
	attr = cursor_bytes(&body, size);
	return attr ? perf_events_add(&reader->events, cursor_over(attr, size), body)
		    : damaged(reader, "the description of an event is malformed");
}

static struct error *take_record(struct reader *reader, const void *record)
{
	struct perf_event_header header = perf_header_at(record);
	const struct record_sink *sink = reader->samples.sink;
	const struct perf_event_attr *attr;

	if (header.type == PERF_TOOL_ATTR)
		return add_event(reader, record);
	if (header.type == PERF_TOOL_BUILD_ID)
		return perf_objects_add_build_id(reader->samples.objects, record)
			       ? NULL
			       : damaged(reader, "a build ID is malformed");
	if (header.type == PERF_TOOL_FINISHED_ROUND)
		return perf_queue_end_round(&reader->queue) ?: sink->flush(sink->context);
	if (!perf_samples_want(header.type))
		return NULL;
	if (header.type == PERF_RECORD_SAMPLE && !reader->events.first_with_branches)
		return no_branch_stacks();
	attr = perf_event_of(&reader->events, record);
	return perf_queue_add(&reader->queue, attr ? perf_record_time(attr, record) : 0, record, header.size);
}

static struct error *take_unpacked(struct reader *reader)
{
	struct cursor rest = cursor_over(reader->unpacked.bytes, reader->unpacked.size);
	struct error *error = NULL;

	while (!error && rest.left >= HEADER_SIZE && perf_header_at(rest.next).size <= rest.left) {
		size_t size = perf_header_at(rest.next).size;

		error = size < HEADER_SIZE ? damaged(reader, "a compressed record has no size")
					   : take_record(reader, cursor_bytes(&rest, size));
	}
	memmove(reader->unpacked.bytes, rest.next, rest.left);
	reader->unpacked.size = rest.left;
	return error;
}

/* All compressed records together are one zstd stream. */
static struct error *unpack(struct reader *reader, const void *record)
{
	struct cursor body = perf_record_body(record);
	ZSTD_inBuffer packed = { .size = body.left };
	ZSTD_outBuffer out;
	struct error *error;

	if (perf_header_at(record).type == PERF_TOOL_COMPRESSED_PADDED)
		packed.size = cursor_integer(&body, sizeof(uint64_t));
	packed.src = cursor_bytes(&body, packed.size);
	if (!packed.src)
		return damaged(reader, "a compressed record is malformed");
	reader->unpacker = reader->unpacker ?: ZSTD_createDStream();
	if (!reader->unpacker)
		return error_new("there is no memory to unpack it");
	reader->packed_total += packed.size;
	do {
		size_t result;

		out = (ZSTD_outBuffer){ .dst = buffer_reserve(&reader->unpacked, STEP), .size = STEP };
		result = ZSTD_decompressStream(reader->unpacker, &out, &packed);
		if (ZSTD_isError(result))
			return error_new("the record at byte %" PRIu64 " does not unpack: %s", reader->input->position,
					 ZSTD_getErrorName(result));
		reader->unpacked.size += out.pos;
		reader->unpacked_total += out.pos;
		if (is_bomb(EVENT_EXPANSION, reader->packed_total, reader->unpacked_total))
			return damaged(reader, "it " BOMB_COMPLAINT);
		error = take_unpacked(reader);
	} while (!error && (packed.pos < packed.size || out.pos == out.size));
	return error;
}

static struct error *skip(struct reader *reader, uint64_t size)
{
	while (size) {
		const void *bytes;
		size_t available;
		struct error *error = input_peek(reader->input, MIN(size, STEP), &bytes, &available);

		if (error || !available)
			return error ?: cut_short(reader);
		input_skip(reader->input, available);
		size -= available;
	}
	return NULL;
}

/* Two kinds of record are followed by data that their size does not count. */
static uint64_t attachment_size(const void *record)
{
	struct cursor body = perf_record_body(record);
	uint32_t type = perf_header_at(record).type;

	if (type == PERF_TOOL_AUXTRACE)
		return cursor_integer(&body, sizeof(uint64_t));
	return type == PERF_TOOL_TRACING_DATA ? cursor_integer(&body, sizeof(uint32_t)) : 0;
}

static struct error *read_record(struct reader *reader, struct perf_event_header header)
{
	bool is_packed = header.type == PERF_TOOL_COMPRESSED || header.type == PERF_TOOL_COMPRESSED_PADDED;
	const void *record;
	size_t available;
	struct error *error;

	if (header.size < HEADER_SIZE || header.size > reader->extent.end - reader->input->position)
		return damaged(reader, "a record has a wrong size");
	error = input_peek(reader->input, header.size, &record, &available);
	if (error || available < header.size)
		return error ?: cut_short(reader);
	error = is_packed ? unpack(reader, record) : take_record(reader, record);
	input_skip(reader->input, header.size);
	return error ?: skip(reader, attachment_size(record));
}

static struct error *read_records(struct reader *reader)
{
	struct error *error = skip(reader, reader->extent.start);

	while (!error && reader->input->position < reader->extent.end) {
		const void *header;
		size_t available;

		error = input_peek(reader->input, HEADER_SIZE, &header, &available);
		if (error || (!available && reader->extent.end == UINT64_MAX))
			break;
		error = available < HEADER_SIZE ? cut_short(reader) : read_record(reader, perf_header_at(header));
	}
	return error;
}

static struct error *check_end(const struct reader *reader)
{
	if (!reader->events.first_with_branches)
		return no_branch_stacks();
	if (reader->extent.is_unfinished)
		return error_new("it is unfinished: perf record was killed or is still running");
	if (reader->unpacked.size)
		return cut_short(reader);
	return reader->extent.lacks_trailer ? error_new("it is cut short or damaged after its samples") : NULL;
}

static struct error *read_all(struct reader *reader)
{
	struct error *error =
		perf_header_read(reader->input, &reader->events, reader->samples.objects, &reader->extent);

	error = error ?: read_records(reader);
	error = error_first(error, perf_queue_drain(&reader->queue)) ?: check_end(reader);
	if (reader->samples.passed_over)
		log_notice(reader->input->log, "left out %" PRIu64 " samples of events without branch stacks",
			   reader->samples.passed_over);
	if (error && !error->fix && !error->code && reader->samples.summary.events)
		error = error_fix(error, "what comes before that has been read");
	if (!error || reader->samples.summary.events)
		error = error_first(error, perf_samples_finish(&reader->samples));
	return error;
}

struct error *perf_data_read(struct input *input, struct perf_objects *objects, const struct record_sink *sink)
{
	struct reader reader = {
		.input = input,
		.queue = { .deliver = deliver, .context = &reader.samples },
		.samples = { .events = &reader.events, .objects = objects, .sink = sink },
	};
	struct error *error = read_all(&reader);

	ZSTD_freeDStream(reader.unpacker);
	buffer_free(&reader.unpacked);
	perf_samples_free(&reader.samples);
	perf_queue_free(&reader.queue);
	perf_events_free(&reader.events);
	/* The sink's errors of usage or of the system are not the file's fault. */
	return error && !error->code && !error->usage ? error_wrap(error, "%s", input->name) : error;
}
