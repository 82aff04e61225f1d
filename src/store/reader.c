#include "store/reader.h"

#include <inttypes.h>
#include <zstd.h>

#include "base/cursor.h"
#include "store/format.h"

/* Descriptions stay in memory, where they take up to 20 times their size. */
static const struct expansion_limit description_expansion = { .allowance = 4 << 20, .ratio = 256 };

/* Of the chunks so far, the one at hand included. */
struct totals {
	uint64_t stored, unpacked, descriptions;
};

bool is_recording(const void *start, size_t size)
{
	return size >= strlen(RECORDING_MAGIC) && !memcmp(start, RECORDING_MAGIC, strlen(RECORDING_MAGIC));
}

static struct error *damaged(const struct input *input, const char *what)
{
	return error_fix(error_new("%s %s at byte %" PRIu64, input->name, what, input->position),
			 "what comes before that has been read");
}

/* Copies the next `size` bytes without moving past them. */
static struct error *peek_header(struct input *input, void *header, size_t size, size_t *available)
{
	const void *bytes;
	struct error *error = input_peek(input, size, &bytes, available);

	if (!error)
		memcpy(header, bytes, *available);
	return error;
}

static struct error *read_file_header(struct input *input)
{
	struct file_header header = { 0 };
	size_t available;
	struct error *error = peek_header(input, &header, sizeof(header), &available);

	if (error)
		return error;
	if (available < sizeof(header) || !is_recording(&header, available) || !header.version)
		return error_new("%s does not start as a recording does", input->name);
	if (header.version > RECORDING_VERSION)
		return error_fix(error_new("%s has format version %u, and this lbrtrace reads up to %d", input->name,
					   header.version, RECORDING_VERSION),
				 "use a newer lbrtrace");
	input_skip(input, sizeof(header));
	return NULL;
}

static bool is_description(uint32_t type)
{
	return type == RECORD_PROBE || type == RECORD_SYMBOL || type == RECORD_LINE || type == RECORD_CODE ||
	       type == RECORD_GRAPH || type == RECORD_REFUSAL || type == RECORD_BUILD || type == RECORD_FACT;
}

static struct error *pass_on_records(const struct input *input, struct cursor cursor, struct totals *totals,
				     const struct record_sink *sink)
{
	struct error *error = NULL;

	while (cursor.left && !error) {
		struct record record = { .type = cursor_integer(&cursor, sizeof(uint32_t)) };

		record.size = cursor_integer(&cursor, sizeof(uint32_t));
		record.bytes = cursor_bytes(&cursor, ROUND_UP(record.size, 8));
		if (cursor.failed)
			return damaged(input, "has a record that runs past its chunk");
		totals->descriptions += is_description(record.type) ? record.size : 0;
		if (is_bomb(description_expansion, totals->stored, totals->descriptions))
			return damaged(input, "is damaged: it " BOMB_COMPLAINT);
		error = sink->write(sink->context, &record);
	}
	if (!error || error->code || error->usage)
		return error;
	return error_wrap(error, "%s is damaged in the chunk at byte %" PRIu64, input->name, input->position);
}

static struct error *read_chunk(struct input *input, const struct chunk_header *header, struct totals *totals,
				const struct record_sink *sink)
{
	size_t size = sizeof(*header) + header->stored_size, available;
	cleanup_free void *records = NULL;
	const void *bytes;
	const char *frame;
	struct error *error;

	if (memcmp(header->magic, CHUNK_MAGIC, sizeof(header->magic)) != 0 || header->size > CHUNK_SIZE_MAX ||
	    header->stored_size > ZSTD_compressBound(CHUNK_SIZE_MAX))
		return damaged(input, "is damaged");
	error = input_peek(input, size, &bytes, &available);
	if (error)
		return error;
	if (available < size)
		return damaged(input, "is cut short inside the chunk");
	frame = (const char *)bytes + sizeof(*header);
	if (chunk_checksum(header, frame) != header->checksum)
		return damaged(input, "is damaged: a checksum is wrong");
	totals->stored += size;
	totals->unpacked += header->size;
	if (is_bomb(EVENT_EXPANSION, totals->stored, totals->unpacked))
		return damaged(input, "is damaged: it " BOMB_COMPLAINT);
	records = xmalloc(header->size);
	if (ZSTD_decompress(records, header->size, frame, header->stored_size) != header->size)
		return damaged(input, "is damaged: a chunk does not unpack");
	error = pass_on_records(input, cursor_over(records, header->size), totals, sink);
	input_skip(input, size);
	return error ?: sink->flush(sink->context);
}

struct error *recording_read(struct input *input, uint64_t end, const struct record_sink *sink)
{
	struct error *error = read_file_header(input);
	struct totals totals = { 0 };

	while (!error && input->position < end) {
		struct chunk_header header;
		size_t available;

		error = peek_header(input, &header, sizeof(header), &available);
		if (error || !available)
			break;
		error = available < sizeof(header) ? damaged(input, "is cut short")
						   : read_chunk(input, &header, &totals, sink);
	}
	return error;
}
