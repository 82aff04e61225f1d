/* A path as text: a line for each branch, in columns that are measured first. */
#include "analyze/path/listing.h"
#include "base/text.h"
#include "render/event/path_rows.h"

#define KIND_WIDTH 6
#define ARROW " -> "

struct layout {
	struct page page;
	int top_depth;
	bool with_directory;
	size_t line_column, arrow_column, cost_column, width; /* all 0 if rows are too wide to line up */
};

/* How wide the parts of the widest rows are. */
struct widths {
	size_t from, line, target, cost;
};

static const struct style plain;

static const struct place *place_or_unknown(struct catalog *catalog, uint64_t address)
{
	static const struct place unknown;

	return address ? catalog_place(catalog, address) : &unknown;
}

static size_t indent_of(const struct layout *layout, const struct branch *branch)
{
	return page_column(&layout->page, (unsigned int)(branch->depth - layout->top_depth));
}

static void put_origin(struct row *row, const struct layout *layout, const struct branch *branch)
{
	static const char *const words[] = {
		[BRANCH_JCC] = "jcc",	 [BRANCH_REL_CALL] = "call", [BRANCH_IND_CALL] = "call*",
		[BRANCH_RETURN] = "ret", [BRANCH_IND_JMP] = "jmp*",  [BRANCH_REL_JMP] = "jmp",
		[BRANCH_FAR] = "far",	 [BRANCH_OTHER] = "other",   [BRANCH_UNKNOWN] = "?",
	};
	size_t indent = indent_of(layout, branch);

	row_move(row, indent, 0);
	row_ink(row, branch->kind == BRANCH_JCC ? INK_NAME : INK_FAINT);
	put_text(row->out, words[branch->kind]);
	row_ink(row, INK_PLAIN);
	row_move(row, indent + KIND_WIDTH, 1);
	place_put_symbol(row->out, place_or_unknown(layout->page.catalog, branch->from));
}

/* Leaves out what the origin has said already, and the line of a function's start, which its name tells. */
static void put_target(struct row *row, const struct layout *layout, const struct branch *branch)
{
	const struct place *from = place_or_unknown(layout->page.catalog, branch->from);
	const struct place *to = place_or_unknown(layout->page.catalog, branch->to);
	struct own_line line = place_own_line(to);
	bool is_start = to->symbol && to->address == to->symbol->start;

	place_put_target(row->out, to, from->symbol);
	if (branch->opaque)
		put_text(row->out, " ...");
	if (!line.file || !line.line || is_start)
		return;
	if (text_equal(line.file, place_own_line(from).file))
		line.file = "";
	put_char(row->out, ' ');
	row_put_line(row, &line, false);
}

static void put_cost(struct row *row, const struct branch *branch)
{
	if (branch->cycles) {
		put_unsigned(row->out, branch->cycles);
		put_text(row->out, " cyc");
	}
	if (branch->prediction == MISPREDICTED) {
		row_ink(row, INK_BAD);
		put_text(row->out, branch->cycles ? " miss" : "miss");
		row_ink(row, INK_PLAIN);
	}
}

/* Takes back what was written to a row without colour, and keeps its width if that is the greatest so far. */
static void keep_widest(struct row *row, size_t *widest)
{
	*widest = MAX(*widest, row_width(row));
	row->out->size = row->start;
}

/* The output serves as scratch space. */
static void measure(struct layout *layout, const struct path *path)
{
	struct row row = row_begin(layout->page.out, &plain);
	struct widths widths = { 0 };

	vec_each (at, &layout->page.folded.rows) {
		const struct branch *branch = &path->branches.items[at->step];
		struct own_line line = place_own_line(place_or_unknown(layout->page.catalog, branch->from));

		put_origin(&row, layout, branch);
		keep_widest(&row, &widths.from);
		place_put_line(row.out, &line, layout->with_directory);
		keep_widest(&row, &widths.line);
		put_target(&row, layout, branch);
		keep_widest(&row, &widths.target);
		put_cost(&row, branch);
		keep_widest(&row, &widths.cost);
	}
	layout->line_column = widths.from + PATH_GAP;
	layout->arrow_column = widths.line ? layout->line_column + widths.line : widths.from;
	layout->width = layout->arrow_column + strlen(ARROW) + widths.target;
	layout->cost_column = layout->width + PATH_GAP;
	if (widths.cost)
		layout->width = layout->cost_column + widths.cost;
}

/* Gives up the directories, and then the columns, until the rows fit a terminal. */
static void lay_out(struct layout *layout, const struct path *path)
{
	unsigned int columns = layout->page.style->columns;

	layout->with_directory = true;
	measure(layout, path);
	if (!columns || layout->width <= columns)
		return;
	layout->with_directory = false;
	measure(layout, path);
	if (layout->width > columns)
		layout->line_column = layout->arrow_column = layout->cost_column = layout->width = 0;
}

/* The line of a return, or a brace, tells nothing. */
static const char *telling_text(const struct place *from, const struct branch *branch)
{
	const char *text = shown_frame(from, 0).text;

	return text && branch->kind != BRANCH_RETURN && text[strspn(text, "{}")] ? text : NULL;
}

/* At the end of the line. Where a terminal has no room there, only a condition is worth a line of its own. */
static void put_source_text(struct row *row, const struct layout *layout, const struct fold_row *at,
			    const struct branch *branch, const char *text)
{
	size_t padding = MAX(layout->width, row_width(row)) - row_width(row) + PATH_GAP;

	if (branch->kind != BRANCH_JCC && row->style->columns &&
	    !row_has_room(row, padding + MIN(strlen(text), CUT_LENGTH_MIN)))
		return;
	if (branch->kind != BRANCH_JCC ||
	    !page_wrap(&layout->page, at, row, padding + strlen(text), indent_of(layout, branch) + KIND_WIDTH))
		row_move(row, 0, padding);
	row_ink(row, INK_SOURCE);
	row_put_cut(row, text);
	row_ink(row, INK_PLAIN);
}

static void put_destination(struct row *row, const struct layout *layout, const struct branch *branch)
{
	row_move(row, layout->arrow_column, 0);
	put_text(row->out, ARROW);
	put_target(row, layout, branch);
	if (branch->cycles || branch->prediction == MISPREDICTED) {
		row_move(row, layout->cost_column, PATH_GAP);
		put_cost(row, branch);
	}
}

static size_t destination_width(const struct layout *layout, const struct branch *branch)
{
	struct row row = row_begin(layout->page.out, &plain);
	size_t width = 0;

	put_destination(&row, layout, branch);
	keep_widest(&row, &width);
	return width;
}

static void put_branch(const struct layout *layout, const struct fold_row *at, const struct branch *branch)
{
	const struct place *from = place_or_unknown(layout->page.catalog, branch->from);
	size_t indent = indent_of(layout, branch) + KIND_WIDTH;
	const char *text = telling_text(from, branch);
	struct own_line line = place_own_line(from);
	struct row row = page_row(&layout->page, at, 0);

	put_origin(&row, layout, branch);
	if (line.file) {
		row_move(&row, layout->line_column, PATH_GAP);
		row_put_line(&row, &line, layout->with_directory);
	}
	if (!layout->width)
		page_wrap(&layout->page, at, &row, destination_width(layout, branch), indent - 1);
	put_destination(&row, layout, branch);
	if (text)
		put_source_text(&row, layout, at, branch, text);
	if (line.inlined && !(text && strstr(text, line.inlined)))
		row_put_inlined(&row, &line);
	put_char(row.out, '\n');
}

/* Cycles differ from turn to turn, so a loop shows those of its first. */
static uint64_t key_of(const struct branch *branch)
{
	uint64_t key = fold_key(fold_key(branch->from, branch->to), (uint64_t)branch->depth);

	return fold_key(key, (branch->prediction == MISPREDICTED) << 2 | branch->opaque << 1 | branch->after_gap);
}

void path_put_text(struct buffer *out, struct catalog *catalog, const struct style *style, const struct path *path)
{
	struct layout layout = { .top_depth = path->branches.count ? path->branches.items[0].depth : 0 };
	cleanup_vec u64_vec keys = { 0 };
	int bottom_depth = layout.top_depth;

	vec_each (branch, &path->branches) {
		vec_push(&keys, key_of(branch));
		layout.top_depth = MIN(layout.top_depth, branch->depth);
		bottom_depth = MAX(bottom_depth, branch->depth);
	}
	layout.page = page_open(out, catalog, style, &keys, (unsigned int)(bottom_depth - layout.top_depth));
	lay_out(&layout, path);
	path_put_header(out, style, path);
	vec_each (at, &layout.page.folded.rows) {
		const struct branch *branch = &path->branches.items[at->step];

		if (at->turns) {
			page_put_loop(&layout.page, at);
			continue;
		}
		if (branch->after_gap)
			page_put_gap(&layout.page, at, (unsigned int)(branch->depth - layout.top_depth));
		put_branch(&layout, at, branch);
	}
	if (path->ends_in_gap)
		page_put_gap(&layout.page, NULL, 0);
	page_close(&layout.page);
}
