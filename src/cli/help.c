#include "base/output.h"
#include "base/text.h"
#include "cli/options.h"

#define HELP_COLUMN 34

static void put_option(struct buffer *out, const struct option_spec *spec)
{
	size_t start = out->size;

	if (spec->letter)
		put_format(out, "  -%c, --%s", spec->letter, spec->name);
	else
		put_format(out, "      --%s", spec->name);
	if (spec->value)
		put_format(out, "%s%s", option_needs_value(spec) ? " " : "", spec->value);
	if (out->size - start + 2 > HELP_COLUMN) {
		put_char(out, '\n');
		start = out->size;
	}
	put_repeated(out, ' ', HELP_COLUMN - (out->size - start));
	put_format(out, "%s\n", spec->help);
}

/* Takes the groups that go under one title, and returns the next. A title may end in a remark in brackets. */
static const struct option_group *put_section(struct buffer *out, const struct option_group *group,
					      const struct syntax *syntax, bool in_full)
{
	cleanup_buffer struct buffer rows = { 0 };
	cleanup_buffer struct buffer names = { 0 };
	const char *title = group->title;

	do {
		for (const struct option_spec *spec = group->specs; spec->name; spec++) {
			if (in_full || choice_position(syntax->explained, spec->name) >= 0)
				put_option(&rows, spec);
			else if (choice_position(syntax->mentioned ?: "", spec->name) >= 0)
				put_format(&names, " --%s", spec->name);
		}
		group++;
	} while (group->specs && !group->title);
	if (rows.size)
		put_format(out, "%s:\n%s", title, buffer_text(&rows));
	if (names.size && rows.size)
		put_format(out, "  also:%s\n", buffer_text(&names));
	else if (names.size)
		put_format(out, "%.*s:%s\n", (int)((strstr(title, " (") ?: strchr(title, '\0')) - title), title,
			   buffer_text(&names));
	return group;
}

struct error *options_help(const struct syntax *syntax, bool in_full)
{
	struct output output;
	struct error *error = output_open(&output, NULL);

	if (error)
		return error;
	in_full |= !syntax->explained;
	put_format(&output.buffer, "Usage: %s\n", syntax->usage);
	for (const struct option_group *group = syntax->groups; group->specs;)
		group = put_section(&output.buffer, group, syntax, in_full);
	if (!in_full)
		put_text(&output.buffer, "Every option: --help-all, or man lbrtrace\n");
	put_format(&output.buffer, "Examples:\n%s", syntax->examples);
	return output_finish(&output);
}
