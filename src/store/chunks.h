/* Packs records into the chunks of one open file. */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"
#include "event/stream.h"

struct chunk_writer {
	int fd;
	const char *name;
	size_t chunk_size; /* the records of a chunk reach this before it is written */
	uint64_t file_size;
	u64_vec starts; /* of the chunks, if `keeps_starts` */
	bool keeps_starts;

	struct buffer records, packed;
	struct ZSTD_CCtx_s *compressor;
};

/* Writes the file's header. */
must_check struct error *chunks_begin(struct chunk_writer *writer);
/* Copies the record, and writes the chunk if that fills it. */
must_check struct error *chunks_add(struct chunk_writer *writer, const struct record *record);
/* After a failure the file ends with its last whole chunk, if it can be cut. */
must_check struct error *chunks_flush(struct chunk_writer *writer);
/* Closes the descriptor too. */
void chunks_free(struct chunk_writer *writer);
