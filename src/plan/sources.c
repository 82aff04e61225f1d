#include "plan/sources.h"

#include "host/kernel/symbols.h"
#include "source/soft/choice.h"
#include "source/soft/follow.h"

/* The LBR is set to record the kernel only. */
static bool is_user(const struct target *target)
{
	return target->probe.kind == PROBE_USER_FUNCTION;
}

static bool takes_lbr(const struct target *target)
{
	return !target->is_implied && !is_user(target);
}

static bool is_bpf(const struct target *target)
{
	return target->program;
}

static bool lacks_source(const struct plan *plan, bool (*counts)(const struct target *target))
{
	vec_each (target, &plan->targets)
		if (!(*target)->skipped && !(*target)->source && !(*target)->is_pathless && counts(*target))
			return true;
	return false;
}

static bool software_can_serve(const struct plan *plan)
{
	return lacks_source(plan, target_takes_probes) && plan->request->mode != MODE_ENTRY &&
	       !plan->request->branch_filter.call_stack;
}

/* The LBR's window often ends before the deciding branch, and has no use for a choice of callees. */
static bool software_comes_first(const struct request *request)
{
	return request->source == SOURCE_SOFT ||
	       (request->source == SOURCE_AUTO && (request->why || request->depth || request->followed.count));
}

static struct error *use_lbr(struct plan *plan, struct lbr **lbr)
{
	struct error *error = lbr_open(plan->host, plan->request->branch_filter, lbr);

	vec_each (target, &plan->targets)
		if (!error && !(*target)->source && !is_user(*target) && !(*target)->is_pathless)
			(*target)->source = SOURCE_LBR;
	return error;
}

static void use_software_if_possible(struct plan *plan)
{
	struct error *error = plan_software(plan);

	if (error)
		log_error(plan->host->log, error, "no paths from the software engine");
}

static void do_without_lbr(struct plan *plan, struct error *lack, bool software_was_tried)
{
	const char *consequence = "no usable LBR, so calls are shown without branches";
	bool wants_paths = software_can_serve(plan) || plan->request->branch_filter.call_stack;

	if (!software_was_tried && software_can_serve(plan))
		use_software_if_possible(plan);
	if (lacks_source(plan, is_bpf)) {
		consequence =
			"no usable LBR, which paths inside BPF programs need, so those are shown without branches";
	} else if (plan->functions.count || !wants_paths) {
		consequence = plan->functions.count ? "no usable LBR, so paths are rebuilt with probes" : consequence;
		/* Little is lacking then, and doctor has the fix. */
		free(take(lack->fix));
	}
	log_error(plan->host->log, lack, consequence);
}

/* No branch in the kernel can be placed or checked without its addresses. */
static struct error *check_addresses(struct plan *plan)
{
	struct error *hidden = lacks_source(plan, takes_lbr) ? kernel_addresses_require(plan->host) : NULL;

	if (!hidden)
		return NULL;
	if (plan->request->source != SOURCE_AUTO)
		return error_wrap(hidden, "cannot show branches in the kernel");
	log_error(plan->host->log, hidden, "no branches in the kernel");
	vec_each (target, &plan->targets)
		(*target)->is_pathless |= !is_user(*target);
	return NULL;
}

static bool is_asked_for(const struct target *target)
{
	return !target->skipped && !target->is_implied;
}

static const char *why_no_path(const struct target *target)
{
	if (target->no_path)
		return target->no_path;
	if (target->probed)
		return "the kernel refuses a probe on its entry";
	return is_bpf(target) ? "paths inside BPF programs need the LBR" : "it is not a function or a system call";
}

struct error *check_software_paths(const struct plan *plan)
{
	const struct target *first = NULL;
	struct error *error;

	if (plan->request->source != SOURCE_SOFT)
		return NULL;
	vec_each (each, &plan->targets) {
		const struct target *target = *each;

		if (!target->skipped && target->source == SOURCE_SOFT && !target->probed->dropped)
			return NULL;
		if (!first && is_asked_for(target))
			first = target;
	}
	if (!first)
		return NULL;
	if (plan_traced_count(plan) == 1)
		error = error_new("the software engine has no path for %s: %s", first->probe.name, why_no_path(first));
	else
		error = error_new("the software engine has no path for any of the %zu targets; %s, for one: %s",
				  plan_traced_count(plan), first->probe.name, why_no_path(first));
	return error_fix(error, "drop --branch-source soft, to use the LBR or to go without branches");
}

static struct error *insist_on_software(struct plan *plan)
{
	struct error *error = software_can_serve(plan) ? plan_software(plan) : NULL;

	if (error)
		return error_wrap(error, "the software engine cannot run");
	error = check_software_paths(plan);
	if (!error && lacks_source(plan, is_bpf))
		log_notice(plan->host->log,
			   "paths inside BPF programs need the LBR, so those are shown without branches");
	return error;
}

struct error *choose_sources(struct plan *plan, struct lbr **lbr)
{
	const struct request *request = plan->request;
	bool software_first = software_comes_first(request);
	struct error *error = request->source == SOURCE_NONE ? NULL : plan_check_followed(plan) ?: check_addresses(plan);

	if (error || request->source == SOURCE_NONE)
		return error;
	if (request->source == SOURCE_SOFT)
		return insist_on_software(plan);
	if (request->source == SOURCE_LBR && lacks_source(plan, is_user)) {
		if (!lacks_source(plan, takes_lbr))
			return error_fix(error_new("the LBR is used for kernel code only"),
					 "drop --branch-source, and probes give the paths of user functions");
		log_notice(plan->host->log, "the LBR is used for kernel code only, so user functions have no branches");
	}
	if (software_first && software_can_serve(plan))
		use_software_if_possible(plan);
	error = lacks_source(plan, takes_lbr) ? use_lbr(plan, lbr) : NULL;
	if (!error && request->source == SOURCE_AUTO && !software_first && lacks_source(plan, is_user) &&
	    software_can_serve(plan))
		use_software_if_possible(plan);
	if (error && request->source == SOURCE_LBR)
		return error_wrap(error, "no usable LBR");
	if (error)
		do_without_lbr(plan, error, software_first);
	return NULL;
}
