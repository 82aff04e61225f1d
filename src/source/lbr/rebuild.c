/*
 * Goes forward from the oldest entry of the call, with every position that fits so far. Then it goes back over the
 * walks that led to the end, and keeps what they have in common.
 */
#include "source/lbr/rebuild.h"

#include "base/buffer.h"
#include "base/table.h"
#include "base/text.h"
#include "source/lbr/stretch.h"

#define FLAW_GAPS "the code allows several ways between some of the recorded branches"
#define FROM_START SIZE_MAX

/* The walks to one entry, or to the end. Each has its origin in the stretch before. */
struct level {
	struct stretch stretch;
	size_t position_of[WALKS_MAX]; /* the first walk that ends as this one does */
	bool is_fresh;		       /* nothing older is known to lead here, so its one walk is a stand-in */
};

struct rebuilder {
	struct catalog *catalog;
	const struct symbol *traced;
	size_t count;
	struct step entries[SNAPSHOT_MAX]; /* newest first */
	struct level *levels;		   /* one more than the range's end */
};

/* Which entries may be the call's. */
struct range {
	size_t newest, end;
	size_t sure_end; /* those from here to `end` may be the entry hook's */
	bool follows_entry_hook;
};

static bool is_in(const struct site *site, const char *prefix)
{
	return site->symbol && starts_with(site->symbol->name, prefix);
}

static bool matches_code(struct catalog *catalog, const struct step *step)
{
	struct instruction instruction;

	if (site_in_hook(&step->from))
		return true;
	return site_decode(catalog, &step->from, &instruction) &&
	       (instruction.flow == FLOW_JCC ? instruction.target == step->to.address : instruction.flow != FLOW_PLAIN);
}

/*
 * A context switch clears the ring, and one in the entry hook makes that hook end in the scheduler. The filter hides
 * where an interrupt came in, and where it went back to.
 */
static bool breaks_the_walk(const struct site *from)
{
	return is_in(from, "finish_task_switch") || is_in(from, "__schedule") || is_in(from, "affine_move_task") ||
	       (from->symbol && arch.leaves_interrupt(from->symbol->name));
}

/* A held ring may record more. Thunks and the padding before a function have conditions of their own. */
static bool is_untold(struct catalog *catalog, const struct step *step)
{
	if (site_in_hook(&step->from))
		return site_entered_at(catalog, step->from.address).address == step->from.address;
	return BRANCH_UNTOLD & BRANCH_BIT(step->kind) && step->from.role != CODE_RETURN_THUNK;
}

/* Stops at padding, at user space, and where the entries no longer follow from each other. */
static void read_entries(struct rebuilder *rebuilder, const struct event *event)
{
	size_t count = without_repeats(event->snapshot, MIN(event->snapshot_count, SNAPSHOT_MAX));

	for (const struct perf_branch_entry *entry = event->snapshot; entry < event->snapshot + count; entry++) {
		struct step step;

		if (entry->spec == PERF_BR_SPEC_WRONG_PATH)
			continue;
		if (!in_kernel(entry->from) || !in_kernel(entry->to))
			return;
		step = step_from_entry(rebuilder->catalog, entry);
		if (!matches_code(rebuilder->catalog, &step) || breaks_the_walk(&step.from))
			return;
		if (is_untold(rebuilder->catalog, &step))
			rebuilder->entries[rebuilder->count++] = step;
	}
}

/* The thunks of the ITS mitigation have no symbol either. Unlike a trampoline, they jump straight to ordinary code. */
static bool is_tracers(const struct step *step)
{
	if (!step->from.symbol && step->to.symbol && !site_in_tracer(&step->to) && site_is_start(&step->to))
		return false;
	return site_in_tracer(&step->from) || site_in_tracer(&step->to);
}

static bool is_entry_program(const struct step *step)
{
	return step->from.role == CODE_OWN_PROGRAM && text_equal(step->from.symbol->name, ENTRY_PROGRAM_NAME);
}

/* The exit hook runs before the snapshot, and takes locks that it releases only afterwards. */
static bool is_exit_hooks(const struct step *step)
{
	if (is_entry_program(step))
		return false;
	return is_tracers(step) || (site_serves_hooks(&step->from) && !site_releases_for_hooks(&step->from));
}

static struct range range_from(const struct rebuilder *rebuilder, size_t newest)
{
	const struct step *entries = rebuilder->entries;
	struct range range = { newest, newest, newest, false };
	size_t program;

	while (range.end < rebuilder->count && !is_tracers(&entries[range.end]))
		range.end++;
	for (program = range.end; program < rebuilder->count && entries[program].from.role != CODE_OWN_PROGRAM;)
		program++;
	range.follows_entry_hook = program < rebuilder->count && is_entry_program(&entries[program]);
	for (size_t i = range.end; i < program && range.follows_entry_hook; i++)
		range.follows_entry_hook = is_tracers(&entries[i]) || site_serves_hooks(&entries[i].from);
	for (range.sure_end = range.end;
	     range.sure_end > newest && site_serves_hooks(&entries[range.sure_end - 1].from);)
		range.sure_end--;
	return range;
}

static bool same_position(const struct position *a, const struct position *b)
{
	return a->from == b->from && a->calls.count == b->calls.count &&
	       !memcmp(a->calls.returns_to, b->calls.returns_to, a->calls.count * sizeof(uint64_t));
}

static void start_afresh(struct level *level, const struct step *entry)
{
	struct stretch *stretch = &level->stretch;
	struct walk walk = { .ends_in_gap = true,
			     .end.calls.count = !same_function(entry->from.symbol, stretch->traced) };

	walk.end.from = entry->from.symbol && !site_in_thunk(&entry->from) ? entry->from.address : 0;
	stretch->walks.count = 0;
	vec_push(&stretch->walks, walk);
	level->is_fresh = true;
}

static void add_walks(struct rebuilder *rebuilder, struct range range, size_t index)
{
	struct level *level = &rebuilder->levels[index], *older = index < range.end ? level + 1 : NULL;

	for (size_t i = 0; older && i < older->stretch.walks.count; i++)
		if (older->position_of[i] == i)
			stretch_from(&level->stretch, &rebuilder->entries[index], &older->stretch.walks.items[i].end,
				     i);
	if (range.follows_entry_hook && index >= range.sure_end)
		stretch_from_start(&level->stretch, FROM_START);
}

/* The level at `index` is that of the entry before it, and the one at the range's newest is that of the end. */
static void walk_forward(struct rebuilder *rebuilder, struct range range, size_t index)
{
	struct level *level = &rebuilder->levels[index];
	struct stretch *stretch = &level->stretch;

	stretch_free(stretch);
	*level = (struct level){ .stretch = { .catalog = rebuilder->catalog, .traced = rebuilder->traced } };
	vec_reserve(&stretch->branches, 1); /* a walk without branches still points into them */
	stretch->goal = index > range.newest ? &rebuilder->entries[index - 1] : NULL;
	add_walks(rebuilder, range, index);
	/* The code is read after it ran. What only a guess explains may come from a static key that was switched. */
	if (!stretch->is_partial && stretch_rests_on_guesses(stretch)) {
		stretch->switches_a_label = true;
		add_walks(rebuilder, range, index);
		stretch->is_partial = false;
	}
	if (stretch->is_partial)
		stretch->walks.count = 0;
	if (!stretch->walks.count && stretch->goal && index <= range.sure_end)
		start_afresh(level, stretch->goal);
	for (size_t i = 0; stretch->goal && i < stretch->walks.count; i++)
		while (!same_position(&stretch->walks.items[level->position_of[i]].end, &stretch->walks.items[i].end))
			level->position_of[i]++;
}

static bool same_branch(const struct branch *a, const struct branch *b)
{
	return a->from == b->from && a->to == b->to && a->kind == b->kind && a->opaque == b->opaque;
}

/* What some walks have in common: all of `walk`, or else its first and its last branches. */
struct agreement {
	const struct walk *walk;
	size_t head, tail;
	bool is_whole, ends_in_gap;
};

static void agree(struct agreement *agreement, struct stretch *stretch, const struct walk *other)
{
	const struct walk *walk = agreement->walk ?: other;
	struct branch *own = stretch->branches.items + walk->first;
	const struct branch *theirs = stretch->branches.items + other->first;
	size_t shorter = MIN(walk->count, other->count), head = 0, tail = 0;

	if (!agreement->walk)
		*agreement = (struct agreement){ walk, walk->count, walk->count, true, false };
	for (; head < shorter && same_branch(&own[head], &theirs[head]); head++)
		own[head].after_gap |= theirs[head].after_gap;
	for (; head + tail < shorter && same_branch(&own[walk->count - tail - 1], &theirs[other->count - tail - 1]);
	     tail++)
		own[walk->count - tail - 1].after_gap |= theirs[other->count - tail - 1].after_gap;
	agreement->ends_in_gap |= other->ends_in_gap;
	if (head == walk->count && head == other->count)
		return;
	agreement->is_whole = false;
	agreement->head = MIN(agreement->head, head);
	agreement->tail = MIN(agreement->tail, tail);
}

/* Appends in reverse order, so a gap is marked on the branch that was appended last. */
static void add_gap(struct path *path)
{
	if (path->branches.count)
		vec_last(&path->branches)->after_gap = true;
	else
		path->ends_in_gap = true;
}

static void add_agreed(struct path *path, const struct stretch *stretch, const struct agreement *agreement,
		       bool with_head)
{
	const struct branch *branches = stretch->branches.items + agreement->walk->first;
	size_t count = agreement->walk->count;

	if (agreement->ends_in_gap)
		add_gap(path);
	for (size_t i = 0; i < (agreement->is_whole ? count : agreement->tail); i++)
		vec_push(&path->branches, branches[count - i - 1]);
	if (!agreement->is_whole)
		add_gap(path);
	for (size_t i = agreement->is_whole || !with_head ? 0 : agreement->head; i-- > 0;)
		vec_push(&path->branches, branches[i]);
}

/* Returns whether the branches begin at the start of the function. */
static bool walk_back(struct rebuilder *rebuilder, struct range range, struct path *path)
{
	bool is_live[WALKS_MAX] = { true };

	for (struct level *level = &rebuilder->levels[range.newest];; level++) {
		struct stretch *stretch = &level->stretch;
		struct agreement agreement = { 0 };
		bool was_live[WALKS_MAX] = { false }, may_start = false, goes_on = false;

		if (level->is_fresh) {
			if (!stretch->is_partial || level >= &rebuilder->levels[range.sure_end])
				return false;
			add_gap(path);
			memset(is_live, true, sizeof(is_live));
			continue;
		}
		for (size_t i = 0; i < stretch->walks.count; i++) {
			const struct walk *walk = &stretch->walks.items[i];

			if (!is_live[level->position_of[i]])
				continue;
			agree(&agreement, stretch, walk);
			may_start |= walk->origin == FROM_START;
			goes_on |= walk->origin != FROM_START;
			if (walk->origin != FROM_START)
				was_live[walk->origin] = true;
		}
		if (!agreement.walk)
			return false;
		add_agreed(path, stretch, &agreement, !may_start || !goes_on);
		if (may_start)
			return !goes_on;
		memcpy(is_live, was_live, sizeof(is_live));
	}
}

static int depth_change(const struct branch *branch)
{
	if (branch->opaque)
		return branch_kind_is_call(branch->kind) ? 0 : -1;
	return branch_kind_is_call(branch->kind) - (branch->kind == BRANCH_RETURN);
}

/* Between two gaps the depths follow from each other, and each is at least what its walk has said. */
static void settle_depths(struct branch *first, struct branch *end, bool ends_call)
{
	int depth = 0, offset = 0;

	for (const struct branch *branch = first; branch < end; branch++) {
		offset = MAX(offset, branch->depth - depth);
		depth += depth_change(branch);
	}
	depth = ends_call ? -1 - depth : offset;
	for (struct branch *branch = first; branch < end; branch++) {
		branch->depth = depth;
		depth += depth_change(branch);
	}
}

/* A gap within one function, as in a loop, leaves the depth as it is. */
static bool loses_depth(struct catalog *catalog, const struct branch *branch)
{
	return branch->after_gap && !same_function(catalog_symbol(catalog, branch_goes_on_at(branch - 1)),
						   catalog_symbol(catalog, branch->from));
}

static void put_in_order(struct catalog *catalog, struct path *path)
{
	struct branch *branches = path->branches.items;
	size_t count = path->branches.count;

	for (size_t i = 0; i < count / 2; i++) {
		struct branch newer = branches[i];

		branches[i] = branches[count - i - 1];
		branches[count - i - 1] = newer;
	}
	for (size_t first = 0, end = 1; end <= count; end++) {
		if (end < count && !loses_depth(catalog, &branches[end]))
			continue;
		settle_depths(branches + first, branches + end, end == count && !path->ends_in_gap);
		first = end;
	}
}

static bool has_gap(const struct path *path)
{
	vec_each (branch, &path->branches)
		if (branch->after_gap)
			return true;
	return path->ends_in_gap;
}

static const char *rebuild(struct rebuilder *rebuilder, struct range range, struct path *path)
{
	bool has_start;

	for (size_t index = range.end + 1; index-- > range.newest;)
		walk_forward(rebuilder, range, index);
	if (!rebuilder->levels[range.newest].stretch.walks.count)
		return FLAW_NOT_RECORDED;
	has_start = walk_back(rebuilder, range, path);
	if (!has_start)
		add_gap(path);
	put_in_order(rebuilder->catalog, path);
	if (!has_start)
		return FLAW_STARTS_INSIDE;
	path->start = path->branches.count && path->branches.items[0].after_gap ? 0 : rebuilder->traced->start;
	return has_gap(path) ? FLAW_GAPS : NULL;
}

/* Most calls repeat an earlier one's entries. In place of its cycles, a recorded branch has its entry's place here. */
struct rebuilt {
	struct path path;
	struct branch branches[];
};

static uint64_t key_of(const struct rebuilder *rebuilder, struct range range)
{
	uint64_t parts[6] = { (uintptr_t)rebuilder->traced, range.end - range.sure_end, range.follows_entry_hook };

	for (const struct step *entry = &rebuilder->entries[range.newest]; entry < &rebuilder->entries[range.end];
	     entry++) {
		parts[0] = hash_bytes(parts, sizeof(parts));
		parts[1] = entry->from.address;
		parts[2] = entry->to.address;
		parts[3] = (uintptr_t)entry->from.symbol;
		parts[4] = (uintptr_t)entry->to.symbol;
		parts[5] = entry->kind;
	}
	return hash_bytes(parts, sizeof(parts));
}

/* The rebuilder is a copy, since its entries lose their cycles. */
static void remember(struct rebuilder rebuilder, struct range range, uint64_t key)
{
	cleanup(path_free) struct path path = { 0 };
	cleanup_buffer struct buffer bytes = { 0 };

	for (size_t i = range.newest; i < range.end; i++)
		rebuilder.entries[i].cycles = i - range.newest;
	rebuilder.levels = xcalloc(range.end + 1, sizeof(*rebuilder.levels));
	path.flaw = rebuild(&rebuilder, range, &path);
	for (size_t i = 0; i <= range.end; i++)
		stretch_free(&rebuilder.levels[i].stretch);
	free(rebuilder.levels);
	put_bytes(&bytes, &path, offsetof(struct rebuilt, branches));
	vec_each (branch, &path.branches)
		put_bytes(&bytes, branch, sizeof(*branch));
	catalog_remember(rebuilder.catalog, key, bytes.bytes, bytes.size);
}

const char *rebuild_path(struct catalog *catalog, const struct event *event, const struct symbol *traced,
			 struct path *path)
{
	struct rebuilder rebuilder = { .catalog = catalog, .traced = traced };
	const struct rebuilt *known;
	struct range range;
	size_t newest = 0;
	uint64_t key;

	read_entries(&rebuilder, event);
	while (newest < rebuilder.count && is_exit_hooks(&rebuilder.entries[newest]))
		newest++;
	if (newest == rebuilder.count)
		return newest ? FLAW_ONLY_TRACER : FLAW_NOT_RECORDED;
	range = range_from(&rebuilder, newest);
	key = key_of(&rebuilder, range);
	if (!catalog_recall(catalog, key))
		remember(rebuilder, range, key);
	known = catalog_recall(catalog, key);
	for (size_t i = 0; i < known->path.branches.count; i++) {
		struct branch *branch = vec_push(&path->branches, known->branches[i]);
		const struct step *entry = &rebuilder.entries[newest + branch->cycles];

		branch->cycles = branch->rebuilt ? 0 : entry->cycles;
		branch->prediction = branch->rebuilt ? PREDICTION_UNKNOWN : entry->prediction;
	}
	path->start = known->path.start;
	path->ends_in_gap = known->path.ends_in_gap;
	return known->path.flaw;
}
