#include "cli/console.h"

#include <bpf/libbpf.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/file.h"
#include "base/text.h"
#include "base/wrap.h"

void console_write(void *context, enum log_level level, const char *message)
{
	struct console *console = context;
	cleanup_buffer struct buffer line = { 0 };
	size_t start;

	if (console->shows_progress)
		put_text(&line, "\r\033[K");
	console->shows_progress = level == LOG_PROGRESS && console->is_terminal;
	start = line.size;
	put_text(&line, "lbrtrace: ");
	/* A name in it must not be able to start a line of its own. */
	put_safe(&line, message);
	if (!console->shows_progress) {
		put_char(&line, '\n');
		wrap_lines(&line, start, console->is_terminal ? terminal_columns(STDERR_FILENO) : 0, 2);
	}
	if (write_all(STDERR_FILENO, line.bytes, line.size))
		console->shows_progress = false;
}

printf_like(2, 0) static int print_libbpf_warning(enum libbpf_print_level level, const char *format, va_list arguments)
{
	cleanup_free char *text = level == LIBBPF_WARN ? xvasprintf(format, arguments) : NULL;
	cleanup_buffer struct buffer lines = { 0 };

	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		if (!*line)
			continue;
		put_text(&lines, starts_with(line, "libbpf: ") ? "" : "libbpf: ");
		put_safe(&lines, line);
		put_char(&lines, '\n');
	}
	return write_all(STDERR_FILENO, lines.bytes, lines.size);
}

void show_libbpf_warnings(bool shown)
{
	libbpf_set_print(shown ? print_libbpf_warning : NULL);
}

void print_error(const struct log *log, const struct error *error)
{
	cleanup_buffer struct buffer lines = { 0 };

	log_notice(log, "error: %s", error->message);
	if (error->excerpt)
		put_format(&lines, "%s\n", error->excerpt);
	if (error->fix) {
		size_t start = lines.size;

		put_text(&lines, "  ");
		put_safe(&lines, error->fix);
		put_char(&lines, '\n');
		wrap_lines(&lines, start, terminal_columns(STDERR_FILENO), 2);
	}
	(void)fputs(buffer_text(&lines), stderr);
}
