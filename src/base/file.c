#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#define READ_STEP 65536
#define LAST_PATIENCE_MS 200

static volatile sig_atomic_t waits_for_readers = true;

struct error *file_read(const char *path, struct buffer *contents)
{
	return file_read_at(AT_FDCWD, path, contents);
}

struct error *file_read_at(int folder, const char *path, struct buffer *contents)
{
	cleanup_close int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
	ssize_t got;

	if (fd < 0)
		return error_os(errno, "cannot open %s", path);
	while ((got = read(fd, buffer_reserve(contents, READ_STEP), READ_STEP))) {
		if (got > 0)
			contents->size += got;
		else if (errno != EINTR)
			return error_os(errno, "cannot read %s", path);
	}
	buffer_text(contents);
	return NULL;
}

bool file_read_number(const char *path, int64_t *number)
{
	cleanup_close int fd = open(path, O_RDONLY | O_CLOEXEC);
	char text[32] = "", *end;

	if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0)
		return false;
	*number = strtoll(text, &end, 10);
	return end != text;
}

void stop_waiting_for_readers(void)
{
	waits_for_readers = false;
}

static bool takes_data_soon(int fd)
{
	struct pollfd state = { .fd = fd, .events = POLLOUT };

	return TEMP_FAILURE_RETRY(poll(&state, 1, LAST_PATIENCE_MS));
}

bool reader_is_gone(int fd)
{
	struct pollfd state = { .fd = fd };

	return poll(&state, 1, 0) > 0 && state.revents & POLLERR;
}

int write_all(int fd, const void *bytes, size_t size)
{
	const char *next = bytes;

	while (size) {
		ssize_t written;

		if (!waits_for_readers && !takes_data_soon(fd))
			return EINTR;
		written = write(fd, next, waits_for_readers ? size : MIN(size, PIPE_BUF));
		if (written >= 0) {
			next += written;
			size -= written;
		} else if (errno == EAGAIN) {
			/* Whoever shares the descriptor may have made it non-blocking. */
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		} else if (errno != EINTR) {
			return errno;
		}
	}
	return 0;
}

struct error *write_error(int code, const char *name)
{
	if (code != EINTR)
		return error_os(code, "cannot write to %s", name);
	return error_new("gave up on %s, whose reader takes nothing; the rest of the results is lost", name);
}
