#include "doctor/self_test_match.h"

#include <inttypes.h>

#include "source/lbr/snapshot_window.h"
#include "source/lbr/stretch.h"

/* With FineIBT, an indirect call lands on a check of the function's type that lies this far before it. */
#define CFI_PREAMBLE_SIZE 16

enum need {
	FORBIDDEN,
	OPTIONAL,
	REQUIRED,
};

static enum need need_of(const struct expectation *expectation, const struct known_branch *branch)
{
	const uint32_t recorded = expectation->recorded.kinds;

	/* Where the kernel calls through a thunk, the open call is the one to the thunk. */
	if (expectation->recorded.call_stack && branch->is_open)
		return REQUIRED;
	if (expectation->recorded.call_stack)
		return branch->kind == BRANCH_IND_CALL ? OPTIONAL : FORBIDDEN;
	if (expectation->wanted.kinds & BRANCH_BIT(branch->kind) || !(branch->recorded_as & ~recorded))
		return REQUIRED;
	return branch->recorded_as & recorded ? OPTIONAL : FORBIDDEN;
}

/* False if neither end is in the known code. */
static bool read_entry(const struct expectation *expectation, const struct perf_branch_entry *entry,
		       struct seen_branch *seen)
{
	const struct known_path *path = expectation->path;

	*seen = (struct seen_branch){ entry->from, entry->to, BRANCH_UNKNOWN };
	if (entry->to == path->functions.items[0].start - CFI_PREAMBLE_SIZE)
		seen->to += CFI_PREAMBLE_SIZE;
	if (!entry->from || (!known_function_at(path, seen->from) && !known_function_at(path, seen->to)))
		return false;
	seen->kind = step_from_entry(expectation->catalog, entry).kind;
	return true;
}

static bool agrees(const struct expectation *expectation, const struct known_branch *branch,
		   const struct seen_branch *seen)
{
	const struct known_path *path = expectation->path;

	if (branch->from == ELSEWHERE ? known_function_at(path, seen->from) != NULL : seen->from != branch->from)
		return false;
	if (branch->to == ELSEWHERE ? known_function_at(path, seen->to) != NULL
				    : seen->to < branch->to || seen->to > branch->to_last)
		return false;
	/* Some thunks have no symbol, and so no code to tell a kind by. */
	return !expectation->checks_kinds || branch->recorded_as & BRANCH_BIT(seen->kind) ||
	       (branch->from == ELSEWHERE && seen->kind == BRANCH_UNKNOWN);
}

/* Fills in all but the seen branches and the reach, going back from the path's first `end` branches. */
static void align(const struct expectation *expectation, size_t end, struct comparison *comparison)
{
	comparison->expected_count = comparison->agreed = comparison->kinds = 0;
	comparison->differs = false;
	while (end && comparison->expected_count < SNAPSHOT_MAX) {
		const struct known_branch *branch = &expectation->path->branches.items[--end];
		const enum need need = need_of(expectation, branch);
		const bool has_entry = !comparison->differs && comparison->agreed < comparison->seen_count;

		if (need == FORBIDDEN)
			continue;
		if (has_entry && agrees(expectation, branch, &comparison->seen[comparison->agreed])) {
			comparison->agreed++;
			comparison->kinds |= BRANCH_BIT(branch->kind);
		} else if (need == OPTIONAL) {
			continue;
		} else {
			comparison->differs |= has_entry;
		}
		comparison->expected[comparison->expected_count++] = *branch;
	}
}

void compare_snapshot(const struct expectation *expectation, const struct perf_branch_entry *entries, size_t count,
		      struct comparison *comparison)
{
	size_t slots[SNAPSHOT_MAX] = { 0 };

	*comparison = (struct comparison){ 0 };
	count = without_repeats(entries, MIN(count, SNAPSHOT_MAX));
	for (size_t i = 0; i < count; i++) {
		struct seen_branch seen;

		/* An interrupt takes up entries, but loses none of the path's. */
		if (entries[i].spec == PERF_BR_SPEC_WRONG_PATH || !read_entry(expectation, &entries[i], &seen) ||
		    seen.kind == BRANCH_FAR)
			continue;
		slots[comparison->seen_count] = i;
		comparison->seen[comparison->seen_count++] = seen;
	}
	align(expectation, expectation->path->branches.count, comparison);
	if (!comparison->agreed)
		return;
	comparison->reach = slots[comparison->agreed - 1] + 1;
	/* Beyond the path's start lie earlier runs and stale entries. But in a call stack, its caller comes first. */
	if (expectation->recorded.call_stack && comparison->agreed < comparison->seen_count &&
	    slots[comparison->agreed] == comparison->reach)
		comparison->differs = true;
}

/* How many branches lead up to the last one from that address; all of them if there is none. */
static size_t end_at(const struct known_path *path, uint64_t from)
{
	for (size_t end = path->branches.count; end; end--)
		if (path->branches.items[end - 1].from == from)
			return end;
	return path->branches.count;
}

/* Takes the seen branches out of `run`. One alone shows no order, and so counts only if it is wrong. */
static void tally_run(const struct expectation *expectation, struct comparison *run, struct sample_tally *tally)
{
	const size_t length = run->seen_count;
	size_t best_end = length ? end_at(expectation->path, run->seen[0].from) : 0, best = 0;

	for (size_t end = expectation->path->branches.count; end && best < length; end--) {
		align(expectation, end, run);
		if (run->agreed > best) {
			best = run->agreed;
			best_end = end;
		}
	}
	if (best == length) {
		tally->right += length > 1;
	} else if (!tally->wrong++) {
		align(expectation, best_end, run);
		run->differs = true;
		tally->first_wrong = *run;
	}
	run->seen_count = 0;
}

/*
 * The LBR stands still from a counter's overflow until its interrupt has been served, so the path may have a gap at
 * an interrupt. A filter that hides interrupts and thunks shows one only by the branches of its handler.
 */
void compare_sample(const struct expectation *expectation, const struct perf_branch_entry *entries, size_t count,
		    struct sample_tally *tally)
{
	const bool is_filtered = expectation->recorded.kinds != BRANCH_ALL;
	struct comparison run = { 0 };

	for (size_t i = 0; i < MIN(count, SNAPSHOT_MAX); i++) {
		struct seen_branch seen;
		bool is_known = read_entry(expectation, &entries[i], &seen);

		if (is_known ? seen.kind == BRANCH_FAR : is_filtered)
			tally_run(expectation, &run, tally);
		else if (is_known)
			run.seen[run.seen_count++] = seen;
	}
	tally_run(expectation, &run, tally);
}

static const char *place_of(const struct known_path *path, uint64_t address, struct arena *arena)
{
	const struct known_function *function = known_function_at(path, address);

	return function ? arena_printf(arena, "%s+0x%" PRIx64, function->name, address - function->start) : "outside";
}

static struct shown_branch show(const struct known_path *path, struct seen_branch branch, struct arena *arena)
{
	return (struct shown_branch){ place_of(path, branch.from, arena), place_of(path, branch.to, arena),
				      branch_kind_name(branch.kind) ?: "unknown" };
}

void comparison_describe(const struct comparison *comparison, const struct known_path *path, struct arena *arena,
			 struct self_check *check)
{
	check->agreed = comparison->agreed;
	for (size_t i = 0; i < comparison->expected_count; i++) {
		const struct known_branch *branch = &comparison->expected[i];
		enum branch_kind kind = branch->kind == BRANCH_UNKNOWN ? BRANCH_REL_JMP : branch->kind;

		vec_push(&check->expected, show(path, (struct seen_branch){ branch->from, branch->to, kind }, arena));
	}
	for (size_t i = 0; i < comparison->seen_count; i++)
		vec_push(&check->seen, show(path, comparison->seen[i], arena));
}

static const struct known_branch *known_jump_at(const struct known_path *path, const struct perf_branch_entry *entry)
{
	vec_each (branch, &path->branches)
		if (branch->kind == BRANCH_JCC && branch->from == entry->from)
			return branch;
	return NULL;
}

/* A jump into a thunk and the way out of that are one rebuilt branch. */
static bool is_walk_of(const branch_vec *walk, const struct known_branch *known, const struct known_branch *end)
{
	vec_each (branch, walk) {
		if (known == end || known->from != branch->from)
			return false;
		known += known->kind == BRANCH_UNKNOWN;
		if (known->to != branch->to || known->kind != branch->kind)
			return false;
		known++;
	}
	return known == end;
}

void compare_rebuilt(struct catalog *catalog, const struct known_path *path, const struct perf_branch_entry *entries,
		     size_t count, struct rebuilt_tally *tally)
{
	/* An interrupt may have come between two entries, so only neighbours on the path count. */
	for (size_t i = 1; i < MIN(count, SNAPSHOT_MAX); i++) {
		const struct known_branch *first = known_jump_at(path, &entries[i]), *end = first;
		const struct step entry = step_from_entry(catalog, &entries[i]),
				  goal = step_from_entry(catalog, &entries[i - 1]);
		cleanup(stretch_free) struct stretch stretch = { .catalog = catalog,
								 .traced = entry.from.symbol,
								 .goal = &goal };

		while (end && end < vec_last(&path->branches) && (end == first || end->kind != BRANCH_JCC))
			end++;
		if (!end || end->from != goal.from.address)
			continue;
		stretch_from(&stretch, &entry, &(struct position){ .from = entry.from.address }, 0);
		if (stretch.walks.count == 1 && is_walk_of(&stretch.branches, first, end))
			tally->right += stretch.branches.count - 1;
		else
			tally->wrong++;
	}
}
