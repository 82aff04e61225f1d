/* A table whose columns are as wide as their cells. A column without any is left out. */
#include "render/place_row.h"
#include "render/profile/profile.h"

#define COLUMN_GAP 2
/* One long name must not push every row aside. */
#define WIDTH_MAX 48

void cell_end(struct profile_table *table)
{
	vec_push(&table->ends, table->text.size);
}

void cell_count(struct profile_table *table, uint64_t count)
{
	put_count(&table->text, count);
	cell_end(table);
}

void cell_share(struct profile_table *table, uint64_t part, uint64_t whole)
{
	put_share(&table->text, part, whole);
	cell_end(table);
}

static size_t cell_size(const struct profile_table *table, size_t cell)
{
	return table->ends.items[cell] - (cell ? table->ends.items[cell - 1] : 0);
}

/* A cell that would run over a terminal's edge goes on a line of its own, as far right as it fits. */
static void put_cell(struct row *row, size_t column, enum ink ink, bool may_be_cut, const char *text, size_t size)
{
	size_t columns = row->style->columns;
	cleanup_free char *cell = xstrndup(text, size);

	if (columns &&
	    MAX(column, row_width(row) + COLUMN_GAP) + (may_be_cut ? MIN(size, CUT_LENGTH_MIN) : size) > columns) {
		put_char(row->out, '\n');
		*row = row_begin(row->out, row->style);
		column = MIN(column, columns - MIN(size, columns));
	}
	row_move(row, column, COLUMN_GAP);
	row_ink(row, ink);
	row_put_cut(row, cell);
	row_ink(row, INK_PLAIN);
}

/* `first` is the row's first cell, or SIZE_MAX for the titles. */
static void put_row(struct buffer *out, const struct style *style, const struct profile_table *table,
		    const size_t *widths, size_t first)
{
	struct row row = row_begin(out, style);
	bool is_title = first == SIZE_MAX;
	size_t left = COLUMN_GAP;

	for (size_t i = 0; i < table->column_count; i++) {
		const struct profile_column *column = &table->columns[i];
		size_t size = is_title ? strlen(column->title) : cell_size(table, first + i);

		if (!widths[i])
			continue;
		if (size)
			put_cell(&row, column->content == HOLDS_NUMBERS ? left + widths[i] - size : left,
				 is_title ? INK_FAINT : column->ink, column->content == HOLDS_PROSE,
				 is_title ? column->title : table->text.bytes + table->ends.items[first + i] - size,
				 size);
		left += widths[i] + COLUMN_GAP;
	}
	put_char(out, '\n');
}

void profile_table_finish(struct buffer *out, const struct style *style, struct profile_table *table)
{
	cleanup_free size_t *widths = xcalloc(table->column_count, sizeof(*widths));

	for (size_t cell = 0; cell < table->ends.count; cell++) {
		size_t column = cell % table->column_count, size = MIN(cell_size(table, cell), WIDTH_MAX);

		if (size)
			widths[column] = MAX(widths[column], MAX(size, strlen(table->columns[column].title)));
	}
	if (table->ends.count)
		put_row(out, style, table, widths, SIZE_MAX);
	for (size_t first = 0; first < table->ends.count; first += table->column_count)
		put_row(out, style, table, widths, first);
	buffer_free(&table->text);
	vec_free(&table->ends);
}
