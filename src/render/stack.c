/* Stacks, as text and as JSON. */
#include "render/path.h"
#include "render/place_row.h"

#define LABEL_COLUMN 2
#define FRAME_COLUMN 8

/* The widest symbol and the widest line. `out` serves as scratch space. */
static void measure(struct buffer *out, struct catalog *catalog, const uint64_t *frames, size_t count,
		    size_t *symbol_width, size_t *line_width)
{
	size_t start = out->size;

	for (size_t i = 0; i < count; i++) {
		struct place place = place_of_frame(catalog, frames[i]);
		struct own_line line = place_own_line(&place);

		place_put_symbol(out, &place);
		*symbol_width = MAX(*symbol_width, out->size - start);
		out->size = start;
		place_put_line(out, &line, true);
		*line_width = MAX(*line_width, out->size - start);
		out->size = start;
	}
}

void stack_put_text(struct buffer *out, struct catalog *catalog, const struct style *style, const char *label,
		    const uint64_t *frames, size_t count)
{
	size_t frame_column = MAX(FRAME_COLUMN, LABEL_COLUMN + strlen(label) + 1);
	size_t symbol_width = 0, line_width = 0, line_column;

	measure(out, catalog, frames, count, &symbol_width, &line_width);
	line_column = frame_column + symbol_width + 2;
	for (size_t i = 0; i < count; i++) {
		struct place place = place_of_frame(catalog, frames[i]);
		struct own_line line = place_own_line(&place);
		struct row row = row_begin(out, style);

		if (!i) {
			row_move(&row, LABEL_COLUMN, 0);
			put_text(out, label);
		}
		row_move(&row, frame_column, 0);
		place_put_symbol(out, &place);
		if (line.file) {
			row_move(&row, line_column, 0);
			row_ink(&row, INK_SOURCE);
			place_put_line(out, &line, !style->columns || line_column + line_width <= style->columns);
			row_ink(&row, INK_PLAIN);
			row_put_inlined(&row, &line);
		}
		put_char(out, '\n');
	}
}

void stack_put_json(struct buffer *out, struct catalog *catalog, const uint64_t *frames, size_t count)
{
	put_char(out, '[');
	for (size_t i = 0; i < count; i++) {
		struct place place = place_of_frame(catalog, frames[i]);

		if (i)
			put_char(out, ',');
		place_put_json(out, &place);
	}
	put_char(out, ']');
}
