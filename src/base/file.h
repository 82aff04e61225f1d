/* Reading and writing whole files. A short read or write is continued, so a result is complete or an error. */
#pragma once

#include <sys/stat.h>

#include "base/buffer.h"
#include "base/error.h"

/* Appends a file to `contents`, with a NUL after it that `size` does not count. Works on /proc and /sys. */
must_check struct error *file_read(const char *path, struct buffer *contents);
/* The same for a path relative to an open folder. */
must_check struct error *file_read_at(int folder, const char *path, struct buffer *contents);
/* Reads a file that holds one decimal number; false if it cannot. */
bool file_read_number(const char *path, int64_t *number);
/* Writes all of `bytes`. Returns 0 or an errno value. */
must_check int write_all(int fd, const void *bytes, size_t size);
/* From now on write_all() gives EINTR rather than block on a reader that takes nothing. Safe in a signal handler. */
void stop_waiting_for_readers(void);
/* Whether `fd` is a pipe whose other end is closed. */
bool reader_is_gone(int fd);
/* Describes a result of write_all(). */
returns_error struct error *write_error(int code, const char *name);

static inline bool same_inode(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}
