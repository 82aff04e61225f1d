#include "analyze/why_line.h"

#include "base/text.h"

static bool is_helper(const struct source_line *source)
{
	const char *own_file = source->inlined[source->inlined_count - 1].file;

	return !source->file || !source->line || (ends_with(source->file, ".h") && !text_equal(source->file, own_file));
}

static void step_out(struct source_line *source)
{
	const struct inline_frame *caller = source->inlined;

	*source = (struct source_line){
		.function = caller->function,
		.file = caller->file,
		.text = caller->text,
		.line = caller->line,
		.inlined = caller + 1,
		.inlined_count = source->inlined_count - 1,
	};
}

struct place place_of_statement(struct catalog *catalog, uint64_t address)
{
	struct place place = *catalog_place(catalog, address);

	while (place.source.inlined_count && is_helper(&place.source))
		step_out(&place.source);
	return place;
}

static bool reads_as_condition(const char *text)
{
	static const char *const signs[] = {
		"if (", "if(", "while (", "for (", "switch (", "case ", "&&", "||", " ? "
	};

	for (size_t i = 0; text && i < COUNT_OF(signs); i++)
		if (strstr(text, signs[i]))
			return true;
	return false;
}

struct place place_of_condition(struct catalog *catalog, uint64_t address, uint64_t comparison)
{
	struct place own = place_of_statement(catalog, address), compared;

	if (!comparison || reads_as_condition(own.source.text))
		return own;
	compared = place_of_statement(catalog, comparison);
	return !own.source.line || reads_as_condition(compared.source.text) ? compared : own;
}
