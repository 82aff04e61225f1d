/* A path as text: a line for each branch, in columns that are measured first. */
#include "base/escape.h"
#include "base/text.h"
#include "render/path.h"
#include "render/place_row.h"

#define MARGIN 4
#define INDENT 2
#define LEVELS_MAX 12
#define KIND_WIDTH 6
#define GAP 2
#define ARROW " -> "

struct layout {
	struct catalog *catalog;
	int top_depth;
	bool with_directory;
	size_t line_column, arrow_column, cost_column, width;
};

/* How wide the parts of the widest rows are. */
struct widths {
	size_t from, line, target, cost;
};

static const struct place *place_or_unknown(struct catalog *catalog, uint64_t address)
{
	static const struct place unknown;

	return address ? catalog_place(catalog, address) : &unknown;
}

static size_t indent_of(const struct layout *layout, const struct branch *branch)
{
	return MARGIN + INDENT * (size_t)MIN(branch->depth - layout->top_depth, LEVELS_MAX);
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
	place_put_symbol(row->out, place_or_unknown(layout->catalog, branch->from));
}

/* Leaves out what the origin has said already, and the line of a function's start, which its name tells. */
static void put_target(struct row *row, const struct layout *layout, const struct branch *branch)
{
	const struct place *from = place_or_unknown(layout->catalog, branch->from);
	const struct place *to = place_or_unknown(layout->catalog, branch->to);
	struct own_line line = place_own_line(to);
	bool is_start = to->symbol && to->address == to->symbol->start;

	if (to->symbol && to->symbol == from->symbol && !is_start) {
		put_char(row->out, '+');
		put_hex(row->out, to->address - to->symbol->start);
	} else {
		place_put_symbol(row->out, to);
	}
	if (!line.file || !line.line || is_start)
		return;
	if (text_equal(line.file, place_own_line(from).file))
		line.file = "";
	put_char(row->out, ' ');
	row_ink(row, INK_SOURCE);
	place_put_line(row->out, &line, false);
	row_ink(row, INK_PLAIN);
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

/* `out` serves as scratch space. */
static void measure(struct buffer *out, struct layout *layout, const struct path *path)
{
	static const struct style plain;
	struct row row = row_begin(out, &plain);
	struct widths widths = { 0 };

	vec_each (branch, &path->branches) {
		struct own_line line = place_own_line(place_or_unknown(layout->catalog, branch->from));

		put_origin(&row, layout, branch);
		keep_widest(&row, &widths.from);
		place_put_line(out, &line, layout->with_directory);
		keep_widest(&row, &widths.line);
		put_target(&row, layout, branch);
		keep_widest(&row, &widths.target);
		put_cost(&row, branch);
		keep_widest(&row, &widths.cost);
	}
	layout->line_column = widths.from + GAP;
	layout->arrow_column = widths.line ? layout->line_column + widths.line : widths.from;
	layout->width = layout->arrow_column + strlen(ARROW) + widths.target;
	layout->cost_column = layout->width + GAP;
	if (widths.cost)
		layout->width = layout->cost_column + widths.cost;
}

static struct layout lay_out(struct buffer *out, struct catalog *catalog, const struct style *style,
			     const struct path *path)
{
	struct layout layout = { .catalog = catalog, .with_directory = true };

	layout.top_depth = path->branches.count ? path->branches.items[0].depth : 0;
	vec_each (branch, &path->branches)
		layout.top_depth = MIN(layout.top_depth, branch->depth);
	measure(out, &layout, path);
	if (style->columns && layout.width > style->columns) {
		layout.with_directory = false;
		measure(out, &layout, path);
	}
	return layout;
}

/* At the end of the line, or below it where a terminal would wrap. */
static void put_source_text(struct row *row, const struct layout *layout, const struct branch *branch, const char *text)
{
	size_t column = layout->width + GAP;

	if (row->style->columns && column + strlen(text) > row->style->columns) {
		put_char(row->out, '\n');
		*row = row_begin(row->out, row->style);
		column = indent_of(layout, branch) + KIND_WIDTH;
	}
	row_move(row, column, GAP);
	row_ink(row, INK_SOURCE);
	put_safe(row->out, text);
	row_ink(row, INK_PLAIN);
}

static void put_branch(struct row row, const struct layout *layout, const struct branch *branch)
{
	const struct place *from = place_or_unknown(layout->catalog, branch->from);
	struct own_line line = place_own_line(from);

	put_origin(&row, layout, branch);
	if (line.file) {
		row_move(&row, layout->line_column, 0);
		row_ink(&row, INK_SOURCE);
		place_put_line(row.out, &line, layout->with_directory);
		row_ink(&row, INK_PLAIN);
	}
	row_move(&row, layout->arrow_column, 0);
	put_text(row.out, ARROW);
	put_target(&row, layout, branch);
	if (branch->cycles || branch->prediction == MISPREDICTED) {
		row_move(&row, layout->cost_column, 0);
		put_cost(&row, branch);
	}
	if (branch->opaque)
		put_text(row.out, " ...");
	row_put_inlined(&row, &line);
	/* The text is the innermost frame's, so it would not be that of the line shown. */
	if (from->source.text && !line.inlined)
		put_source_text(&row, layout, branch, from->source.text);
	put_char(row.out, '\n');
}

static void put_gap(struct row row, size_t indent)
{
	row_move(&row, indent, 0);
	row_ink(&row, INK_NOTE);
	put_text(row.out, "...   branches missing");
	row_ink(&row, INK_PLAIN);
	put_char(row.out, '\n');
}

static void put_header(struct buffer *out, const struct style *style, const struct path *path)
{
	put_text(out, path->source == SOURCE_SOFT ? "  path  software, " : "  path  LBR, ");
	put_ink(out, style, path->complete ? INK_GOOD : INK_NOTE);
	if (path->complete)
		put_text(out, "complete");
	else
		put_safe(out, path->flaw ? path->flaw : "incomplete");
	put_ink(out, style, INK_PLAIN);
	put_char(out, '\n');
}

void path_put_text(struct buffer *out, struct catalog *catalog, const struct style *style, const struct path *path)
{
	struct layout layout = lay_out(out, catalog, style, path);

	put_header(out, style, path);
	vec_each (branch, &path->branches) {
		if (branch->after_gap)
			put_gap(row_begin(out, style), indent_of(&layout, branch));
		put_branch(row_begin(out, style), &layout, branch);
	}
	if (path->ends_in_gap)
		put_gap(row_begin(out, style), MARGIN);
}
