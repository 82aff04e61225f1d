/* What the views of a path share: its header, gaps, and the margin that marks loops. Others use path.h. */
#pragma once

#include "analyze/path/fold.h"
#include "render/event/path.h"
#include "render/place_row.h"

#define PATH_GAP 2

/* Where the rows of one path go. */
struct page {
	struct buffer *out;
	struct catalog *catalog;
	const struct style *style;
	struct folded folded;
	size_t indent; /* for each level of calls */
};

/* Folds the steps, and narrows the indentation if `levels` of calls would take much of a terminal. */
struct page page_open(struct buffer *out, struct catalog *catalog, const struct style *style, const u64_vec *keys,
		      unsigned int levels);
void page_close(struct page *page);
/* The column at which a level of calls starts. */
size_t page_column(const struct page *page, unsigned int level);
/* Starts a line with a bar for each loop around `at`, and moves to the column. */
struct row page_row(const struct page *page, const struct fold_row *at, size_t column);
/* Goes on in a new line, at `column`, if a terminal has no room for `width` more. */
bool page_wrap(const struct page *page, const struct fold_row *at, struct row *row, size_t width, size_t column);
void page_put_loop(const struct page *page, const struct fold_row *at);
/* `at` is NULL after the last row. */
void page_put_gap(const struct page *page, const struct fold_row *at, unsigned int level);

void path_put_header(struct buffer *out, const struct style *style, const struct path *path);

/* The parts of each view: the rows between the header and a last gap, and the JSON array. */
void source_view_put_text(struct buffer *out, struct catalog *catalog, const struct style *style,
			  const executed_vec *instructions);
void source_view_put_json(struct buffer *out, struct catalog *catalog, const executed_vec *instructions);
void asm_view_put_text(struct buffer *out, struct catalog *catalog, const struct style *style,
		       const executed_vec *instructions);
void asm_view_put_json(struct buffer *out, struct catalog *catalog, const struct style *style,
		       const executed_vec *instructions);
