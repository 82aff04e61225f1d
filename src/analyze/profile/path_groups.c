#include "analyze/profile/path_groups.h"

#include "base/text.h"

static size_t count_callers_branches(const struct path *path)
{
	size_t count = 0;

	while (count < path->branches.count && path->branches.items[count].depth < 0)
		count++;
	/* At an entry, the way there is all the path that there is. */
	return count < path->branches.count ? count : 0;
}

/* The first of a path's branches that is not its caller's. */
static const struct branch *path_own_start(const struct path *path)
{
	return path->branches.count ? path->branches.items + count_callers_branches(path) : NULL;
}

struct path path_without_caller(const struct path *path)
{
	size_t count = count_callers_branches(path);
	struct path own = *path;

	if (count) {
		own.start = path->branches.items[count - 1].to;
		own.branches.items += count;
		own.branches.count -= count;
	}
	return own;
}

/* Where a branch leads, or 0 for the return to the caller. */
static uint64_t branch_own_target(const struct branch *branch)
{
	return branch->kind == BRANCH_RETURN && !branch->depth ? 0 : branch->to;
}

static void make_key(u64_vec *key, const struct event *event, const struct findings *findings)
{
	const struct path *path = &findings->path;

	key->count = 0;
	vec_push(key, event->probe->id);
	vec_push(key, event->call->phase);
	if (!findings->has_path)
		return;
	vec_push(key, path->source << 2 | path->complete << 1 | path->ends_in_gap);
	for (size_t i = count_callers_branches(path); i < path->branches.count; i++) {
		const struct branch *branch = &path->branches.items[i];

		vec_push(key, branch->from);
		vec_push(key, branch_own_target(branch));
		vec_push(key, branch->after_gap << 1 | branch->opaque);
	}
}

static void copy_path(struct path *copy, const struct path *path, struct arena *arena)
{
	*copy = *path;
	memset(&copy->branches, 0, sizeof(copy->branches));
	memset(&copy->stretches, 0, sizeof(copy->stretches));
	copy->flaw = arena_strdup(arena, path->flaw);
	vec_each (branch, &path->branches) {
		struct branch *kept = vec_push(&copy->branches, *branch);

		kept->cycles = 0;
		kept->prediction = PREDICTION_UNKNOWN;
	}
}

static struct path_group *new_group(struct path_groups *groups, const struct event *event,
				    const struct findings *findings)
{
	struct path_group *group = arena_new(&groups->keys.arena, struct path_group);

	*group = (struct path_group){
		.probe = event->probe,
		.order = groups->all.count,
		.is_entry = event->call->phase == PHASE_ENTRY,
		.has_path = findings->has_path,
		.has_why = findings->has_why,
	};
	if (group->has_path)
		copy_path(&group->path, &findings->path, &groups->keys.arena);
	if (group->has_why)
		why_copy(&group->why, &findings->why);
	vec_push(&groups->all, group);
	return group;
}

static bool same_caller(const struct path *a, const struct path *b)
{
	size_t count = count_callers_branches(a);

	if (count != count_callers_branches(b))
		return false;
	for (size_t i = 0; i < count; i++)
		if (a->branches.items[i].from != b->branches.items[i].from)
			return false;
	return !a->branches.count || vec_last(&a->branches)->to == vec_last(&b->branches)->to;
}

static void forget_caller(struct path *path)
{
	size_t count = count_callers_branches(path);

	if (count) {
		path->start = path->branches.items[count - 1].to;
		path->branches.count -= count;
		memmove(path->branches.items, path->branches.items + count,
			path->branches.count * sizeof(struct branch));
	}
	vec_each (branch, &path->branches)
		branch->to = branch_own_target(branch);
}

static void merge_why(struct why *kept, const struct why *why)
{
	const struct place *a = kept->steps.count ? &vec_last(&kept->steps)->place : NULL;
	const struct place *b = why->steps.count ? &vec_last(&why->steps)->place : NULL;

	kept->certain &= why->certain;
	if (a && b ? a->address == b->address && a->source.line == b->source.line : a == b) {
		condition_keep_common(&kept->condition, &why->condition);
		return;
	}
	why_free(kept);
	*kept = (struct why){ .note = NOTE_DIFFERS };
}

static void count_result(struct path_group *group, struct arena *arena, const char *text, bool is_error)
{
	vec_each (result, &group->results) {
		if (text_equal(result->text, text)) {
			result->count++;
			return;
		}
	}
	if (is_error || group->results.count < GROUP_RESULTS_MAX)
		vec_push(&group->results, (struct result_count){ arena_strdup(arena, text), 1, is_error });
	else
		group->other_results++;
}

void path_groups_add(struct path_groups *groups, const struct event *event, const struct findings *findings,
		     const char *result, bool is_error)
{
	struct tally_row *row;
	struct path_group *group;

	make_key(&groups->key, event, findings);
	row = tally_add(&groups->keys, groups->key.items, groups->key.count * sizeof(uint64_t));
	group = row->detail = row->detail ?: new_group(groups, event, findings);
	if (group->has_path && !same_caller(&group->path, &findings->path))
		forget_caller(&group->path);
	if (group->has_why)
		merge_why(&group->why, &findings->why);
	group->calls++;
	group->failures += is_error;
	if (event->call->flags & CALL_HAS_DURATION) {
		group->timed_calls++;
		group->total_ns += event->call->duration_ns;
	}
	if (result)
		count_result(group, &groups->keys.arena, result, is_error);
	groups->has_exits |= event->call->phase == PHASE_EXIT;
}

static int compare_groups(const void *left, const void *right)
{
	const struct path_group *a = *(struct path_group *const *)left, *b = *(struct path_group *const *)right;

	return ORDER(a->probe->id, b->probe->id) ?: ORDER(b->calls, a->calls) ?: ORDER(a->order, b->order);
}

static int compare_results(const void *left, const void *right)
{
	const struct result_count *a = left, *b = right;

	return ORDER(b->count, a->count) ?: strcmp(a->text, b->text);
}

void path_groups_finish(struct path_groups *groups)
{
	size_t kept = 0;

	vec_each (group, &groups->all) {
		vec_sort(&(*group)->results, compare_results);
		if (!(*group)->is_entry || !groups->has_exits)
			groups->all.items[kept++] = *group;
	}
	groups->all.count = kept;
	vec_sort(&groups->all, compare_groups);
}

const executed_vec *path_group_instructions(struct path_groups *groups, struct catalog *catalog,
					    const struct path_group *group)
{
	path_instructions(catalog, &group->path, &groups->instructions);
	return &groups->instructions;
}

void path_groups_free(struct path_groups *groups)
{
	vec_each (row, &groups->keys.rows) {
		struct path_group *group = (*row)->detail;

		path_free(&group->path);
		why_free(&group->why);
		vec_free(&group->results);
	}
	vec_free(&groups->all);
	vec_free(&groups->key);
	vec_free(&groups->instructions);
	tally_free(&groups->keys);
}

struct route {
	const struct branch *branches;
	size_t count, position;
	bool fails, succeeds;
};

static int compare_branches(const struct branch *a, const struct branch *b)
{
	return ORDER(a->from, b->from) ?: ORDER(branch_own_target(a), branch_own_target(b));
}

static size_t common_length(const struct route *a, const struct route *b)
{
	size_t length = 0;

	while (length < MIN(a->count, b->count) && !compare_branches(&a->branches[length], &b->branches[length]))
		length++;
	return length;
}

static int compare_routes(const void *left, const void *right)
{
	const struct route *a = left, *b = right;
	size_t common = common_length(a, b);

	if (common < MIN(a->count, b->count))
		return compare_branches(&a->branches[common], &b->branches[common]);
	return ORDER(a->count, b->count) ?: ORDER(a->position, b->position);
}

static struct divergence part(const struct route *failing, const struct route *succeeding)
{
	struct divergence divergence = { DIVERGENCE_UNSEEN, .failing = failing->position,
					 .succeeding = succeeding->position };
	size_t common = common_length(failing, succeeding);
	const struct branch *bad = &failing->branches[common], *good = &succeeding->branches[common], *first;

	if (common == failing->count && common == succeeding->count)
		divergence.kind = DIVERGENCE_SAME_PATH;
	if (common == MIN(failing->count, succeeding->count) || bad->after_gap || good->after_gap)
		return divergence;
	/* Both run the same straight code, so the lower branch is one that the other side passed. */
	first = bad->from < good->from ? bad : good;
	divergence.is_conditional = bad->from != good->from;
	if (!first->from || (divergence.is_conditional && first->kind != BRANCH_JCC))
		return divergence;
	divergence.kind = DIVERGENCE_BRANCH;
	divergence.address = first->from;
	divergence.failing_jumps = bad->from == first->from;
	divergence.failing_to = bad->from == first->from ? bad->to : 0;
	divergence.succeeding_to = good->from == first->from ? good->to : 0;
	return divergence;
}

static const struct route *closer(const struct route *route, const struct route *a, const struct route *b)
{
	if (!a || !b)
		return a ?: b;
	return common_length(route, a) >= common_length(route, b) ? a : b;
}

static int compare_divergences(const void *left, const void *right)
{
	const struct divergence *a = left, *b = right;

	return ORDER(a->failing, b->failing);
}

void divergences_find(struct path_group *const *groups, size_t count, divergence_vec *divergences)
{
	cleanup_vec vec(struct route) routes = { 0 };
	const struct route *before = NULL;
	size_t next = 0;

	for (size_t i = 0; i < count; i++) {
		const struct path *path = &groups[i]->path;
		const struct branch *start = path_own_start(path);

		if (path->complete && start)
			vec_push(&routes,
				 (struct route){ start, vec_last(&path->branches) + 1 - start, i, groups[i]->failures,
						 groups[i]->failures < groups[i]->calls });
	}
	/* In this order, the longest common start is with the nearest on one side or the other. */
	vec_sort(&routes, compare_routes);
	for (size_t i = 0; i < routes.count; i++) {
		const struct route *route = &routes.items[i], *other;

		while (next < routes.count && (next < i || !routes.items[next].succeeds))
			next++;
		if (route->succeeds)
			before = route;
		other = closer(route, before, next < routes.count ? &routes.items[next] : NULL);
		if (route->fails && other)
			vec_push(divergences, part(route, other));
	}
	vec_sort(divergences, compare_divergences);
}
