#include "base/output.h"
#include "base/text.h"
#include "cli/options.h"

#define HELP_COLUMN 30

static void put_option(struct buffer *out, const struct option_spec *spec)
{
	size_t start = out->size, width;

	put_text(out, "  ");
	if (spec->letter)
		put_format(out, "-%c, ", spec->letter);
	put_format(out, "--%s", spec->name);
	if (spec->value)
		put_format(out, "%s%s", starts_with(spec->value, "[=") ? "" : " ", spec->value);
	width = out->size - start;
	put_repeated(out, ' ', width + 2 > HELP_COLUMN ? 2 : HELP_COLUMN - width);
	put_format(out, "%s\n", spec->help);
}

void options_put(struct buffer *out, const struct option_spec *specs)
{
	for (; specs->name; specs++)
		if (specs->help)
			put_option(out, specs);
}

struct error *options_help(const struct syntax *syntax)
{
	static const struct option_spec verbose = { .name = "verbose",
						    .letter = 'v',
						    .help = "say more on standard error" };
	struct output output;
	struct error *error = output_open(&output, NULL);

	if (error)
		return error;
	put_format(&output.buffer, "Usage: %s\n", syntax->usage);
	for (const struct option_group *group = syntax->groups; group->specs; group++) {
		if (text_equal(group->title, OPTIONS_UNLISTED))
			continue;
		if (group->title)
			put_format(&output.buffer, "%s:\n", group->title);
		options_put(&output.buffer, group->specs);
	}
	put_option(&output.buffer, &verbose);
	put_format(&output.buffer, "Examples:\n%s", syntax->examples);
	return output_finish(&output);
}
