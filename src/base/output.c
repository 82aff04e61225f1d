#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"

static struct error *output_error(const struct output *output, int code)
{
	return write_error(code, output->path ?: "standard output");
}

struct error *output_open(struct output *output, const char *path)
{
	struct error *error;

	*output = output_standard();
	if (!path || !strcmp(path, "-"))
		return NULL;
	error = destination_find(&output->destination, path) ?: destination_open(&output->destination, &output->fd);
	if (error)
		destination_close(&output->destination);
	else
		output->path = path;
	return error;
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
	if (output->path && !output->destination.status.st_mode && !output->started)
		unlinkat(output->destination.folder, output->destination.name, 0);
	destination_close(&output->destination);
	buffer_free(&output->buffer);
	output->path = NULL;
}

/* Beside the file, under a name that collectors of *.prom files pass over. */
static struct error *create_temporary(struct destination *destination, const char *path, char **temporary, int *fd)
{
	struct error *error = destination_find(destination, path);

	if (!error && !destination_is_replaceable(destination))
		return error_fix(error_new("cannot replace %s, which is not a regular file", path),
				 "name a file, or leave out -o");
	return error ?: destination_create_beside(destination, 0666, temporary, fd);
}

struct error *output_check_replaceable(const char *path)
{
	cleanup(destination_close) struct destination destination = { 0 };
	cleanup_free char *temporary = NULL;
	cleanup_close int fd = -1;
	struct error *error = create_temporary(&destination, path, &temporary, &fd);

	if (temporary)
		unlinkat(destination.folder, temporary, 0);
	return error;
}

struct error *output_replace(const char *path, struct buffer *contents)
{
	cleanup(destination_close) struct destination destination = { 0 };
	cleanup_free char *temporary = NULL;
	cleanup_close int fd = -1;
	struct error *error = create_temporary(&destination, path, &temporary, &fd);
	int code;

	if (!temporary)
		return error;
	code = write_all(fd, contents->bytes, contents->size);
	contents->size = 0;
	if (!code &&
	    (close(take_fd(&fd)) || renameat(destination.folder, temporary, destination.folder, destination.name)))
		code = errno;
	if (code)
		unlinkat(destination.folder, temporary, 0);
	return code ? error_os(code, "cannot write to %s", path) : NULL;
}
