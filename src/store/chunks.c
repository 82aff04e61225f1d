#include "store/chunks.h"

#include <unistd.h>
#include <zstd.h>

#include "base/file.h"
#include "store/format.h"

/* The tracer shares the machine with what it traces, so speed comes before size. */
#define COMPRESSION_LEVEL 1

static struct error *append(struct chunk_writer *writer, const void *bytes, size_t size)
{
	/* Not `file_size`: standard output may be appended to a file that held something already. */
	struct stat before;
	bool has_size = !fstat(writer->fd, &before);
	int code = write_all(writer->fd, bytes, size);

	if (!code) {
		writer->file_size += size;
		return NULL;
	}
	if (!has_size || ftruncate(writer->fd, before.st_size))
		return write_error(code, writer->name);
	return error_fix(write_error(code, writer->name), "what was written before that can be read");
}

struct error *chunks_begin(struct chunk_writer *writer)
{
	struct file_header header = { .version = RECORDING_VERSION };

	memcpy(header.magic, RECORDING_MAGIC, sizeof(header.magic));
	return append(writer, &header, sizeof(header));
}

struct error *chunks_add(struct chunk_writer *writer, const struct record *record)
{
	struct record_header header = { record->type, record->size };

	put_bytes(&writer->records, &header, sizeof(header));
	put_bytes(&writer->records, record->bytes, record->size);
	put_repeated(&writer->records, 0, ROUND_UP(record->size, 8) - record->size);
	return writer->records.size < writer->chunk_size ? NULL : chunks_flush(writer);
}

struct error *chunks_flush(struct chunk_writer *writer)
{
	struct chunk_header header = { .size = writer->records.size };
	size_t room = ZSTD_compressBound(header.size), stored;
	char *chunk = buffer_reserve(&writer->packed, sizeof(header) + room);

	if (!header.size)
		return NULL;
	if (!writer->compressor)
		writer->compressor = ZSTD_createCCtx();
	writer->records.size = 0;
	stored = ZSTD_compressCCtx(writer->compressor, chunk + sizeof(header), room, writer->records.bytes, header.size,
				   COMPRESSION_LEVEL);
	if (ZSTD_isError(stored))
		return error_new("cannot compress for %s: %s", writer->name, ZSTD_getErrorName(stored));
	memcpy(header.magic, CHUNK_MAGIC, sizeof(header.magic));
	header.stored_size = stored;
	header.checksum = chunk_checksum(&header, chunk + sizeof(header));
	memcpy(chunk, &header, sizeof(header));
	if (writer->keeps_starts)
		vec_push(&writer->starts, writer->file_size);
	return append(writer, chunk, sizeof(header) + stored);
}

void chunks_free(struct chunk_writer *writer)
{
	close_indirect(&writer->fd);
	ZSTD_freeCCtx(take(writer->compressor));
	buffer_free(&writer->records);
	buffer_free(&writer->packed);
	vec_free(&writer->starts);
}
