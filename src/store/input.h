/* A file or pipe that is read once, from start to end, in bounded memory. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/expansion.h"

/* Events differ at least in their time, so none packs to less than a few bytes. */
#define EVENT_EXPANSION ((struct expansion_limit){ .allowance = 32 << 20, .ratio = 4096 })

struct input {
	int fd;
	const char *name;
	const struct log *log; /* for progress; may be NULL */
	uint64_t position;     /* of the next byte */
	uint64_t size;	       /* 0 for a pipe */

	struct buffer buffer;
	size_t used;
	uint64_t next_progress_ns;
};

/* "-" is standard input. Close it after a failure too. */
must_check struct error *input_open(struct input *input, const char *path, const struct log *log);
/* Makes the next `size` bytes available, valid until the next call. `*available` is less only at the end. */
must_check struct error *input_peek(struct input *input, size_t size, const void **bytes, size_t *available);
/* Moves past bytes that have been peeked at. */
void input_skip(struct input *input, size_t size);
void input_close(struct input *input);
/* Whether `path` names the file that is being read. */
bool input_is(const struct input *input, const char *path);
