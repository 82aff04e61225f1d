/* A function's lines or instructions, with how often each ran. */
#include "analyze/path/listing.h"
#include "arch/arch.h"
#include "base/escape.h"
#include "base/text.h"
#include "render/place_row.h"
#include "render/profile/profile.h"

struct annotated {
	const struct instruction *instruction;
	struct inline_frame source;
	size_t group; /* the function itself is 0; those inlined from its file follow in the order of their code */
	struct profile_level level;
	struct profile_counts counts; /* of all branches from it */
};

typedef vec(struct annotated) annotated_vec;

static size_t group_of(string_vec *names, const char *name)
{
	for (size_t i = 0; i < names->count; i++)
		if (text_equal(names->items[i], name))
			return i + 1;
	vec_push(names, name);
	return names->count;
}

static annotated_vec annotate(const struct profile_page *page, const struct function *function)
{
	cleanup_vec string_vec inlined = { 0 };
	annotated_vec all = { 0 };

	vec_each (instruction, &function->instructions) {
		const struct place *place = catalog_place(page->catalog, instruction->address);
		size_t frame = shown_frame_count(place) - 1, count;
		const struct profile_branch *branches =
			profile_branches_from(page->profile, instruction->address, &count);
		struct annotated one = {
			.instruction = instruction,
			.source = shown_frame(place, frame),
			.level = profile_level_at(page->profile, instruction->address),
		};

		one.group = frame ? group_of(&inlined, one.source.function) : 0;
		for (size_t i = 0; i < count; i++)
			profile_counts_add(&one.counts, &branches[i].counts);
		vec_push(&all, one);
	}
	return all;
}

static void cell_runs(struct profile_table *table, uint64_t runs)
{
	if (runs)
		put_count(&table->text, runs);
	else
		put_char(&table->text, '.');
	cell_end(table);
}

static void cell_line(struct profile_table *table, const struct inline_frame *source)
{
	place_put_line(&table->text, &(struct own_line){ .file = source->file, .line = source->line }, false);
	cell_end(table);
}

static bool same_line(const struct annotated *a, const struct annotated *b)
{
	return a->group == b->group && a->source.line == b->source.line && text_equal(a->source.file, b->source.file);
}

static void add_instruction(struct profile_table *table, const struct profile_page *page,
			    const struct function *function, const struct annotated *one, bool starts_line)
{
	const struct instruction *instruction = one->instruction;
	const struct symbol *symbol = function->parts[0].symbol;

	cell_runs(table, one->level.runs);
	cell_share(table, one->level.exits, instruction->flow == FLOW_JCC ? one->level.runs : 0);
	cells_of_measures(table, &one->counts);
	if (instruction->address == symbol->start)
		put_text(&table->text, "+0x0");
	else
		profile_put_address(&table->text, page->catalog, symbol, instruction->address);
	cell_end(table);
	arch.put_text(&table->text, function_bytes(function, instruction), instruction, page->style->intel_syntax);
	if (instruction->target)
		profile_put_address(&table->text, page->catalog, symbol, instruction->target);
	cell_end(table);
	cell_line(table, starts_line ? &one->source : &(struct inline_frame){ 0 });
}

static void put_instructions(const struct profile_page *page, const struct function *function, const annotated_vec *all)
{
	static const struct profile_column columns[] = {
		{ "runs", HOLDS_NUMBERS, INK_PLAIN },
		{ "taken", HOLDS_NUMBERS, INK_NOTE },
		{ "mispredicted", HOLDS_NUMBERS, INK_PLAIN },
		{ "cycles", HOLDS_NUMBERS, INK_PLAIN },
		{ "at", HOLDS_NAMES, INK_FAINT },
		{ "instruction", HOLDS_NAMES, INK_PLAIN },
		{ "line", HOLDS_NAMES, INK_SOURCE },
	};
	struct profile_table table = { .columns = columns, .column_count = COUNT_OF(columns) };

	vec_each (one, all)
		add_instruction(&table, page, function, one, one == all->items || !same_line(one, one - 1));
	profile_table_finish(page->out, page->style, &table);
}

static int by_line(const void *left, const void *right)
{
	const struct annotated *a = left, *b = right;
	int by_file = strcmp(a->source.file ?: "", b->source.file ?: "");

	return ORDER(a->group, b->group) ?: by_file ?: ORDER(a->source.line, b->source.line) ?: ORDER(a->instruction, b->instruction);
}

/* The instructions from `first` up to `end` are those of one line. */
static void add_line(struct profile_table *table, const struct style *style, const struct annotated *first,
		     const struct annotated *end)
{
	struct profile_counts counts = { 0 };
	const char *separator = "";
	uint64_t runs = 0;

	for (const struct annotated *one = first; one < end; one++) {
		runs = MAX(runs, one->level.runs);
		profile_counts_add(&counts, &one->counts);
	}
	cell_runs(table, runs);
	for (const struct annotated *one = first; one < end; one++) {
		if (one->instruction->flow != FLOW_JCC || !one->level.runs)
			continue;
		put_text(&table->text, separator);
		put_share(&table->text, one->level.exits, one->level.runs);
		separator = " ";
	}
	cell_end(table);
	cell_share(table, counts.mispredicted, counts.judged);
	/* A narrow terminal needs the room for the source. */
	if (first->group && (!style->columns || style->columns >= USUAL_COLUMNS))
		put_safe(&table->text, first->source.function ?: "");
	cell_end(table);
	cell_line(table, &first->source);
	put_safe(&table->text, first->source.file ? first->source.text ?: "" : "(code without a line)");
	cell_end(table);
}

static void put_lines(const struct profile_page *page, annotated_vec *all)
{
	static const struct profile_column columns[] = {
		{ "runs", HOLDS_NUMBERS, INK_PLAIN },	      { "taken", HOLDS_NAMES, INK_NOTE },
		{ "mispredicted", HOLDS_NUMBERS, INK_PLAIN }, { "inlined", HOLDS_NAMES, INK_FAINT },
		{ "line", HOLDS_NAMES, INK_SOURCE },	      { "source", HOLDS_PROSE, INK_PLAIN },
	};
	struct profile_table table = { .columns = columns, .column_count = COUNT_OF(columns) };

	vec_sort(all, by_line);
	for (size_t first = 0, end = 1; end <= all->count; end++) {
		if (end < all->count && same_line(&all->items[first], &all->items[end]))
			continue;
		add_line(&table, page->style, &all->items[first], &all->items[end]);
		first = end;
	}
	profile_table_finish(page->out, page->style, &table);
}

static bool has_lines(const annotated_vec *all)
{
	vec_each (one, all)
		if (one->source.file)
			return true;
	return false;
}

struct error *profile_put_annotated(const struct profile_page *page, const struct symbol *symbol)
{
	cleanup(function_free) struct function function;
	cleanup_vec annotated_vec all = { 0 };
	struct error *error = function_decode(page->catalog, symbol, &function);

	if (error)
		return error_fix(error_wrap(error, "cannot annotate %s", symbol->name),
				 "for a perf.data, give --binary or --vmlinux");
	all = annotate(page, &function);
	if (page->style->view == VIEW_SOURCE && !has_lines(&all))
		return error_fix(error_new("the source lines of %s are unknown", symbol->name),
				 "use --view asm, or record with debug symbols");
	put_char(page->out, '\n');
	put_ink(page->out, page->style, INK_NAME);
	symbol_put_name(page->out, symbol);
	put_ink(page->out, page->style, INK_PLAIN);
	put_char(page->out, '\n');
	if (page->style->view == VIEW_SOURCE)
		put_lines(page, &all);
	else
		put_instructions(page, &function, &all);
	return NULL;
}
