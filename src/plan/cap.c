/* Keeps a wide wildcard from slowing the whole machine, or from taking an hour to attach. */
#include <inttypes.h>

#include "host/cpus.h"
#include "plan/plan.h"

#define SHARED_LINK_CAP 4096
/* Each of these costs a text patch, and a grace period when it is removed. */
#define OWN_LINK_CAP 512
/* Before its exits went through the function graph tracer, kprobe.multi kept this much per function and CPU squared. */
#define POOL_BYTES 16
#define POOL_BUDGET (256 << 20)

static bool is_function(const struct target *target)
{
	enum probe_kind kind = target->probe.kind;

	return !target->skipped && (kind == PROBE_KERNEL_FUNCTION || kind == PROBE_USER_FUNCTION);
}

static uint64_t pool_cap(const struct plan *plan)
{
	uint32_t cpus = 1;

	if (plan->mode == MODE_ENTRY || plan->returns_by_function_graph)
		return SHARED_LINK_CAP;
	error_free(cpus_possible(plan->host, &cpus));
	return MAX(POOL_BUDGET / POOL_BYTES / ((uint64_t)cpus * cpus), OWN_LINK_CAP);
}

struct error *plan_check_cap(const struct plan *plan)
{
	uint64_t count = 0, with_own_link = 0, in_pool = 0, cap = plan->request->max_functions;
	const char *cost = "so many hooks slow the whole machine";

	vec_each (each, &plan->targets) {
		enum mechanism mechanism = (*each)->probe.mechanism;

		count += is_function(*each);
		in_pool += is_function(*each) && mechanism == VIA_KPROBE_MULTI;
		with_own_link += is_function(*each) && mechanism != VIA_KPROBE_MULTI && mechanism != VIA_UPROBE_MULTI &&
				 mechanism != VIA_FENTRY_MULTI;
	}
	if (!cap && with_own_link > OWN_LINK_CAP) {
		cap = OWN_LINK_CAP;
		cost = "this kernel hooks them one by one, which is slow";
	} else if (!cap && in_pool > OWN_LINK_CAP && pool_cap(plan) < MIN(in_pool, SHARED_LINK_CAP)) {
		cap = pool_cap(plan);
		cost = "with so many CPUs, their exit hooks take hundreds of MiB of kernel memory";
	}
	cap = cap ?: SHARED_LINK_CAP;
	if (count <= cap)
		return NULL;
	return error_fix(
		error_new("%" PRIu64 " functions match, more than the cap of %" PRIu64 ": %s", count, cap, cost),
		"narrow the pattern, use --exclude, or pass --max-functions %" PRIu64, count);
}
