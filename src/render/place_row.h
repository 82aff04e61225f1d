/* Writes a line of text in aligned columns. A row knows its width on the screen, which colour codes do not add to. */
#pragma once

#include "render/place.h"
#include "render/style.h"

/* Hints are left out beyond this width when the output is no terminal. */
#define USUAL_COLUMNS 100
/* Text is not cut to less than this. */
#define CUT_LENGTH_MIN 24

/* One line while it is written. */
struct row {
	struct buffer *out;
	const struct style *style;
	size_t start; /* of the line in `out`, moved on by the length of each colour code */
};

static inline struct row row_begin(struct buffer *out, const struct style *style)
{
	return (struct row){ out, style, out->size };
}

static inline size_t row_width(const struct row *row)
{
	return row->out->size - row->start;
}

static inline void row_ink(struct row *row, enum ink ink)
{
	size_t before = row->out->size;

	put_ink(row->out, row->style, ink);
	row->start += row->out->size - before;
}

/* Pads to `column`, but with no fewer than `gap` spaces. */
static inline void row_move(struct row *row, size_t column, size_t gap)
{
	put_repeated(row->out, ' ', column > row_width(row) + gap ? column - row_width(row) : gap);
}

static inline bool row_has_room(const struct row *row, size_t width)
{
	return row_width(row) + width <= (row->style->columns ? row->style->columns : USUAL_COLUMNS);
}

/* As place_put_line(), in the ink of source. */
void row_put_line(struct row *row, const struct own_line *line, bool with_directory);
/* Adds "  in FUNCTION" for inlined code, if there is room. */
void row_put_inlined(struct row *row, const struct own_line *line);
/* Escapes the text. */
void row_put(struct row *row, enum ink ink, const char *text);
/* Escapes the text, and ends it with "..." where a terminal would wrap. */
void row_put_cut(struct row *row, const char *text);
