#include "store/trim.h"

#include <errno.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/cursor.h"
#include "event/encoder.h"
#include "store/reader.h"

/* Takes the oldest records, and keeps those that later events may refer to. */
struct sieve {
	struct chunk_writer *kept;
	uint64_t dropped;
};

static struct error *sift(void *context, const struct record *record)
{
	struct sieve *sieve = context;
	struct cursor cursor = cursor_over(record->bytes, record->size);

	if (record->type == RECORD_CALL || record->type == RECORD_SAMPLE)
		sieve->dropped++;
	else if (record->type == RECORD_DROPPED)
		sieve->dropped += cursor_varint(&cursor);
	else if (record->type != RECORD_HITS && record->type != RECORD_LOSS)
		return chunks_add(sieve->kept, record);
	return NULL;
}

static struct error *keep_pending(void *context)
{
	(void)context;
	return NULL;
}

static struct error *add_to_chunks(void *context, const struct record *record)
{
	return chunks_add(context, record);
}

struct error *trim_copy_newest(const struct chunk_writer *from, size_t first, struct chunk_writer *to)
{
	off_t offset = (off_t)from->starts.items[first];

	for (size_t i = first; i < from->starts.count; i++)
		vec_push(&to->starts, from->starts.items[i] - offset + to->file_size);
	to->file_size += from->file_size - offset;
	while ((uint64_t)offset < from->file_size)
		if (sendfile(to->fd, from->fd, &offset, from->file_size - offset) <= 0 && errno != EINTR)
			return error_os(errno, "cannot write to %s", to->name);
	return NULL;
}

struct error *trim_sift_oldest(const struct chunk_writer *old, size_t first_kept, struct chunk_writer *fresh)
{
	cleanup(input_close) struct input input = { .fd = dup(old->fd), .name = old->name };
	struct sieve sieve = { fresh, 0 };
	struct error *error;

	if (lseek(input.fd, 0, SEEK_SET))
		return error_os(errno, "cannot read %s", old->name);
	error = recording_read(&input, old->starts.items[first_kept],
			       &(struct record_sink){ sift, keep_pending, &sieve });
	error = error ?: encode_dropped(&(struct record_sink){ add_to_chunks, keep_pending, fresh }, sieve.dropped);
	return error ?: chunks_flush(fresh);
}
