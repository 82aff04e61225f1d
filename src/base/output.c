#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

static struct error *output_error(const struct output *output, int code)
{
	return write_error(code, output->path ?: "standard output");
}

static bool is_in_public_folder(const char *path)
{
	cleanup_free char *copy = xstrdup(path);
	struct stat status;

	return stat(dirname(copy), &status) || status.st_mode & S_IWOTH;
}

struct error *output_open(struct output *output, const char *path)
{
	int fd;

	*output = (struct output){ .fd = STDOUT_FILENO };
	if (!path || !strcmp(path, "-"))
		return NULL;
	fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY | O_CREAT | O_EXCL, 0666);
	output->created = fd >= 0;
	if (fd < 0 && errno == EEXIST) {
		int no_follow = is_in_public_folder(path) ? O_NOFOLLOW : 0;

		fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY | no_follow);
		if (fd < 0 && errno == ELOOP && no_follow)
			return error_fix(error_new("%s is a symbolic link in a folder that anyone can write to", path),
					 "give the file's own path");
	}
	if (fd < 0)
		return error_os(errno, "cannot write to %s", path);
	output->path = path;
	output->fd = fd;
	return NULL;
}

/* After a failed write, so that the file does not end in half a line. */
static struct error *cut_to_whole_lines(const struct output *output, size_t size, struct error *error)
{
	off_t end = output->path ? lseek(output->fd, 0, SEEK_CUR) : -1;
	const char *last;

	if (end < output->written || (size_t)(end - output->written) > size)
		return error;
	last = memrchr(output->buffer.bytes, '\n', end - output->written);
	if (ftruncate(output->fd, output->written + (last ? last + 1 - output->buffer.bytes : 0)))
		return error;
	return error_fix(error, "it holds whole lines up to there, and the rest is lost");
}

struct error *output_check_reader(const struct output *output)
{
	return reader_is_gone(output->fd) ? output_error(output, EPIPE) : NULL;
}

struct error *output_flush(struct output *output)
{
	size_t size = output->buffer.size;
	struct stat status;
	int code;

	if (!output->started && output->path && !fstat(output->fd, &status) && S_ISREG(status.st_mode) &&
	    ftruncate(output->fd, 0))
		return output_error(output, errno);
	output->started = true;
	output->buffer.size = 0;
	code = write_all(output->fd, output->buffer.bytes, size);
	if (code)
		return cut_to_whole_lines(output, size, output_error(output, code));
	output->written += (off_t)size;
	return NULL;
}

struct error *output_finish(struct output *output)
{
	struct error *error = output_flush(output);

	/* Network file systems report a full disk only now. */
	if (output->path && close(take_fd(&output->fd)) && !error)
		error = output_error(output, errno);
	output_close(output);
	return error;
}

void output_close(struct output *output)
{
	if (output->path)
		close_indirect(&output->fd);
	if (output->path && output->created && !output->started)
		unlink(output->path);
	buffer_free(&output->buffer);
	output->path = NULL;
}

/* Beside the file, under a name that collectors of *.prom files pass over. */
static struct error *create_temporary(const char *path, char **temporary, int *fd)
{
	struct stat status;

	*temporary = xasprintf("%s.XXXXXX", path);
	if (!lstat(path, &status) && !S_ISREG(status.st_mode))
		return error_fix(error_new("cannot replace %s, which is not a regular file", path),
				 "name a file, or leave out -o");
	*fd = mkostemp(*temporary, O_CLOEXEC);
	return *fd < 0 ? error_os(errno, "cannot create a file beside %s", path) : NULL;
}

struct error *output_check_replaceable(const char *path)
{
	cleanup_free char *temporary = NULL;
	cleanup_close int fd = -1;
	struct error *error = create_temporary(path, &temporary, &fd);

	if (!error)
		unlink(temporary);
	return error;
}

struct error *output_replace(const char *path, struct buffer *contents)
{
	cleanup_free char *temporary = NULL;
	cleanup_close int fd = -1;
	struct error *error = create_temporary(path, &temporary, &fd);
	mode_t mask = umask(0);
	int code;

	umask(mask);
	if (error)
		return error;
	code = write_all(fd, contents->bytes, contents->size);
	contents->size = 0;
	if (!code && (fchmod(fd, 0666 & ~mask) || close(take_fd(&fd)) || rename(temporary, path)))
		code = errno;
	if (code)
		unlink(temporary);
	return code ? error_os(code, "cannot write to %s", path) : NULL;
}
