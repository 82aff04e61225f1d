#include "analyze/profile/divergence.h"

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
