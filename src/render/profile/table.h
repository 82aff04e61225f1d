/* A table whose columns are as wide as their cells. A column without any is left out. */
#pragma once

#include "base/vec.h"
#include "render/number.h"
#include "render/style.h"

enum column_content {
	HOLDS_NUMBERS,
	HOLDS_NAMES,
	HOLDS_PROSE, /* which a narrow terminal may cut short */
};

struct profile_column {
	const char *title;
	enum column_content content;
	enum ink ink;
};

struct profile_table {
	const struct profile_column *columns;
	size_t column_count;
	struct buffer text; /* append a cell's text, made safe to print, and then end the cell */
	u64_vec ends;
};

void cell_end(struct profile_table *table);
void cell_count(struct profile_table *table, uint64_t count);
void cell_share(struct profile_table *table, uint64_t part, uint64_t whole);
/* Prints and frees the table. */
void profile_table_finish(struct buffer *out, const struct style *style, struct profile_table *table);
