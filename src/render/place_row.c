#include "render/place_row.h"

#include "base/escape.h"

void row_put_line(struct row *row, const struct own_line *line, bool with_directory)
{
	row_ink(row, INK_SOURCE);
	place_put_line(row->out, line, with_directory);
	row_ink(row, INK_PLAIN);
}

void row_put_inlined(struct row *row, const struct own_line *line)
{
	static const char lead[] = "  in ";

	if (!line->inlined || !row_has_room(row, strlen(lead) + strlen(line->inlined)))
		return;
	row_ink(row, INK_FAINT);
	put_text(row->out, lead);
	put_safe(row->out, line->inlined);
	row_ink(row, INK_PLAIN);
}

void row_put(struct row *row, enum ink ink, const char *text)
{
	row_ink(row, ink);
	put_safe(row->out, text);
	row_ink(row, INK_PLAIN);
}

void row_put_cut(struct row *row, const char *text)
{
	static const char rest[] = "...";
	size_t length = strlen(text), columns = row->style->columns;
	bool is_cut = columns >= row_width(row) + CUT_LENGTH_MIN && !row_has_room(row, length);

	if (is_cut)
		length = columns - row_width(row) - strlen(rest);
	/* Not within a character of UTF-8. */
	while (length && utf8_continues(text[length]))
		length--;
	put_escaped(row->out, text, length);
	put_text(row->out, is_cut ? rest : "");
}
