/* Where each target's branches come from, and what the user is told when that is not the first choice. */
#include "host/kernel/symbols.h"
#include "plan/plan.h"
#include "source/breakpoints/breakpoints.h"
#include "source/soft/follow.h"

struct choice {
	struct plan *plan;
	const struct path_request *request;
	const struct log *log;
	target_vec open; /* the targets that want a path and may get one */
};

static bool is_user(const struct match *match)
{
	return match->probe.kind == PROBE_USER_FUNCTION;
}

static bool is_bpf(const struct match *match)
{
	return match->program;
}

static bool lacks_source(const struct choice *choice, bool (*counts)(const struct match *match))
{
	vec_each (target, &choice->open)
		if (!(*target)->attachment->source && counts((*target)->match))
			return true;
	return false;
}

static bool software_can_serve(const struct choice *choice)
{
	return lacks_source(choice, soft_source.suits) && choice->plan->request->capture.mode != MODE_ENTRY &&
	       !choice->request->branch_filter.call_stack;
}

static struct error *use(struct choice *choice, const struct source_kind *kind)
{
	struct plan *plan = choice->plan;
	struct source **source = &plan->sources[kind->id];
	struct error *error = *source ? NULL : kind->open(plan->host, choice->request, source);

	return error ?: kind->cover(*source, &choice->open, &plan->arena);
}

static void use_software_if_possible(struct choice *choice)
{
	struct error *error = software_can_serve(choice) ? use(choice, &soft_source) : NULL;

	if (error)
		log_error(choice->log, error, "no paths from the software engine");
}

static bool breakpoints_can_serve(const struct choice *choice)
{
	return choice->plan->request->capture.mode != MODE_ENTRY && !choice->request->branch_filter.call_stack;
}

static bool lacks_path_by_breakpoints(const struct choice *choice)
{
	struct error *error = lacks_source(choice, is_bpf) && breakpoints_can_serve(choice)
				      ? breakpoint_source.cover(choice->plan->sources[SOURCE_BREAKPOINTS],
								&choice->open, &choice->plan->arena)
				      : NULL;

	if (error)
		log_error(choice->log, error, "no paths from breakpoints");
	return lacks_source(choice, is_bpf);
}

/* The kernel takes no probes in them. */
static void watch_syscall_bodies(const struct choice *choice)
{
	struct source *const *sources = choice->plan->sources;
	struct error *error = breakpoints_cover_bodies(sources[SOURCE_BREAKPOINTS], sources[SOURCE_SOFT]);

	if (error)
		log_error(choice->log, error, "no paths inside the system calls that take no probes");
	choice->plan->has_watched_bodies = breakpoints_are_used(sources[SOURCE_BREAKPOINTS]);
}

static void do_without_lbr(struct choice *choice, struct error *lack, bool software_was_tried)
{
	const char *consequence = "no usable LBR, so calls are shown without branches";
	bool wants_paths = software_can_serve(choice) || choice->request->branch_filter.call_stack, has_probes;

	if (!software_was_tried)
		use_software_if_possible(choice);
	has_probes = targets_use_source(&choice->open, SOURCE_SOFT);
	if (lacks_path_by_breakpoints(choice)) {
		consequence = "no usable LBR, so some BPF programs are shown without branches";
	} else if (targets_log_hits(&choice->open) || !wants_paths) {
		if (targets_log_hits(&choice->open))
			consequence = has_probes ? "no usable LBR, so paths are rebuilt with probes"
						 : "no usable LBR, so paths come from breakpoints";
		/* Little is lacking then, and doctor has the fix. */
		free(take(lack->fix));
	}
	log_error(choice->log, lack, consequence);
}

/* No branch in the kernel can be placed or checked without its addresses. */
static struct error *check_addresses(struct choice *choice)
{
	struct error *hidden =
		lacks_source(choice, lbr_source.suits) ? kernel_addresses_require(choice->plan->host) : NULL;
	size_t kept = 0;

	if (!hidden)
		return NULL;
	if (choice->request->source != SOURCE_AUTO)
		return error_wrap(hidden, "cannot show branches in the kernel");
	log_error(choice->log, hidden, "no branches in the kernel");
	vec_each (target, &choice->open)
		if (is_user((*target)->match))
			choice->open.items[kept++] = *target;
	choice->open.count = kept;
	return NULL;
}

static const char *why_no_path(const struct target *target)
{
	if (target->attachment->no_path)
		return target->attachment->no_path;
	return is_bpf(target->match) ? "BPF programs take no probes" : "it is not a function or a system call";
}

struct error *plan_check_paths(const struct plan *plan, const target_vec *targets)
{
	size_t count = targets_traced_count(targets);
	const struct target *first = NULL;
	struct error *error;

	if (plan->request->paths.source != SOURCE_SOFT)
		return NULL;
	vec_each (each, targets) {
		const struct target *target = *each;

		if (!target->skipped && target->attachment->source == SOURCE_SOFT && !target->attachment->no_path)
			return NULL;
		if (!first && !target->skipped && !target->match->is_implied)
			first = target;
	}
	if (!first)
		return NULL;
	if (count == 1)
		error = error_new("the software engine has no path for %s: %s", first->match->probe.name,
				  why_no_path(first));
	else
		error = error_new("the software engine has no path for any of the %zu targets; %s, for one: %s", count,
				  first->match->probe.name, why_no_path(first));
	return error_fix(error, "drop --branch-source soft, to use the LBR or breakpoints");
}

static struct error *insist_on_software(struct choice *choice)
{
	struct error *error = software_can_serve(choice) ? use(choice, &soft_source) : NULL;

	if (error)
		return error_wrap(error, "the software engine cannot run");
	error = plan_check_paths(choice->plan, &choice->plan->targets);
	if (!error && lacks_source(choice, is_bpf))
		log_notice(choice->log, "BPF programs take no probes, so those are shown without branches");
	return error;
}

static struct error *insist_on_breakpoints(struct choice *choice)
{
	struct error *error = use(choice, &breakpoint_source);

	if (error)
		return error_wrap(error, "no usable breakpoints");
	if (!choice->open.count || targets_use_source(&choice->open, SOURCE_BREAKPOINTS))
		return NULL;
	return error_fix(error_new("breakpoints cannot watch %s: %s", choice->open.items[0]->match->probe.name,
				   choice->open.items[0]->attachment->no_path
					   ?: "it is not a kernel function, a system call or a BPF program"),
			 "drop --branch-source breakpoints");
}

static struct error *insist_on_lbr(struct choice *choice)
{
	bool has_user_functions = lacks_source(choice, is_user);
	struct error *error;

	if (!lacks_source(choice, lbr_source.suits) && has_user_functions)
		return error_fix(error_new("the LBR is used for kernel code only"),
				 "drop --branch-source, and probes give the paths of user functions");
	if (has_user_functions)
		log_notice(choice->log, "the LBR is used for kernel code only, so user functions have no branches");
	error = lacks_source(choice, lbr_source.suits) ? use(choice, &lbr_source) : NULL;
	return error ? error_wrap(error, "no usable LBR") : NULL;
}

static bool starts_with_lbr(const struct choice *choice)
{
	const struct path_request *request = choice->request;

	return request->why && request->probes_can_come_later && !request->needs_raw_lbr && !request->depth &&
	       !request->followed.count && !choice->plan->request->tree_depth &&
	       lacks_source(choice, lbr_source.suits) && plan_has_trampolines_for_syscalls(choice->plan);
}

static void take_what_works(struct choice *choice)
{
	const struct path_request *request = choice->request;
	/* The LBR's window may end before the deciding branch, and has no use for a choice of callees. */
	bool software_first = request->why || request->depth || request->followed.count;
	bool has_tree = choice->plan->request->tree_depth;
	struct error *lack;

	/* No window holds every branch of a call. */
	if (request->continuous) {
		use_software_if_possible(choice);
		lacks_path_by_breakpoints(choice);
		return;
	}
	if (starts_with_lbr(choice))
		error_free(use(choice, &lbr_source));
	if (software_first || has_tree)
		use_software_if_possible(choice);
	/* The hooks of callees would fill the LBR. */
	if (has_tree)
		return;
	lack = lacks_source(choice, lbr_source.suits) ? use(choice, &lbr_source) : NULL;
	if (lack)
		do_without_lbr(choice, lack, software_first);
	else if (!software_first && lacks_source(choice, is_user))
		use_software_if_possible(choice);
}

struct error *plan_sources(struct plan *plan)
{
	struct choice choice = { plan, &plan->request->paths, plan->host->log, { 0 } };
	enum branch_source wanted = choice.request->source;
	struct error *error;

	/* The chains of a survey have to know which functions take no probes. */
	if (wanted == SOURCE_NONE && plan->request->targets.surveys)
		return soft_source.open(plan->host, choice.request, &plan->sources[SOURCE_SOFT]);
	if (wanted == SOURCE_NONE)
		return NULL;
	vec_each (target, &plan->targets)
		if (!(*target)->skipped && !(*target)->match->is_pathless)
			vec_push(&choice.open, *target);
	/* These cost nothing until they are asked about a function, as hints ask in any run. */
	error = soft_source.open(plan->host, choice.request, &plan->sources[SOURCE_SOFT])
			?: breakpoint_source.open(plan->host, choice.request, &plan->sources[SOURCE_BREAKPOINTS]);
	if (!error)
		error = check_followed(plan->host, &plan->targets, &choice.request->followed)
				?: check_addresses(&choice);
	if (!error && wanted == SOURCE_AUTO)
		take_what_works(&choice);
	else if (!error && wanted == SOURCE_BREAKPOINTS)
		error = insist_on_breakpoints(&choice);
	else if (!error)
		error = wanted == SOURCE_SOFT ? insist_on_software(&choice) : insist_on_lbr(&choice);
	if (!error && wanted == SOURCE_AUTO && !choice.request->aims_breakpoints &&
	    targets_use_source(&choice.open, SOURCE_SOFT))
		watch_syscall_bodies(&choice);
	vec_free(&choice.open);
	return error;
}

const char *plan_probe_refusal(const struct plan *plan, uint64_t function)
{
	struct source *source = plan->sources[SOURCE_SOFT];

	return source ? source->kind->refusal(source, function) : NULL;
}
