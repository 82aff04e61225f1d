/* Where results go: a buffer in front of a descriptor. No failed write goes unreported. */
#pragma once

#include <unistd.h>

#include "base/buffer.h"
#include "base/destination.h"

#define OUTPUT_BATCH 65536

struct output {
	struct buffer buffer; /* append to it, then spill or flush */
	const char *path;     /* NULL for standard output */
	struct destination destination;
	int fd;
	off_t written;
	bool started;
};

static inline struct output output_standard(void)
{
	return (struct output){ .fd = STDOUT_FILENO };
}

/* An existing file keeps its contents until the first flush, so that a run which cannot start destroys nothing. */
must_check struct error *output_open(struct output *output, const char *path);
/* The error's code is EPIPE if the reader has gone. */
must_check struct error *output_flush(struct output *output);
/* Gives that error without writing, for a run that may have nothing to say for long. */
must_check struct error *output_check_reader(const struct output *output);
/* Flushes and closes. */
must_check struct error *output_finish(struct output *output);
/* Closes without flushing, and removes a file that was made for nothing. Safe on a zeroed or finished output. */
void output_close(struct output *output);

/* Replaces a file in one step, so that a reader sees all of the old or all of the new. Empties `contents`. */
must_check struct error *output_replace(const char *path, struct buffer *contents);
must_check struct error *output_check_replaceable(const char *path);

/* Flushes once a batch has built up. */
must_check static inline struct error *output_spill(struct output *output)
{
	return output->buffer.size < OUTPUT_BATCH ? NULL : output_flush(output);
}
