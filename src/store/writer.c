#include "store/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/file.h"
#include "event/encoder.h"
#include "event/scrub.h"
#include "store/reader.h"

#define CHUNK_SIZE (1 << 20)
#define FLUSH_INTERVAL_NS (500 * NS_PER_MS)
/* A recording at its limit drops this part of itself at once, since that means copying the rest. */
#define TRIMMED_PART 3
#define CHUNKS_IN_LIMIT 16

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
	else if (record->type != RECORD_HITS && record->type != RECORD_LOSS && record->type != RECORD_CALLEE)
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

/* Appends the chunks from `first` on as they are. */
static struct error *trim_copy_newest(const struct chunk_writer *from, size_t first, struct chunk_writer *to)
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

/* Of the chunks before `first_kept`, writes what later events may refer to, and how many events were left out. */
static struct error *trim_sift_oldest(const struct chunk_writer *old, size_t first_kept, struct chunk_writer *fresh)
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

static struct error *create_temporary(const struct recording *recording, char **temporary, struct chunk_writer *chunks)
{
	return destination_create_beside(&recording->destination, 0600, temporary, &chunks->fd) ?: chunks_begin(chunks);
}

static struct error *open_standard_output(int *fd)
{
	*fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	return *fd < 0 ? error_os(errno, "cannot write to standard output") : NULL;
}

static struct error *open_stream(struct recording *recording)
{
	int *fd = &recording->chunks.fd;
	struct error *error;

	if (recording->size_limit)
		return error_usage("--max-size needs a regular file, which %s is not", recording->path);
	error = recording->destination.path ? destination_open(&recording->destination, fd) : open_standard_output(fd);
	if (error)
		return error;
	return isatty(*fd) ? error_usage("a recording is not for a terminal") : chunks_begin(&recording->chunks);
}

struct error *recording_open(struct recording *recording, const char *path, uint64_t size_limit, const struct log *log)
{
	struct error *error;

	*recording = (struct recording){ .path = path, .log = log, .size_limit = size_limit };
	recording->chunks = (struct chunk_writer){ .fd = -1, .name = path, .keeps_starts = size_limit };
	recording->chunks.chunk_size = size_limit ? MIN(size_limit / CHUNKS_IN_LIMIT, CHUNK_SIZE) : CHUNK_SIZE;
	if (!strcmp(path, "-"))
		return open_stream(recording);
	error = destination_find(&recording->destination, path);
	if (!error && !destination_is_replaceable(&recording->destination))
		return open_stream(recording);
	if (!error)
		destination_sweep(&recording->destination, log);
	return error ?: create_temporary(recording, &recording->temporary, &recording->chunks);
}

/* Not every file system has RENAME_NOREPLACE. */
static int rename_if_free(int folder, const char *from, const char *to)
{
	struct stat status;

	if (!renameat2(folder, from, folder, to, RENAME_NOREPLACE))
		return 0;
	if (errno != EINVAL)
		return errno;
	if (!fstatat(folder, to, &status, AT_SYMLINK_NOFOLLOW))
		return EEXIST;
	return renameat(folder, from, folder, to) ? errno : 0;
}

static struct error *take_its_name(struct recording *recording)
{
	const char *name = recording->destination.name;
	int folder = recording->destination.folder, code = rename_if_free(folder, recording->temporary, name);

	for (unsigned int number = 1; code == EEXIST; number++) {
		cleanup_free char *aside =
			number == 1 ? xasprintf("%s.old", name) : xasprintf("%s.old%u", name, number);

		code = rename_if_free(folder, name, aside);
		if (code)
			continue;
		log_notice(recording->log, "%s was there already, and is now %s", recording->path, aside);
		code = rename_if_free(folder, recording->temporary, name);
	}
	if (code)
		return error_os(code, "cannot create %s", recording->path);
	free(take(recording->temporary));
	return NULL;
}

/* The new file replaces the old in one step, so that a kill at any moment leaves one that is whole. */
static struct error *drop_oldest(struct recording *recording)
{
	struct chunk_writer *old = &recording->chunks;
	struct chunk_writer fresh = { .fd = -1, .name = old->name, .chunk_size = CHUNK_SIZE, .keeps_starts = true };
	uint64_t limit = recording->size_limit, descriptions;
	cleanup_free char *temporary = NULL;
	size_t first_kept = old->starts.count - 1;
	int folder = recording->destination.folder;
	struct error *error;

	while (first_kept && old->file_size - old->starts.items[first_kept - 1] + recording->descriptions_size <
				     limit - limit / TRIMMED_PART)
		first_kept--;
	error = create_temporary(recording, &temporary, &fresh) ?: trim_sift_oldest(old, first_kept, &fresh);
	descriptions = fresh.file_size;
	error = error ?: trim_copy_newest(old, first_kept, &fresh);
	if (!error && temporary && renameat(folder, temporary, folder, recording->destination.name))
		error = error_os(errno, "cannot replace %s", recording->path);
	if (error) {
		if (temporary)
			unlinkat(folder, temporary, 0);
		chunks_free(&fresh);
		lseek(old->fd, 0, SEEK_END);
		return error;
	}
	if (descriptions > limit / 2 && recording->descriptions_size <= limit / 2)
		log_notice(recording->log,
			   "symbols and code alone take over half of --max-size, so the file may exceed it");
	recording->descriptions_size = descriptions;
	fresh.chunk_size = old->chunk_size;
	chunks_free(old);
	*old = fresh;
	return NULL;
}

/* Leaves room for one more chunk, so that the file is never over its limit. */
static struct error *keep_to_limit(struct recording *recording)
{
	const struct chunk_writer *chunks = &recording->chunks;
	uint64_t limit = MAX(recording->size_limit, 2 * recording->descriptions_size);

	if (!recording->size_limit || recording->temporary || chunks->records.size ||
	    chunks->file_size + 2 * chunks->chunk_size <= limit)
		return NULL;
	return drop_oldest(recording);
}

static struct error *save(void *context, const struct record *record)
{
	struct recording *recording = context;
	/* From the first event on, the file must outlive a failure. */
	bool is_first_event = recording->temporary && (record->type == RECORD_CALL || record->type == RECORD_SAMPLE);
	struct error *error = is_first_event ? take_its_name(recording) : NULL;

	return error ?: chunks_add(&recording->chunks, record) ?: keep_to_limit(recording);
}

static struct error *flush_now(struct recording *recording)
{
	struct error *error = recording->temporary ? take_its_name(recording) : NULL;

	recording->next_flush_ns = monotonic_ns() + FLUSH_INTERVAL_NS;
	return error ?: chunks_flush(&recording->chunks) ?: keep_to_limit(recording);
}

static struct error *flush_if_due(void *context)
{
	struct recording *recording = context;

	if (reader_is_gone(recording->chunks.fd))
		return write_error(EPIPE, recording->chunks.name);
	return monotonic_ns() < recording->next_flush_ns ? NULL : flush_now(recording);
}

struct record_sink recording_sink(struct recording *recording)
{
	return (struct record_sink){ save, flush_if_due, recording };
}

struct error *recording_finish(struct recording *recording)
{
	struct error *error = flush_now(recording);

	if (!error && close(take_fd(&recording->chunks.fd)))
		return error_os(errno, "cannot write to %s", recording->path);
	return error;
}

void recording_close(struct recording *recording)
{
	if (!recording->path)
		return;
	if (recording->temporary)
		unlinkat(recording->destination.folder, recording->temporary, 0);
	destination_close(&recording->destination);
	free(take(recording->temporary));
	chunks_free(&recording->chunks);
}

static struct error *tee_write(void *context, const struct record *record)
{
	struct tee *tee = context;
	struct error *error = tee->decoder.write(tee->decoder.context, record);
	struct record clean;

	if (error)
		return error;
	clean = record_scrubbed(tee->catalog, record, &tee->scrubbed);
	return tee->file.write(tee->file.context, &clean);
}

static struct error *tee_flush(void *context)
{
	const struct tee *tee = context;

	return tee->file.flush(tee->file.context);
}

struct record_sink tee_sink(struct tee *tee)
{
	return (struct record_sink){ tee_write, tee_flush, tee };
}

void tee_free(struct tee *tee)
{
	buffer_free(&tee->scrubbed);
}
