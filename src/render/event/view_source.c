/* A path as the source lines that ran. */
#include "analyze/path/listing.h"
#include "base/text.h"
#include "render/event/path_rows.h"
#include "render/json.h"

#define NUMBER_WIDTH 6
/* Marks line up, but one long line does not push them all out of sight. */
#define MARK_COLUMN_MAX 76
#define MARK_ROOM 24

struct source_page {
	struct page page;
	struct listing listing;
	string_vec files; /* that the heading of each level names */
	size_t mark_column;
};

static uint64_t key_of(const struct listing *listing, const struct listed_line *line)
{
	uint64_t key = fold_key(line->level, line->opens_function << 1 | line->after_gap);

	key = fold_key(key, (uintptr_t)line->source.function);
	key = fold_key(key, line->source.file ? (uintptr_t)line->source.file : line->address);
	key = fold_key(key, line->source.line);
	for (size_t i = line->first_mark; i < line->first_mark + line->mark_count; i++)
		key = fold_key(fold_key(key, listing->marks.items[i].kind), listing->marks.items[i].target);
	return key;
}

/* Returns the file that the line's heading names. */
static const char *track_file(struct source_page *view, const struct listed_line *line)
{
	while (view->files.count <= line->level)
		vec_push(&view->files, NULL);
	if (line->opens_function)
		view->files.items[line->level] = line->source.file;
	return view->files.items[line->level];
}

static void put_heading(const struct page *page, const struct fold_row *at, const struct listed_line *line)
{
	const struct symbol *symbol = catalog_symbol(page->catalog, line->address);
	struct row row = page_row(page, at, page_column(page, line->level));

	row_put(&row, INK_NAME, line->source.function ? line->source.function : "?");
	if (line->is_inlined) {
		row_put(&row, INK_FAINT, "  inlined");
	} else if (line->source.file || (symbol && symbol->module)) {
		const char *origin = line->source.file ? line->source.file : symbol->module;

		if (!page_wrap(page, at, &row, PATH_GAP + strlen(origin), page_column(page, line->level) + PATH_GAP))
			row_move(&row, 0, PATH_GAP);
		row_put(&row, INK_SOURCE, origin);
	}
	put_char(row.out, '\n');
}

static void put_line(struct source_page *view, struct row *row, const struct listed_line *line)
{
	const struct inline_frame *source = &line->source;
	bool is_usual_file = text_equal(track_file(view, line), source->file);

	if (!source->file) {
		row_move(row, 0, PATH_GAP);
		place_put_symbol(row->out, catalog_place(view->page.catalog, line->address));
		return;
	}
	row_ink(row, INK_SOURCE);
	if (source->text && is_usual_file) {
		put_format(row->out, "%*u", NUMBER_WIDTH, source->line);
	} else {
		row_move(row, 0, PATH_GAP);
		place_put_line(row->out, &(struct own_line){ .file = source->file, .line = source->line },
			       !source->text);
	}
	row_ink(row, INK_PLAIN);
	if (source->text) {
		row_move(row, 0, PATH_GAP);
		row_put_cut(row, source->text);
	}
}

static void put_mark_text(struct buffer *out, struct catalog *catalog, const struct mark *mark)
{
	const struct symbol *callee = mark->target ? catalog_symbol(catalog, mark->target) : NULL;

	if (mark->kind != MARK_CALL) {
		put_text(out, mark->kind == MARK_TAKEN ? "taken" : "not taken");
		return;
	}
	put_text(out, "calls ");
	if (mark->target)
		place_put_symbol(out, &(struct place){ .address = mark->target, .symbol = callee });
	else
		put_text(out, "through a pointer");
}

static void put_marks(const struct source_page *view, const struct fold_row *at, struct row *row,
		      const struct listed_line *line)
{
	static const enum ink inks[] = {
		[MARK_TAKEN] = INK_NOTE, [MARK_NOT_TAKEN] = INK_GOOD, [MARK_CALL] = INK_FAINT
	};
	size_t columns = view->page.style->columns;
	cleanup_buffer struct buffer text = { 0 };

	for (size_t i = 0; i < line->mark_count; i++) {
		const struct mark *mark = &view->listing.marks.items[line->first_mark + i];
		size_t column = view->mark_column, gap = i ? 1 : PATH_GAP;

		text.size = 0;
		put_mark_text(&text, view->page.catalog, mark);
		put_text(&text, i + 1 < line->mark_count ? "," : "");
		if (columns && column + text.size > columns)
			column = columns - MIN(text.size, columns);
		if (!page_wrap(&view->page, at, row, gap + text.size, column))
			row_move(row, column, gap);
		row_put(row, inks[mark->kind], buffer_text(&text));
	}
}

static void place_marks(struct source_page *view)
{
	const struct page *page = &view->page;
	const struct style plain = { .columns = page->style->columns };
	size_t limit =
		plain.columns ? MIN(MAX(plain.columns, 2 * MARK_ROOM) - MARK_ROOM, MARK_COLUMN_MAX) : MARK_COLUMN_MAX;

	vec_each (at, &page->folded.rows) {
		const struct listed_line *line = &view->listing.lines.items[at->step];
		struct row row = row_begin(page->out, &plain);

		row_move(&row, page_column(page, line->level), 0);
		put_line(view, &row, line);
		if (line->mark_count)
			view->mark_column = MAX(view->mark_column, MIN(row_width(&row) + PATH_GAP, limit));
		row.out->size = row.start;
	}
}

static void put_row(struct source_page *view, const struct fold_row *at)
{
	const struct listed_line *line = &view->listing.lines.items[at->step];
	struct row row;

	if (line->after_gap)
		page_put_gap(&view->page, at, line->level);
	if (line->opens_function)
		put_heading(&view->page, at, line);
	row = page_row(&view->page, at, page_column(&view->page, line->level));
	put_line(view, &row, line);
	put_marks(view, at, &row, line);
	put_char(row.out, '\n');
}

void source_view_put_text(struct buffer *out, struct catalog *catalog, const struct style *style,
			  const executed_vec *instructions)
{
	struct source_page view = { .listing = listing_of(catalog, instructions) };
	cleanup_vec u64_vec keys = { 0 };
	unsigned int levels = 0;

	vec_each (line, &view.listing.lines) {
		vec_push(&keys, key_of(&view.listing, line));
		levels = MAX(levels, line->level);
	}
	view.page = page_open(out, catalog, style, &keys, levels);
	place_marks(&view);
	vec_each (at, &view.page.folded.rows) {
		if (at->turns)
			page_put_loop(&view.page, at);
		else
			put_row(&view, at);
	}
	page_close(&view.page);
	listing_free(&view.listing);
	vec_free(&view.files);
}

static void put_marks_json(struct buffer *out, struct catalog *catalog, const struct mark *marks, size_t count)
{
	json_open(out, "marks", '[');
	for (const struct mark *mark = marks; mark < marks + count; mark++) {
		json_open(out, NULL, '{');
		json_address(out, "addr", location_address(mark->address));
		json_string(out, "kind", mark->kind == MARK_CALL ? "call" : "jcc");
		if (mark->kind != MARK_CALL)
			json_bool(out, "taken", mark->kind == MARK_TAKEN);
		if (mark->target)
			json_place(out, "to", catalog_place(catalog, mark->target));
		put_char(out, '}');
	}
	put_char(out, ']');
}

void source_view_put_json(struct buffer *out, struct catalog *catalog, const executed_vec *instructions)
{
	cleanup(listing_free) struct listing listing = listing_of(catalog, instructions);

	put_char(out, '[');
	vec_each (line, &listing.lines) {
		json_open(out, NULL, '{');
		json_address(out, "addr", location_address(line->address));
		json_string(out, "function", line->source.function);
		json_string(out, "file", line->source.file);
		if (line->source.file)
			json_number(out, "line", line->source.line);
		json_string(out, "source", line->source.text);
		json_number(out, "level", line->level);
		json_flag(out, "gap", line->after_gap);
		if (line->mark_count)
			put_marks_json(out, catalog, &listing.marks.items[line->first_mark], line->mark_count);
		put_char(out, '}');
	}
	put_char(out, ']');
}
