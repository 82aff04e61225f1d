#include "render/event/path_rows.h"

#include "base/escape.h"
#include "render/json.h"
#include "render/number.h"

#define MARGIN 4
#define BAR "| "
#define INDENT 2
/* Indentation takes at most this part of a line. */
#define INDENT_SHARE 4

static size_t indent_limit(const struct style *style)
{
	return (style->columns ? style->columns : 2 * USUAL_COLUMNS) / INDENT_SHARE;
}

struct page page_open(struct buffer *out, struct catalog *catalog, const struct style *style, const u64_vec *keys,
		      unsigned int levels)
{
	return (struct page){ out, catalog, style, fold_steps(keys),
			      (size_t)levels * INDENT > indent_limit(style) ? 1 : INDENT };
}

void page_close(struct page *page)
{
	folded_free(&page->folded);
}

size_t page_column(const struct page *page, unsigned int level)
{
	return MARGIN + page->folded.levels * strlen(BAR) + MIN(level * page->indent, indent_limit(page->style));
}

struct row page_row(const struct page *page, const struct fold_row *at, size_t column)
{
	struct row row = row_begin(page->out, page->style);

	row_move(&row, MARGIN, 0);
	for (unsigned int i = 0; at && i < at->level; i++)
		row_put(&row, INK_NOTE, BAR);
	row_move(&row, column, 0);
	return row;
}

bool page_wrap(const struct page *page, const struct fold_row *at, struct row *row, size_t width, size_t column)
{
	if (!page->style->columns || row_has_room(row, width) || row_width(row) <= column)
		return false;
	put_char(page->out, '\n');
	*row = page_row(page, at, column);
	return true;
}

void page_put_loop(const struct page *page, const struct fold_row *at)
{
	struct row row = page_row(page, at, 0);

	row_ink(&row, INK_NOTE);
	put_text(row.out, "+ repeated ");
	put_count(row.out, at->turns);
	put_text(row.out, " times");
	row_ink(&row, INK_PLAIN);
	put_char(row.out, '\n');
}

void page_put_gap(const struct page *page, const struct fold_row *at, unsigned int level)
{
	struct row row = page_row(page, at, page_column(page, level));

	row_put(&row, INK_NOTE, page->style->view == VIEW_BRANCHES ? "...   branches missing" : "...   code missing");
	put_char(row.out, '\n');
}

void path_put_header(struct buffer *out, const struct style *style, const struct path *path)
{
	size_t start = out->size;

	put_format(out, "  path  %s, ",
		   path->source == SOURCE_BREAKPOINTS ? "breakpoints"
		   : path->source == SOURCE_SOFT      ? "software"
						      : "LBR");
	put_ink(out, style, path->complete ? INK_GOOD : INK_NOTE);
	if (path->complete)
		put_text(out, "complete");
	else
		put_safe(out, path->flaw ? path->flaw : "incomplete");
	put_ink(out, style, INK_PLAIN);
	put_char(out, '\n');
	wrap_to_terminal(out, style, start, DETAIL_COLUMN);
}

void view_put_text(struct buffer *out, struct catalog *catalog, const struct style *style, const struct path *path,
		   const executed_vec *instructions)
{
	/* Without the code, the branches are all there is to show. */
	if (style->view == VIEW_BRANCHES || !instructions->count) {
		path_put_text(out, catalog, style, path);
		if (style->view != VIEW_BRANCHES && path->branches.count)
			put_text(out, "    (shown as branches: the code could not be read)\n");
		return;
	}
	path_put_header(out, style, path);
	(style->view == VIEW_SOURCE ? source_view_put_text : asm_view_put_text)(out, catalog, style, instructions);
	if (path->ends_in_gap || vec_last(instructions)->taken != vec_last(&path->branches))
		page_put_gap(&(struct page){ .out = out, .style = style }, NULL, 0);
}

void view_put_json(struct buffer *out, struct catalog *catalog, const struct style *style, const struct path *path,
		   const executed_vec *instructions)
{
	path_put_json(out, catalog, path);
	if (style->view == VIEW_BRANCHES)
		return;
	/* Reopens the object. */
	out->size--;
	if (style->view == VIEW_SOURCE) {
		json_key(out, "lines");
		source_view_put_json(out, catalog, instructions);
	} else {
		json_key(out, "instructions");
		asm_view_put_json(out, catalog, style, instructions);
	}
	put_char(out, '}');
}
