/* Gathers a profile, says what it rests on, and picks what to show of it. */
#include "render/profile/profile.h"

#include "analyze/profile/turns.h"
#include "base/text.h"
#include "render/place.h"

/* Whether the options ask for it, or for the function that it is a cold part of. `symbol` may be NULL. */
static bool profile_wants(const struct profile_page *page, const struct symbol *symbol)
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
	put_inked(page->out, page->style, INK_NAME, title);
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

static void put_hot_functions(const struct profile_page *page)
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

static void put_hot_branches(const struct profile_page *page)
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

struct profiler {
	struct printer *printer;
	const struct report_options *options;
	struct profile profile;
	uint64_t incomplete; /* calls */
};

static struct error *add_sample(void *context, const struct sample_record *sample)
{
	struct profiler *profiler = context;

	profile_add_sample(&profiler->profile, sample);
	return NULL;
}

static struct error *add_event(void *context, const struct event *event, const struct findings *findings)
{
	struct profiler *profiler = context;

	if (findings->has_path && !profile_add_turns(&profiler->profile, profiler->printer->catalog, event))
		profile_add_path(&profiler->profile, &findings->path);
	profiler->incomplete += event->call->phase == PHASE_EXIT && !(findings->has_path && findings->path.complete);
	return NULL;
}

static void put_counted(struct buffer *out, const char *before, uint64_t count, const char *after)
{
	put_text(out, before);
	put_count(out, count);
	put_text(out, after);
}

static void put_coverage(struct buffer *out, const struct summary *summary)
{
	put_counted(out, "Throttled ", summary->throttled, summary->throttled == 1 ? " time; " : " times; ");
	if (!summary->branches_taken) {
		put_text(out, "the share of branches captured is unknown\n");
		return;
	}
	put_text(out, "captured ");
	put_share(out, summary->branches_captured, summary->branches_taken);
	put_counted(out, " of the ", summary->branches_taken, " branches that the CPU counted\n");
}

static void put_header(struct buffer *out, const struct profiler *profiler, const struct summary *summary)
{
	const struct profile *profile = &profiler->profile;
	bool is_sampled = catalog_session(profiler->printer->catalog)->is_sampled;
	size_t start = out->size;

	put_counted(out, "", summary->events, is_sampled ? " sample" : " event");
	put_text(out, plural(summary->events));
	put_counted(out, ", ", summary->lost, " lost");
	if (summary->dropped)
		put_counted(out, ", ", summary->dropped, " older ones dropped by --max-size");
	if (summary->missed)
		put_counted(out, ", ", summary->missed, " missed");
	if (profiler->incomplete)
		put_counted(out, ", ", profiler->incomplete, " without a complete path");
	put_counted(out, "; ", profile->total.taken, profile->total.taken == 1 ? " branch" : " branches");
	put_counted(out, ", ", profile->branches.count, " distinct");
	if (profile->total.judged) {
		put_text(out, ", ");
		put_share(out, profile->total.mispredicted, profile->total.judged);
		put_text(out, " mispredicted");
	}
	put_char(out, '\n');
	if (is_sampled)
		put_coverage(out, summary);
	if (profile->estimates.count)
		put_text(out, "The counts are estimates: breakpoints watched the jumps in turns, and each count is "
			      "scaled to all calls\n");
	if (profile->unwatched_jumps)
		put_counted(out, "Jumps that never had their turn, and count as not taken: ", profile->unwatched_jumps,
			    "\n");
	if (profile->is_filtered)
		put_text(out, "Only some kinds of branches were recorded, so runs and taken shares are unknown\n");
	if (profile->broken_runs)
		put_counted(out, "Neighbouring branches that straight code does not join, left out of taken shares: ",
			    profile->broken_runs, "\n");
	wrap_to_terminal(out, &profiler->printer->style, start, 2);
}

static bool has_wanted_function(const struct profile_page *page)
{
	vec_each (function, &page->profile->functions)
		if (profile_wants(page, function->symbol))
			return true;
	return false;
}

static struct error *no_such_function(const struct profile_page *page)
{
	struct nearest nearest = { .wanted = page->options->functions.items[0] };

	vec_each (function, &page->profile->functions)
		if (function->symbol)
			nearest_offer(&nearest, function->symbol->name);
	return error_suggest(error_new("no recorded branch starts in a function that matches %s", nearest.wanted),
			     &nearest, "report --top 0 lists the functions");
}

/* A cold part is annotated with its function. */
static bool has_parent(const struct profile_page *page, const struct symbol *part)
{
	if (!strstr(part->name, ".cold"))
		return false;
	vec_each (function, &page->profile->functions)
		if (function->symbol && symbol_is_cold_part_of(part, function->symbol) &&
		    profile_wants(page, function->symbol))
			return true;
	return false;
}

/* Without patterns, the hottest function that can be annotated. */
static struct error *put_annotations(const struct profile_page *page, const struct log *log)
{
	bool has_patterns = page->options->functions.count, any = false;
	struct error *first = NULL;

	vec_each (function, &page->profile->functions) {
		struct error *error;

		if (!function->symbol || !profile_wants(page, function->symbol) || has_parent(page, function->symbol))
			continue;
		error = profile_put_annotated(page, function->symbol);
		any |= !error;
		if (error && first && has_patterns)
			log_error(log, error, "skipped");
		else
			first = error_first(first, error);
		if (any && !has_patterns)
			break;
	}
	if (!any && !first)
		return error_fix(error_new("no branch has a symbol, so there is no function to annotate"),
				 "for a perf.data, give --binary or --vmlinux");
	if (!any)
		return first;
	if (first)
		log_error(log, first, "skipped");
	return NULL;
}

static struct error *put_body(const struct profile_page *page, const struct log *log)
{
	if (page->options->functions.count && !has_wanted_function(page))
		return no_such_function(page);
	if (!page->profile->total.taken)
		return NULL;
	if (page->style->view != VIEW_BRANCHES)
		return put_annotations(page, log);
	put_hot_functions(page);
	put_hot_branches(page);
	return NULL;
}

static struct error *finish(void *context, const struct summary *summary)
{
	struct profiler *profiler = context;
	struct printer *printer = profiler->printer;
	const struct profile_page page = { &printer->output->buffer, printer->catalog, &printer->style,
					   &profiler->profile, profiler->options };
	struct error *error;

	profile_finish(&profiler->profile, printer->catalog);
	put_header(page.out, profiler, summary);
	error = put_body(&page, printer->log);
	return error_first(error, output_flush(printer->output));
}

static void close_profiler(void *context)
{
	struct profiler *profiler = context;

	profile_free(&profiler->profile);
	free(profiler);
}

struct findings_sink profile_sink(struct printer *printer, const struct report_options *options)
{
	const struct profiler profiler = { .printer = printer, .options = options };

	return (struct findings_sink){ .wants = WANT_PATH,
				       .event = add_event,
				       .sample = add_sample,
				       .summary = finish,
				       .close = close_profiler,
				       .context = xmemdup(&profiler, sizeof(profiler)) };
}
