#include "store/perf/header.h"

#include <errno.h>
#include <unistd.h>

/* Of one table, and of all that is looked ahead at in a pipe. */
#define SECTION_SIZE_MAX (16 << 20)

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
		error = error
				?: perf_events_add(events, cursor_over(attrs.bytes + at, size),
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

struct error *perf_header_read(struct input *input, struct perf_events *events, struct perf_objects *objects,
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
