/* A path as the instructions that ran. */
#include "analyze/path/listing.h"
#include "arch/arch.h"
#include "base/text.h"
#include "render/event/path_rows.h"
#include "render/json.h"

/* From the start of a row's level. */
#define OFFSET_COLUMN 4
#define TEXT_COLUMN 13
#define MARK_COLUMN 44

struct asm_page {
	struct page page;
	int top_depth;
	/* What the rows above have named. */
	const struct symbol *symbol;
	int depth;
	struct inline_frame line;
};

/* Where it leads if it branches, whether it did or not; 0 if that is unknown. */
static uint64_t target_of(const struct executed *executed)
{
	return executed->taken && executed->taken->to ? executed->taken->to : executed->instruction.target;
}

static void put_target(struct buffer *out, struct catalog *catalog, const struct symbol *here, uint64_t address)
{
	place_put_target(out, &(struct place){ .address = address, .symbol = catalog_symbol(catalog, address) }, here);
}

static void put_instruction(struct buffer *out, struct catalog *catalog, const struct style *style,
			    const struct executed *executed)
{
	const struct instruction *instruction = &executed->instruction;

	arch.put_text(out, executed->bytes, instruction, style->intel_syntax);
	if (instruction->target)
		put_target(out, catalog, catalog_symbol(catalog, instruction->address), instruction->target);
}

static void put_outcome(const struct page *page, const struct fold_row *at, struct row *row, size_t column,
			const struct executed *executed)
{
	const struct instruction *instruction = &executed->instruction;
	cleanup_buffer struct buffer text = { 0 };
	enum ink ink = INK_FAINT;

	if (instruction->flow == FLOW_JCC) {
		put_text(&text, executed->taken ? "taken" : "not taken");
		ink = executed->taken ? INK_NOTE : INK_GOOD;
	}
	/* An indirect branch, a return, or a branch through a thunk. */
	if (target_of(executed) != instruction->target) {
		put_text(&text, text.size ? " -> " : "-> ");
		put_target(&text, page->catalog, catalog_symbol(page->catalog, instruction->address),
			   target_of(executed));
	}
	if (executed->taken && executed->taken->opaque)
		put_text(&text, text.size ? " ..." : "...");
	if (!text.size)
		return;
	if (!page_wrap(page, at, row, PATH_GAP + text.size, column + TEXT_COLUMN)) {
		bool fits = !page->style->columns || column + MARK_COLUMN + text.size <= page->style->columns;

		row_move(row, fits ? column + MARK_COLUMN : 0, PATH_GAP);
	}
	row_put(row, ink, buffer_text(&text));
}

static void put_heading(struct asm_page *view, const struct fold_row *at, size_t column, const struct symbol *symbol)
{
	struct row row = page_row(&view->page, at, column);

	row_ink(&row, INK_NAME);
	symbol_put_name(row.out, symbol);
	row_ink(&row, INK_PLAIN);
	put_char(row.out, '\n');
}

static void put_source(struct asm_page *view, const struct fold_row *at, size_t column, const struct place *place)
{
	struct inline_frame line = shown_frame(place, shown_frame_count(place) - 1);
	struct row row;

	if (!line.file || (line.line == view->line.line && text_equal(line.file, view->line.file)))
		return;
	view->line = line;
	row = page_row(&view->page, at, column + PATH_GAP);
	row_ink(&row, INK_SOURCE);
	place_put_line(row.out, &(struct own_line){ .file = line.file, .line = line.line }, true);
	if (line.text) {
		row_move(&row, 0, PATH_GAP);
		row_put_cut(&row, line.text);
	}
	row_ink(&row, INK_PLAIN);
	put_char(row.out, '\n');
}

static void put_row(struct asm_page *view, const struct fold_row *at, const struct executed *executed)
{
	const struct page *page = &view->page;
	const struct place *place = catalog_place(page->catalog, executed->instruction.address);
	unsigned int level = (unsigned int)(executed->depth - view->top_depth);
	size_t column = page_column(page, level);
	struct row row;

	if (executed->after_gap)
		page_put_gap(page, at, level);
	if (!view->symbol || place->symbol != view->symbol || executed->depth != view->depth) {
		put_heading(view, at, column, place->symbol);
		view->line.file = NULL;
	}
	view->symbol = place->symbol;
	view->depth = executed->depth;
	put_source(view, at, column, place);
	row = page_row(page, at, column + OFFSET_COLUMN);
	row_ink(&row, INK_FAINT);
	put_char(row.out, '+');
	put_hex(row.out, executed->instruction.address - place->symbol->start);
	row_ink(&row, INK_PLAIN);
	row_move(&row, column + TEXT_COLUMN, 1);
	put_instruction(row.out, page->catalog, page->style, executed);
	put_outcome(page, at, &row, column, executed);
	put_char(row.out, '\n');
}

void asm_view_put_text(struct buffer *out, struct catalog *catalog, const struct style *style,
		       const executed_vec *instructions)
{
	struct asm_page view = { .top_depth = instructions->items[0].depth };
	cleanup_vec u64_vec keys = { 0 };
	int bottom_depth = view.top_depth;

	vec_each (executed, instructions) {
		uint64_t key = fold_key(executed->instruction.address, target_of(executed));

		key = fold_key(key, (uint64_t)executed->depth);
		vec_push(&keys, fold_key(key, !executed->taken << 1 | executed->after_gap));
		view.top_depth = MIN(view.top_depth, executed->depth);
		bottom_depth = MAX(bottom_depth, executed->depth);
	}
	view.page = page_open(out, catalog, style, &keys, (unsigned int)(bottom_depth - view.top_depth));
	vec_each (at, &view.page.folded.rows) {
		if (at->turns) {
			page_put_loop(&view.page, at);
			view.line.file = NULL;
		} else {
			put_row(&view, at, &instructions->items[at->step]);
		}
	}
	page_close(&view.page);
}

void asm_view_put_json(struct buffer *out, struct catalog *catalog, const struct style *style,
		       const executed_vec *instructions)
{
	cleanup_buffer struct buffer text = { 0 };

	put_char(out, '[');
	vec_each (executed, instructions) {
		json_open(out, NULL, '{');
		json_place(out, "at", catalog_place(catalog, executed->instruction.address));
		text.size = 0;
		put_instruction(&text, catalog, style, executed);
		json_string(out, "text", buffer_text(&text));
		json_key(out, "depth");
		put_signed(out, executed->depth);
		if (executed->instruction.flow == FLOW_JCC)
			json_bool(out, "taken", executed->taken);
		if (target_of(executed))
			json_place(out, "to", catalog_place(catalog, target_of(executed)));
		json_flag(out, "gap", executed->after_gap);
		json_flag(out, "opaque", executed->taken && executed->taken->opaque);
		put_char(out, '}');
	}
	put_char(out, ']');
}
