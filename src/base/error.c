#include "base/error.h"

#include <string.h>

static struct error *error_from(struct error fields)
{
	return xmemdup(&fields, sizeof(fields));
}

struct error *error_new(const char *format, ...)
{
	return error_from((struct error){ .message = xformatted(format) });
}

struct error *error_os(int code, const char *format, ...)
{
	cleanup_free char *what = xformatted(format);

	return error_from((struct error){ .message = xasprintf("%s: %s", what, strerror(code)), .code = code });
}

struct error *error_usage(const char *format, ...)
{
	return error_from((struct error){ .message = xformatted(format), .usage = true });
}

struct error *error_wrap(struct error *error, const char *format, ...)
{
	cleanup_free char *context = xformatted(format);
	cleanup_free char *cause = error->message;

	error->message = xasprintf("%s: %s", context, cause);
	return error;
}

struct error *error_fix(struct error *error, const char *format, ...)
{
	char *fix = xformatted(format);

	free(error->fix);
	error->fix = fix;
	return error;
}

struct error *error_copy(const struct error *error)
{
	struct error copy = *error;

	copy.message = xstrdup(error->message);
	copy.fix = error->fix ? xstrdup(error->fix) : NULL;
	copy.excerpt = error->excerpt ? xstrdup(error->excerpt) : NULL;
	return error_from(copy);
}

const char *error_to_text(struct error *error, struct arena *arena)
{
	const char *text = arena_printf(arena, "%s%s%s", error->message, error->fix ? "; " : "", error->fix ?: "");

	error_free(error);
	return text;
}

struct error *error_first(struct error *first, struct error *second)
{
	if (!first)
		return second;
	error_free(second);
	return first;
}

void error_free(struct error *error)
{
	if (!error)
		return;
	free(error->message);
	free(error->fix);
	free(error->excerpt);
	free(error);
}

static void log_write(const struct log *log, enum log_level level, char *message)
{
	if (log)
		log->write(log->context, level, message);
	free(message);
}

void log_notice(const struct log *log, const char *format, ...)
{
	log_write(log, LOG_NOTICE, xformatted(format));
}

void log_debug(const struct log *log, const char *format, ...)
{
	if (log && log->verbose)
		log_write(log, LOG_DEBUG, xformatted(format));
}

void log_progress(const struct log *log, const char *format, ...)
{
	log_write(log, LOG_PROGRESS, xformatted(format));
}

void log_progress_end(const struct log *log)
{
	log_progress(log, "%s", "");
}

void log_error(const struct log *log, struct error *error, const char *consequence)
{
	cleanup(arena_free) struct arena arena = { 0 };

	log_notice(log, "%s: %s", consequence, error_to_text(error, &arena));
}
