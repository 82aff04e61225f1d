/* What the parts of the profile report share: its page, and tables whose columns are as wide as their cells. */
#pragma once

#include "analyze/profile/profile.h"
#include "event/function.h"
#include "render/number.h"
#include "render/report.h"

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

/* Each of these ends a cell. Cells fill the table row by row. */
void cell_end(struct profile_table *table);
void cell_count(struct profile_table *table, uint64_t count);
void cell_share(struct profile_table *table, uint64_t part, uint64_t whole);
/* Prints and frees the table. */
void profile_table_finish(struct buffer *out, const struct style *style, struct profile_table *table);

/* What the parts of that report share. */
struct profile_page {
	struct buffer *out;
	struct catalog *catalog;
	const struct style *style;
	const struct profile *profile;
	const struct report_options *options;
};

/* In the style's view. It fails where the code or its lines are unknown. */
must_check struct error *profile_put_annotated(const struct profile_page *page, const struct symbol *symbol);

/* "symbol+0x1f", or only "+0x1f" inside `here`, which may be NULL. */
void profile_put_address(struct buffer *out, struct catalog *catalog, const struct symbol *here, uint64_t address);
/* Two cells: the share that was mispredicted, and the mean cycles. */
void cells_of_measures(struct profile_table *table, const struct profile_counts *counts);
