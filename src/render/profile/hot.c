/* The tables of hot functions and hot branches. */
#include "base/escape.h"
#include "base/text.h"
#include "render/place.h"
#include "render/profile/profile.h"

bool profile_wants(const struct profile_page *page, const struct symbol *symbol)
{
	const string_vec *patterns = &page->options->functions;
	cleanup_free char *parent = NULL;
	const char *cold;

	if (!patterns->count || !symbol)
		return !patterns->count;
	cold = strstr(symbol->name, ".cold");
	parent = cold ? xstrndup(symbol->name, cold - symbol->name) : NULL;
	return glob_match_any(patterns, symbol->name) || (parent && glob_match_any(patterns, parent));
}

void profile_put_address(struct buffer *out, struct catalog *catalog, const struct symbol *here, uint64_t address)
{
	const struct symbol *symbol = catalog_symbol(catalog, address);

	if (symbol)
		symbol_put_offset(out, symbol, address, here);
	else
		place_put_symbol(out, &(struct place){ .address = address });
}

void cells_of_measures(struct profile_table *table, const struct profile_counts *counts)
{
	cell_share(table, counts->mispredicted, counts->judged);
	if (counts->timed)
		put_format(&table->text, "%.1f", (double)counts->cycles / (double)counts->timed);
	cell_end(table);
}

static size_t shown_count(const struct profile_page *page, size_t count)
{
	return page->options->top ? MIN(page->options->top, count) : count;
}

static void put_heading(const struct profile_page *page, const char *title, size_t count)
{
	put_char(page->out, '\n');
	put_ink(page->out, page->style, INK_NAME);
	put_text(page->out, title);
	put_ink(page->out, page->style, INK_PLAIN);
	if (shown_count(page, count) < count) {
		put_format(page->out, " (%zu of ", shown_count(page, count));
		put_count(page->out, count);
		put_text(page->out, "; --top 0 shows all)");
	}
	put_char(page->out, '\n');
}

static void add_function(struct profile_table *table, const struct profile *profile,
			 const struct profile_function *function)
{
	cell_count(table, function->counts.taken);
	cell_share(table, function->counts.taken, profile->total.taken);
	cell_share(table, function->counts.mispredicted, function->counts.judged);
	cell_share(table, function->counts.cycles, profile->total.cycles);
	if (function->symbol)
		symbol_put_name(&table->text, function->symbol);
	else
		put_text(&table->text, "(no symbol)");
	cell_end(table);
}

void profile_put_hot_functions(const struct profile_page *page)
{
	static const struct profile_column columns[] = {
		{ "branches", HOLDS_NUMBERS, INK_PLAIN },     { "share", HOLDS_NUMBERS, INK_PLAIN },
		{ "mispredicted", HOLDS_NUMBERS, INK_PLAIN }, { "of cycles", HOLDS_NUMBERS, INK_PLAIN },
		{ "function", HOLDS_NAMES, INK_NAME },
	};
	struct profile_table table = { .columns = columns, .column_count = COUNT_OF(columns) };
	size_t count = 0;

	vec_each (function, &page->profile->functions) {
		if (!profile_wants(page, function->symbol))
			continue;
		count++;
		if (shown_count(page, count) == count)
			add_function(&table, page->profile, function);
	}
	put_heading(page, "Hot functions", count);
	profile_table_finish(page->out, page->style, &table);
}

static void add_branch(struct profile_table *table, const struct profile_page *page,
		       const struct profile_branch *branch)
{
	const struct place *from = catalog_place(page->catalog, branch->from);
	struct profile_level level = profile_level_at(page->profile, branch->from);
	struct own_line line = place_own_line(from);

	cell_count(table, branch->counts.taken);
	cell_share(table, branch->counts.taken, page->profile->total.taken);
	/* Without an exit, all that were taken began a stack, and nothing is known of the share. */
	cell_share(table, level.exits, branch->kind == BRANCH_JCC && level.exits ? level.runs : 0);
	cells_of_measures(table, &branch->counts);
	put_text(&table->text, branch_kind_name(branch->kind) ?: "");
	cell_end(table);
	profile_put_address(&table->text, page->catalog, NULL, branch->from);
	cell_end(table);
	place_put_line(&table->text, &line, false);
	cell_end(table);
	profile_put_address(&table->text, page->catalog, from->symbol, branch->to);
	cell_end(table);
}

static int by_heat(const void *left, const void *right)
{
	const struct profile_branch *a = left, *b = right;

	return ORDER(b->counts.taken, a->counts.taken) ?: ORDER(a->from, b->from) ?: ORDER(a->to, b->to);
}

void profile_put_hot_branches(const struct profile_page *page)
{
	static const struct profile_column columns[] = {
		{ "count", HOLDS_NUMBERS, INK_PLAIN },	{ "share", HOLDS_NUMBERS, INK_PLAIN },
		{ "taken", HOLDS_NUMBERS, INK_NOTE },	{ "mispredicted", HOLDS_NUMBERS, INK_PLAIN },
		{ "cycles", HOLDS_NUMBERS, INK_PLAIN }, { "kind", HOLDS_NAMES, INK_FAINT },
		{ "from", HOLDS_NAMES, INK_PLAIN },	{ "line", HOLDS_NAMES, INK_SOURCE },
		{ "to", HOLDS_NAMES, INK_PLAIN },
	};
	struct profile_table table = { .columns = columns, .column_count = COUNT_OF(columns) };
	cleanup_vec vec(struct profile_branch) wanted = { 0 };

	vec_each (branch, &page->profile->branches)
		if (profile_wants(page, catalog_symbol(page->catalog, branch->from)))
			vec_push(&wanted, *branch);
	vec_sort(&wanted, by_heat);
	for (size_t i = 0; i < shown_count(page, wanted.count); i++)
		add_branch(&table, page, &wanted.items[i]);
	put_heading(page, "Hot branches", wanted.count);
	profile_table_finish(page->out, page->style, &table);
}
