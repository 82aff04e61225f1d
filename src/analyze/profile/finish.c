/* Turns a profile's tallies into branches, functions and levels, and answers questions about them. */
#include "analyze/path/entry.h"
#include "analyze/path/site.h"
#include "analyze/profile/tally.h"
#include "analyze/profile/turns.h"
#include "base/search.h"

void profile_counts_add(struct profile_counts *sum, const struct profile_counts *counts)
{
	sum->taken += counts->taken;
	sum->judged += counts->judged;
	sum->mispredicted += counts->mispredicted;
	sum->timed += counts->timed;
	sum->cycles += counts->cycles;
}

static int by_branch(const void *left, const void *right)
{
	const struct profile_tally *a = left, *b = right;

	return ORDER(a->branch.from, b->branch.from) ?: ORDER(a->branch.to, b->branch.to);
}

static int by_address(const void *a, const void *b)
{
	return ORDER(((const struct profile_level *)a)->address, ((const struct profile_level *)b)->address);
}

static int by_heat(const void *left, const void *right)
{
	const struct profile_function *a = left, *b = right;

	return ORDER(b->counts.taken, a->counts.taken)
		       ?: ORDER(a->symbol ? a->symbol->start : 0, b->symbol ? b->symbol->start : 0);
}

static void sort_tallies(struct profile *profile)
{
	size_t used = 0;

	for (size_t i = 0; i < profile->tally_room; i++)
		if (profile->tallies[i].branch.counts.taken)
			profile->tallies[used++] = profile->tallies[i];
	if (used)
		qsort(profile->tallies, used, sizeof(*profile->tallies), by_branch);
}

static const struct profile_branch *add_branch(struct profile *profile, struct catalog *catalog,
					       const struct profile_branch *branch)
{
	struct profile_branch *last;

	if (!profile->branches.count || vec_last(&profile->branches)->from != branch->from ||
	    vec_last(&profile->branches)->to != branch->to)
		vec_push(&profile->branches,
			 (struct profile_branch){ .from = branch->from, .to = branch->to, .kind = branch->kind });
	last = vec_last(&profile->branches);
	if (!last->counts.taken && last->kind == BRANCH_UNKNOWN)
		last->kind = branch_kind_in_code(catalog, last->from, last->to);
	profile_counts_add(&last->counts, &branch->counts);
	return last;
}

/* Code that was read while it was traced calls its entry hook, and paths leave that call out. */
static struct site past_entry_hook(struct catalog *catalog, struct site start, uint64_t end)
{
	if (!site_is_start(&start) || start.symbol->kind == SYMBOL_USER)
		return start;
	for (uint64_t offset = 0; offset <= arch.landing_pad_size; offset += arch.landing_pad_size) {
		struct site hook = { .address = start.address + offset, .symbol = start.symbol };
		struct instruction call;

		if (hook.address >= end || !site_decode(catalog, &hook, &call))
			break;
		if (call.flow == FLOW_REL_CALL)
			return (struct site){ .address = hook.address + call.size, .symbol = start.symbol };
		if (call.size != arch.landing_pad_size)
			break;
	}
	return start;
}

/* Until sum_levels(), `runs` is the change at that address, modulo 2^64. */
static void add_run(struct profile *profile, struct catalog *catalog, const struct profile_tally *tally,
		    enum branch_kind kind)
{
	uint64_t end = tally->branch.from, count = tally->branch.counts.taken;
	struct site first = { .address = tally->start, .symbol = catalog_symbol(catalog, tally->start) };
	struct site last = { .address = end, .symbol = catalog_symbol(catalog, end) };

	first = past_entry_hook(catalog, first, end);
	if (end == UINT64_MAX || !runs_straight(catalog, &first, &last)) {
		profile->broken_runs += count;
		return;
	}
	vec_push(&profile->levels, (struct profile_level){ tally->start, count, 0 });
	/* An interrupt is recorded as coming from the instruction that it put off, which has not run. */
	if ((kind == BRANCH_FAR || kind == BRANCH_UNKNOWN) && branch_kind_in_code(catalog, end, 0) != BRANCH_FAR) {
		vec_push(&profile->levels, (struct profile_level){ end, -count, 0 });
		return;
	}
	vec_push(&profile->levels, (struct profile_level){ end, 0, count });
	vec_push(&profile->levels, (struct profile_level){ end + 1, -count, 0 });
}

static void sum_levels(struct profile *profile)
{
	struct profile_level *levels = profile->levels.items;
	size_t kept = 0;

	vec_sort(&profile->levels, by_address);
	for (size_t i = 0; i < profile->levels.count; i++) {
		struct profile_level change = levels[i];

		if (!kept || levels[kept - 1].address != change.address) {
			levels[kept] = (struct profile_level){ change.address, kept ? levels[kept - 1].runs : 0, 0 };
			kept++;
		}
		levels[kept - 1].runs += change.runs;
		levels[kept - 1].exits += change.exits;
	}
	profile->levels.count = kept;
}

static void sum_functions(struct profile *profile, struct catalog *catalog)
{
	struct profile_function nameless = { 0 };

	vec_each (branch, &profile->branches) {
		const struct symbol *symbol = catalog_symbol(catalog, branch->from);

		if (symbol && (!profile->functions.count || vec_last(&profile->functions)->symbol != symbol))
			vec_push(&profile->functions, (struct profile_function){ .symbol = symbol });
		profile_counts_add(symbol ? &vec_last(&profile->functions)->counts : &nameless.counts, &branch->counts);
		profile_counts_add(&profile->total, &branch->counts);
	}
	if (nameless.counts.taken)
		vec_push(&profile->functions, nameless);
	vec_sort(&profile->functions, by_heat);
}

static bool hides_branches(const struct branch_filter *filter)
{
	return filter->call_stack || (filter->kinds && (filter->kinds & BRANCH_NEAR) != BRANCH_NEAR);
}

void profile_finish(struct profile *profile, struct catalog *catalog)
{
	const struct session *session = catalog_session(catalog);

	profile->is_filtered =
		hides_branches(&session->filter) || (session->is_sampled && hides_branches(&session->lbr.recorded));
	profile_estimate(profile);
	sort_tallies(profile);
	for (size_t i = 0; i < profile->tally_count; i++) {
		const struct profile_tally *tally = &profile->tallies[i];
		const struct profile_branch *branch = add_branch(profile, catalog, &tally->branch);

		if (tally->start && tally->branch.from && !profile->is_filtered)
			add_run(profile, catalog, tally, branch->kind);
	}
	free(take(profile->tallies));
	profile->tally_count = profile->tally_room = 0;
	sum_levels(profile);
	sum_functions(profile, catalog);
}

const struct profile_branch *profile_branches_from(const struct profile *profile, uint64_t from, size_t *count)
{
	const struct profile_branch *all = profile->branches.items;
	size_t first = count_leading(i, profile->branches.count, all[i].from < from), end = first;

	while (end < profile->branches.count && all[end].from == from)
		end++;
	*count = end - first;
	return *count ? &all[first] : NULL;
}

struct profile_level profile_level_at(const struct profile *profile, uint64_t address)
{
	const struct profile_level *all = profile->levels.items;
	size_t below = count_leading(i, profile->levels.count, all[i].address < address);
	const struct profile_level *estimate = table_get(&profile->estimates, address);

	if (estimate)
		return *estimate;
	if (below < profile->levels.count && all[below].address == address)
		return all[below];
	return (struct profile_level){ address, below ? all[below - 1].runs : 0, 0 };
}
