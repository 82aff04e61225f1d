#include "store/perf/data.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>
#include <zstd.h>

#include "store/perf/queue.h"
#include "store/perf/samples.h"

/* Of one table, and of all that is looked ahead at in a pipe. */
#define SECTION_SIZE_MAX (16 << 20)
#define STEP (128 << 10)
#define HEADER_SIZE sizeof(struct perf_event_header)

struct perf_extent {
	uint64_t start, end; /* of the records; the end is UINT64_MAX if it is not known */
	bool is_unfinished;
	bool lacks_trailer; /* the tables after the records are cut off or damaged */
};

static bool is_in_file(const struct input *input, struct perf_section section)
{
	return section.offset <= input->size && section.size <= input->size - section.offset;
}

static struct error *peek_section(struct input *input, struct perf_section section, struct buffer *contents)
{
	const void *bytes;
	size_t available;
	struct error *error;

	if (section.offset > SECTION_SIZE_MAX)
		return error_fix(error_new("its header points too far ahead for a pipe"), "give the file by its name");
	error = input_peek(input, section.offset + section.size, &bytes, &available);
	if (!error && available > section.offset)
		put_bytes(contents, (const char *)bytes + section.offset, available - section.offset);
	return error;
}

static struct error *read_section(struct input *input, struct perf_section section, struct buffer *contents)
{
	struct error *error = NULL;

	contents->size = 0;
	if (section.size > SECTION_SIZE_MAX)
		return error_new("its header is damaged: a table is too large");
	if (!input->size) {
		error = peek_section(input, section, contents);
	} else if (is_in_file(input, section)) {
		ssize_t got =
			pread(input->fd, buffer_reserve(contents, section.size), section.size, (off_t)section.offset);

		if (got < 0)
			return error_os(errno, "cannot read its header");
		contents->size = got;
	}
	return error || contents->size == section.size ? error : error_new("its header is cut short or damaged");
}

static struct error *read_events(struct input *input, const struct perf_file_header *header, struct perf_events *events)
{
	cleanup_buffer struct buffer attrs = { 0 }, ids = { 0 };
	struct error *error = read_section(input, header->attrs, &attrs);
	struct perf_section section;
	size_t size = header->attr_size - sizeof(section);

	if (!error && (header->attr_size < sizeof(section) || !attrs.size || attrs.size % header->attr_size))
		return error_new("its header is damaged: the table of events has a wrong size");
	for (size_t at = 0; !error && at < attrs.size; at += header->attr_size) {
		memcpy(&section, attrs.bytes + at + size, sizeof(section));
		error = read_section(input, section, &ids);
		if (!error)
			error = perf_events_add(events, cursor_over(attrs.bytes + at, size),
						cursor_over(ids.bytes, ids.size));
	}
	return error;
}

static bool add_build_ids(struct perf_objects *objects, struct cursor table)
{
	while (table.left >= sizeof(struct perf_event_header)) {
		size_t size = perf_header_at(table.next).size;
		const void *record = cursor_bytes(&table, size);

		if (!record || size < sizeof(struct perf_event_header) || !perf_objects_add_build_id(objects, record))
			return false;
	}
	return true;
}

/* False if any table after the records is missing. */
static bool read_trailer(struct input *input, const struct perf_file_header *header, struct perf_objects *objects)
{
	struct perf_section index = { header->data.offset + header->data.size, sizeof(index) }, section;
	cleanup_buffer struct buffer contents = { 0 };
	struct error *error = NULL;
	bool is_whole = true;

	for (unsigned int feature = 0; feature < 64 && is_whole; feature++) {
		if (!(header->features[0] >> feature & 1))
			continue;
		error = read_section(input, index, &contents);
		if (error || !contents.bytes)
			break;
		memcpy(&section, contents.bytes, sizeof(section));
		index.offset += sizeof(section);
		is_whole = is_in_file(input, section);
		if (feature == PERF_FEATURE_BUILD_ID) {
			error = read_section(input, section, &contents);
			is_whole = !error && add_build_ids(objects, cursor_over(contents.bytes, contents.size));
		}
	}
	is_whole &= !error;
	error_free(error);
	return is_whole;
}

static struct error *read_file_form(struct input *input, const struct perf_file_header *header,
				    struct perf_events *events, struct perf_objects *objects,
				    struct perf_extent *extent)
{
	*extent = (struct perf_extent){ .start = header->data.offset, .is_unfinished = !header->data.size };
	if (header->size < offsetof(struct perf_file_header, features) || header->data.offset < header->size ||
	    __builtin_add_overflow(header->data.offset, header->data.size, &extent->end))
		return error_new("its header is damaged");
	if (header->features[0] >> PERF_FEATURE_DIRECTORY & 1)
		return error_fix(error_new("its samples are in the files beside it"),
				 "join them with perf inject -i FOLDER -o FILE, or record without --threads");
	if (extent->is_unfinished)
		extent->end = UINT64_MAX;
	else if (input->size)
		extent->lacks_trailer = !read_trailer(input, header, objects);
	return read_events(input, header, events);
}

/* The input stays at its start. In pipe form, events and build IDs come later, as records. */
static struct error *perf_header_read(struct input *input, struct perf_events *events, struct perf_objects *objects,
				      struct perf_extent *extent)
{
	struct perf_file_header header = { 0 };
	const void *bytes;
	size_t available;
	struct error *error = input_peek(input, sizeof(header), &bytes, &available);

	if (error)
		return error;
	memcpy(&header, bytes, available);
	if (!memcmp(header.magic, PERF_MAGIC_SWAPPED, PERF_MAGIC_SIZE))
		return error_fix(error_new("it comes from a big-endian machine"), "read it with perf");
	if (memcmp(header.magic, PERF_MAGIC, PERF_MAGIC_SIZE) != 0)
		return error_new("its format is older than branch stacks");
	if (available < (header.size == PERF_PIPE_HEADER_SIZE ? PERF_PIPE_HEADER_SIZE : sizeof(header)))
		return error_new("its header is cut short");
	if (header.size != PERF_PIPE_HEADER_SIZE)
		return read_file_form(input, &header, events, objects, extent);
	*extent = (struct perf_extent){ .start = PERF_PIPE_HEADER_SIZE, .end = UINT64_MAX };
	return NULL;
}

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
	if (header.type == PERF_TOOL_BUILD_ID && !perf_objects_add_build_id(reader->samples.objects, record))
		return damaged(reader, "a build ID is malformed");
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
