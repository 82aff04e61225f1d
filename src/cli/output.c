#include "cli/output.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/text.h"

const struct option_spec output_options[] = {
	{ "output", 'o', OPTION_TEXT, offsetof(struct output_choice, path), "FILE", "write results there", NULL },
	{ "format", 0, OPTION_CHOICE, offsetof(struct output_choice, format), "text|json",
	  "JSON is one object per line", NULL },
	{ 0 },
};

struct style output_style(const struct output *output)
{
	const char *no_colour = getenv("NO_COLOR");
	struct winsize window = { 0 };

	if (!isatty(output->fd))
		return (struct style){ 0 };
	ioctl(output->fd, TIOCGWINSZ, &window);
	return (struct style){
		.colour = !(no_colour && *no_colour) && !text_equal(getenv("TERM"), "dumb"),
		.columns = window.ws_col,
		.lines = text_equal(getenv("TERM"), "dumb") ? 0 : window.ws_row,
	};
}

struct error *output_conclude(struct output *output, struct error *error)
{
	return error && !output->buffer.size ? error : error_first(error, output_finish(output));
}

void output_wrap(struct output *output, enum output_format format, size_t indent)
{
	if (format == OUTPUT_TEXT)
		wrap_lines(&output->buffer, 0, terminal_columns(output->fd), indent);
}
