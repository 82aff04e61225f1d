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

const struct branch *path_own_start(const struct path *path)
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

uint64_t branch_own_target(const struct branch *branch)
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
	if (group->has_why) {
		group->why = findings->why;
		memset(&group->why.steps, 0, sizeof(group->why.steps));
		vec_each (step, &findings->why.steps)
			vec_push(&group->why.steps, *step);
	}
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
	if (a && b ? a->address == b->address && a->source.line == b->source.line : a == b)
		return;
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
