#include "plan/plan.h"

#include <inttypes.h>

#include "host/cpus.h"
#include "host/features.h"

#define SHARED_LINK_CAP 4096
/* Each of these costs a text patch, and a grace period when it is removed. */
#define OWN_LINK_CAP 512
/* Every task on the machine passes the hooks of a tree, which nobody has named. */
#define TREE_CAP 1024
#define TREE_OWN_LINK_CAP 128
/* Before its exits went through the function graph tracer, kprobe.multi kept this much per function and CPU squared. */
#define POOL_BYTES 16
#define POOL_BUDGET (256 << 20)

static bool is_function(const struct target *target)
{
	enum probe_kind kind = target->match->probe.kind;

	return !target->skipped && (kind == PROBE_KERNEL_FUNCTION || kind == PROBE_USER_FUNCTION);
}

static uint64_t pool_cap(const struct plan *plan, bool by_function_graph)
{
	uint32_t cpus = 1;

	if (plan->captures.mode == MODE_ENTRY || by_function_graph)
		return SHARED_LINK_CAP;
	error_free(cpus_possible(plan->host, &cpus));
	return MAX(POOL_BUDGET / POOL_BYTES / ((uint64_t)cpus * cpus), OWN_LINK_CAP);
}

/* Keeps a wide wildcard from slowing the whole machine, or from taking an hour to attach. */
static struct error *check_cap(const struct plan *plan)
{
	uint64_t count = 0, with_own_link = 0, in_pool = 0, cap = plan->request->max_functions;
	const char *cost = "so many hooks slow the whole machine";
	bool by_function_graph = false;

	vec_each (each, &plan->targets) {
		enum mechanism mechanism = (*each)->attachment->mechanism;

		by_function_graph |= (*each)->attachment->returns_by_function_graph;
		if ((*each)->match->members && !by_function_graph &&
		    (*each)->match->member_count > pool_cap(plan, false))
			return error_new("with so many CPUs, hooks on all functions take too much kernel memory");
		count += is_function(*each);
		in_pool += is_function(*each) && mechanism == VIA_KPROBE_MULTI;
		with_own_link += is_function(*each) && mechanism != VIA_KPROBE_MULTI && mechanism != VIA_UPROBE_MULTI &&
				 mechanism != VIA_FENTRY_MULTI;
	}
	if (!cap && with_own_link > OWN_LINK_CAP) {
		cap = OWN_LINK_CAP;
		cost = "this kernel hooks them one by one, which is slow";
	} else if (!cap && in_pool > OWN_LINK_CAP &&
		   pool_cap(plan, by_function_graph) < MIN(in_pool, SHARED_LINK_CAP)) {
		cap = pool_cap(plan, by_function_graph);
		cost = "with so many CPUs, their exit hooks take hundreds of MiB of kernel memory";
	}
	cap = cap ?: SHARED_LINK_CAP;
	if (count <= cap)
		return NULL;
	return error_fix(
		error_new("%" PRIu64 " functions match, more than the cap of %" PRIu64 ": %s", count, cap, cost),
		"narrow the pattern, use --exclude, or pass --max-functions %" PRIu64, count);
}

static uint64_t tree_cap(const struct plan *plan)
{
	if (plan->request->max_functions)
		return plan->request->max_functions;
	return feature_lack(plan->host, FEATURE_KPROBE_MULTI) ? TREE_OWN_LINK_CAP
							      : MIN(pool_cap(plan, false), TREE_CAP);
}

static struct error *find_targets(struct plan *plan, struct host *host, const struct request *request)
{
	struct match_request matching = request_for_matching(request);
	struct error *error;

	*plan = (struct plan){ .host = host, .request = request };
	if (request->tree_depth)
		matching.tree =
			(struct callee_request){ request->tree_depth, tree_cap(plan), &request->paths.followed };
	error = matches_find(&plan->matches, host, matching);
	if (error)
		return error;
	vec_each (each, &plan->matches.all) {
		const struct match *match = *each;
		const struct attachment first = { .mechanism = match->probe.mechanism,
						  .address = match->probe.address,
						  .btf_id = match->btf_id };
		struct target *target = *vec_push(&plan->targets, arena_new(&plan->arena, struct target));

		*target = (struct target){ .skipped = match->refusal, .match = match };
		target_reattach(target, first, &plan->arena);
	}
	return captures_plan(&plan->captures, host, &request->capture, &plan->targets);
}

struct error *plan_list(struct plan *plan, struct host *host, const struct request *request)
{
	struct error *error = find_targets(plan, host, request);

	if (error)
		return error;
	plan_mechanisms(plan);
	return targets_check(&plan->targets);
}

struct error *plan_make(struct plan *plan, struct host *host, const struct request *request)
{
	struct error *error = find_targets(plan, host, request) ?: plan_sources(plan);

	if (error)
		return error;
	plan_mechanisms(plan);
	return targets_check(&plan->targets) ?: check_cap(plan);
}

void plan_free(struct plan *plan)
{
	for (size_t i = 0; i < COUNT_OF(plan->sources); i++)
		if (plan->sources[i])
			plan->sources[i]->kind->close(plan->sources[i]);
	vec_free(&plan->targets);
	captures_free(&plan->captures);
	matches_free(&plan->matches);
	arena_free(&plan->arena);
}
