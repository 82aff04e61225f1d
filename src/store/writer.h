/*
 * Saves a record stream as a recording. Whenever the writer is killed, the chunks written so far can be read. With a
 * size limit, the oldest events go, and what later ones refer to stays.
 */
#pragma once

#include "base/destination.h"
#include "event/catalog.h"
#include "store/chunks.h"

#define RECORDING_LIMIT_MIN (64 << 10)

struct recording {
	const char *path;
	struct destination destination;
	const struct log *log;
	uint64_t size_limit; /* 0 for none */
	struct chunk_writer chunks;
	char *temporary; /* its name until the run has begun */
	uint64_t next_flush_ns;
	uint64_t descriptions_size; /* of the symbols, code and the like that outlive dropped events */
};

/* A file that is there already stays until the first flush, and is then moved aside. Close it after a failure too. */
must_check struct error *recording_open(struct recording *recording, const char *path, uint64_t size_limit,
					const struct log *log);
/* Its flush writes a chunk if one is due. */
struct record_sink recording_sink(struct recording *recording);
/* Writes what is left, and closes the file. */
must_check struct error *recording_finish(struct recording *recording);
/* Safe on a zeroed one. */
void recording_close(struct recording *recording);

/* Each record is decoded before it is saved, so that the answers to what it raises are saved ahead of it. */
struct tee {
	struct record_sink decoder, file;
	const struct catalog *catalog;
	struct buffer scrubbed;
};

/* Saves a live stream to `file`, as record_scrubbed() leaves it. */
struct record_sink tee_sink(struct tee *tee);
void tee_free(struct tee *tee);
