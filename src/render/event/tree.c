#include "render/event/tree.h"

#include "analyze/path/fold.h"
#include "base/text.h"
#include "render/event/field.h"
#include "render/event/printer.h"
#include "render/json.h"
#include "render/number.h"
#include "type/errno.h"

#define TIME_COLUMNS 7
#define LEVEL_COLUMNS 2

struct tree_page {
	struct buffer *out;
	struct catalog *catalog;
	const struct style *style;
	const tree_vec *tree;
	uint64_t *keys;	      /* equal for calls that went alike */
	struct buffer margin; /* spaces for each level, and a bar for each loop */
};

/* The calls directly inside one. */
struct siblings {
	u64_vec positions;
	struct folded folded;
};

static void find_keys(struct tree_page *page)
{
	for (size_t at = page->tree->count; at--;) {
		const struct tree_call *call = &page->tree->items[at];
		uint64_t key =
			fold_key(call->probe ? call->probe->id : 0, call->via ? call->via->start : call->via_pointer);

		key = fold_key(fold_key(key, call->missing),
			       call->error << 2 | call->on_error_chain << 1 | call->is_cut);
		tree_each_child (child, page->tree, at)
			key = fold_key(key, page->keys[child]);
		page->keys[at] = key;
	}
}

/* Returns where the line starts. `duration` may be NULL. */
static size_t begin_line(struct tree_page *page, const uint64_t *duration, bool on_error_chain)
{
	cleanup_buffer struct buffer time = { 0 };
	struct buffer *out = page->out;
	size_t start = out->size;

	if (duration)
		put_duration(&time, *duration);
	put_ink(out, page->style, INK_FAINT);
	put_format(out, "    %*s ", TIME_COLUMNS, buffer_text(&time));
	put_inked(out, page->style, on_error_chain ? INK_BAD : INK_PLAIN, on_error_chain ? "! " : "  ");
	put_bytes(out, page->margin.bytes, page->margin.size);
	return start;
}

static void end_line(struct tree_page *page, size_t start)
{
	size_t indent = DETAIL_COLUMN + TIME_COLUMNS + LEVEL_COLUMNS + page->margin.size;

	put_char(page->out, '\n');
	wrap_to_terminal(page->out, page->style, start, MIN(indent, page->style->columns / 2));
}

static void put_arguments(struct tree_page *page, const struct tree_call *call)
{
	const struct probe *probe = call->probe;

	put_char(page->out, '(');
	for (const struct field *field = probe->fields; field < probe->fields + probe->field_count; field++) {
		if (field->role != FIELD_ARGUMENT)
			continue;
		put_text(page->out, field > probe->fields ? ", " : "");
		put_safe(page->out, field->name);
		put_char(page->out, '=');
		field_put_text(page->out, page->catalog, field, call->payload);
	}
	put_char(page->out, ')');
}

static void put_marks(struct tree_page *page, const struct tree_call *call)
{
	put_ink(page->out, page->style, INK_FAINT);
	if (call->via) {
		put_text(page->out, "  via ");
		put_safe(page->out, call->via->name);
	}
	put_text(page->out, call->via_pointer ? "  via a pointer" : "");
	put_text(page->out, call->is_cut ? "  [cut]" : "");
	put_text(page->out, call->calls_pointers ? "  [pointers]" : "");
	put_ink(page->out, page->style, INK_PLAIN);
}

static void put_missing(struct tree_page *page, uint32_t count)
{
	size_t start = begin_line(page, NULL, false);

	put_ink(page->out, page->style, INK_NOTE);
	put_text(page->out, "... ");
	put_count(page->out, count);
	put_format(page->out, " call%s missing", plural(count));
	put_ink(page->out, page->style, INK_PLAIN);
	end_line(page, start);
}

static void put_children(struct tree_page *page, size_t parent);

static void put_call(struct tree_page *page, size_t position)
{
	const struct tree_call *call = &page->tree->items[position];
	const struct field *result = probe_result(call->probe);
	size_t start = begin_line(page, &call->duration_ns, call->on_error_chain);

	probe_put_text(page->out, page->style, call->probe);
	put_arguments(page, call);
	if (result) {
		put_text(page->out, " = ");
		put_ink(page->out, page->style, call->error ? INK_BAD : INK_GOOD);
		field_put_result(page->out, page->catalog, result, call->payload, call->error);
		put_ink(page->out, page->style, INK_PLAIN);
	}
	put_marks(page, call);
	end_line(page, start);
	put_repeated(&page->margin, ' ', LEVEL_COLUMNS);
	put_children(page, position);
	page->margin.size -= LEVEL_COLUMNS;
}

/* How many calls the row at `*row` stands for. Moves past it, and past its body if it heads a loop. */
static size_t span_of(const struct folded *folded, size_t *row)
{
	const struct fold_row *head = &folded->rows.items[(*row)++];
	size_t turn = 0;

	while (head->turns && *row < folded->rows.count && folded->rows.items[*row].level > head->level)
		turn += span_of(folded, row);
	return head->turns ? head->turns * turn : 1;
}

static void put_loop(struct tree_page *page, const struct siblings *siblings, size_t row)
{
	const struct fold_row *head = &siblings->folded.rows.items[row];
	size_t end = head->step + span_of(&siblings->folded, &row), start;
	uint64_t total = 0;

	for (size_t step = head->step; step < end; step++)
		total += page->tree->items[siblings->positions.items[step]].duration_ns;
	start = begin_line(page, &total, false);
	put_ink(page->out, page->style, INK_NOTE);
	put_text(page->out, "+ repeated ");
	put_count(page->out, head->turns);
	put_text(page->out, " times; the first:");
	put_ink(page->out, page->style, INK_PLAIN);
	end_line(page, start);
}

static void put_children(struct tree_page *page, size_t parent)
{
	struct siblings siblings = { 0 };
	cleanup_vec u64_vec keys = { 0 };
	size_t margin = page->margin.size;

	tree_each_child (child, page->tree, parent) {
		vec_push(&siblings.positions, child);
		vec_push(&keys, page->keys[child]);
	}
	if (!keys.count)
		return;
	siblings.folded = fold_steps(&keys);
	vec_each (row, &siblings.folded.rows) {
		size_t position = siblings.positions.items[row->step];

		for (unsigned int level = 0; level < row->level; level++)
			put_text(&page->margin, "| ");
		if (row->turns)
			put_loop(page, &siblings, row - siblings.folded.rows.items);
		else if (page->tree->items[position].probe)
			put_call(page, position);
		else
			put_missing(page, page->tree->items[position].missing);
		page->margin.size = margin;
	}
	folded_free(&siblings.folded);
	vec_free(&siblings.positions);
}

void tree_put_text(struct buffer *out, struct catalog *catalog, const struct style *style, const tree_vec *tree)
{
	struct tree_page page = { out, catalog, style, tree, .keys = xcalloc(tree->count, sizeof(*page.keys)) };
	uint64_t count = 0;

	vec_each (call, tree)
		count += call->probe && call != tree->items;
	put_text(out, "  tree  ");
	put_count(out, count);
	put_format(out, " call%s", plural(count));
	put_marks(&page, tree->items);
	put_char(out, '\n');
	find_keys(&page);
	put_children(&page, 0);
	free(page.keys);
	buffer_free(&page.margin);
}

static void put_values_json(struct buffer *out, struct catalog *catalog, const struct tree_call *call)
{
	const struct probe *probe = call->probe;
	const struct field *result = probe_result(probe);

	json_open(out, "args", '{');
	for (const struct field *field = probe->fields; field < probe->fields + probe->field_count; field++) {
		if (field->role != FIELD_ARGUMENT)
			continue;
		json_foreign_key(out, field->name);
		field_put_json(out, catalog, field, call->payload);
	}
	put_char(out, '}');
	if (!result)
		return;
	json_key(out, "retval");
	field_put_json(out, catalog, result, call->payload);
	json_string(out, "errno", errno_name(call->error));
}

static void put_call_json(struct buffer *out, struct catalog *catalog, const tree_vec *tree, size_t position)
{
	const struct tree_call *call = &tree->items[position];
	uint64_t missing = 0;

	json_open(out, position ? NULL : "tree", '{');
	json_string(out, "function", call->probe->name);
	json_string(out, "module", call->probe->module);
	if (call->probe->has_namesake)
		json_address(out, "address", call->probe->address);
	put_values_json(out, catalog, call);
	json_number(out, "time_ns", call->end_ns);
	json_number(out, "duration_ns", call->duration_ns);
	json_string(out, "via", call->via ? call->via->name : NULL);
	json_flag(out, "via_pointer", call->via_pointer);
	json_flag(out, "error_chain", call->on_error_chain);
	json_flag(out, "cut", call->is_cut);
	json_flag(out, "pointers", call->calls_pointers);
	json_open(out, "calls", '[');
	tree_each_child (child, tree, position) {
		missing += tree->items[child].missing;
		if (tree->items[child].probe)
			put_call_json(out, catalog, tree, child);
	}
	put_char(out, ']');
	json_nonzero(out, "missing", missing);
	put_char(out, '}');
}

void tree_put_json(struct buffer *out, struct catalog *catalog, const tree_vec *tree)
{
	put_call_json(out, catalog, tree, 0);
}
