#include "store/input.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

#define READ_STEP (256 << 10)

struct error *input_open(struct input *input, const char *path, const struct log *log)
{
	bool is_standard = !strcmp(path, "-");
	struct stat status;

	*input = (struct input){ .name = is_standard ? "standard input" : path, .log = log };
	input->next_progress_ns = monotonic_ns() + NS_PER_SECOND;
	input->fd = is_standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
	if (input->fd < 0 && errno == EACCES)
		return error_fix(error_os(EACCES, "cannot open %s", path),
				 "a recording belongs to whoever made it; chown it");
	if (input->fd < 0 || fstat(input->fd, &status))
		return error_os(errno, "cannot open %s", input->name);
	input->size = S_ISREG(status.st_mode) ? status.st_size : 0;
	return NULL;
}

static void show_progress(struct input *input)
{
	uint64_t now = monotonic_ns();

	if (now < input->next_progress_ns)
		return;
	input->next_progress_ns = now + NS_PER_SECOND;
	if (input->size)
		log_progress(input->log, "reading %s: %u%%", input->name,
			     (unsigned int)(input->position * 100 / input->size));
	else
		log_progress(input->log, "reading %s: %llu MiB", input->name,
			     (unsigned long long)input->position >> 20);
}

struct error *input_peek(struct input *input, size_t size, const void **bytes, size_t *available)
{
	struct buffer *buffer = &input->buffer;

	if (buffer->size - input->used < size && input->used) {
		memmove(buffer->bytes, buffer->bytes + input->used, buffer->size - input->used);
		buffer->size -= input->used;
		input->used = 0;
	}
	while (buffer->size - input->used < size) {
		ssize_t got = read(input->fd, buffer_reserve(buffer, READ_STEP), READ_STEP);

		if (got < 0 && errno != EINTR)
			return error_os(errno, "cannot read %s", input->name);
		if (!got) {
			log_progress_end(input->log);
			break;
		}
		buffer->size += MAX(got, 0);
		show_progress(input);
	}
	*bytes = buffer_reserve(buffer, 1) - buffer->size + input->used;
	*available = MIN(size, buffer->size - input->used);
	return NULL;
}

void input_skip(struct input *input, size_t size)
{
	input->used += size;
	input->position += size;
}

void input_close(struct input *input)
{
	if (input->name)
		close_indirect(&input->fd);
	buffer_free(&input->buffer);
}

bool input_is(const struct input *input, const char *path)
{
	struct stat own, other;

	return !fstat(input->fd, &own) && !stat(path, &other) && same_inode(&own, &other);
}
