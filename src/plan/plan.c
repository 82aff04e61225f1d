#include "plan/plan.h"

#include <bpf/libbpf.h>

#include "codegen/packet.h"
#include "codegen/stat.h"
#include "codegen/values.h"
#include "match/matchers.h"
#include "source/soft/choice.h"
#include "type/errno.h"

#define SKIPS_NAMED_MAX 5

struct target *plan_add_target(struct plan *plan, enum probe_kind kind, const char *name, uint64_t address)
{
	struct target *target = arena_new(&plan->arena, struct target);

	vec_push(&plan->targets, target);
	target->probe = (struct probe){ .id = plan->targets.count, .kind = kind, .name = name, .address = address };
	return target;
}

void target_skip(struct plan *plan, struct target *target, const char *format, ...)
{
	cleanup_free char *reason = xformatted(format);

	if (!target->skipped)
		target->skipped = arena_strdup(&plan->arena, reason);
}

static bool has_one_match(const struct plan *plan)
{
	return plan->targets.count == 1 || plan->targets.items[1]->is_implied;
}

static void require_errno_result(struct plan *plan, struct target *target)
{
	const struct field *result = probe_result(&target->probe);

	target->filters_at_exit = true;
	if (!result)
		target_skip(plan, target, "it returns nothing that --errors could test");
	else if (!type_can_hold_errno(result->type))
		target_skip(plan, target, "it returns %s, which holds no errno for --errors", result->type->name);
}

/* A target that the conditions do not fit is skipped. If they fit none, the first complaint is the error. */
static struct error *apply_conditions(struct plan *plan)
{
	struct error *first = packets_plan(plan);

	if (first)
		return first;
	vec_each (each, &plan->targets) {
		struct target *target = *each;
		struct error *error;

		if (plan->request->errors.enabled)
			require_errno_result(plan, target);
		error = target->skipped ? NULL : values_plan(plan, target);
		if (!error && !target->skipped && plan->request->stat)
			error = stat_compile(plan, target);
		if (!error)
			continue;
		target_skip(plan, target, "%s", error->message);
		first = error_first(first,
				    has_one_match(plan) ? error : error_wrap(error, "for %s", target->probe.name));
	}
	if (first && !plan_traced_count(plan))
		return first;
	error_free(first);
	return plan_check(plan);
}

struct error *plan_match(struct plan *plan, struct host *host, const struct request *request)
{
	const struct {
		const string_vec *words;
		struct error *(*match)(struct plan *plan, const char *word, struct table *seen);
	} kinds[] = {
		{ &request->objects, load_object },
		{ &request->kernel_functions, match_kernel_functions },
		{ &request->programs, match_programs },
		{ &request->xdp_interfaces, match_xdp },
		{ &request->tc_interfaces, match_tc },
		{ &request->user_functions, match_user_functions },
		{ &request->syscalls, match_syscalls },
		{ &request->tracepoints, match_tracepoints },
		{ &request->raw_tracepoints, match_raw_tracepoints },
		{ &request->lsm_hooks, match_lsm_hooks },
		{ &request->waits, match_waits },
	};

	*plan = (struct plan){ .host = host, .request = request, .mode = request->mode };
	if (request->stat)
		plan->stat = *request->stat;
	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		cleanup(table_free) struct table seen = { 0 };

		vec_each (word, kinds[i].words) {
			struct error *error = kinds[i].match(plan, *word, &seen);

			if (error)
				return error;
		}
	}
	return (plan->targets.count ? NULL : match_loaded_objects(plan)) ?: apply_conditions(plan) ?: request->stat ? stat_lay_out(plan) : NULL;
}

struct error *plan_check(const struct plan *plan)
{
	const struct target *first;

	if (plan_traced_count(plan))
		return NULL;
	if (!plan->targets.count)
		return error_new("--exclude removes every match");
	first = plan->targets.items[0];
	if (has_one_match(plan))
		return error_new("cannot trace %s: %s", first->probe.name, first->skipped);
	return error_new("none of the %zu matches can be traced; %s, for one: %s", plan->targets.count,
			 first->probe.name, first->skipped);
}

size_t plan_traced_count(const struct plan *plan)
{
	size_t count = 0;

	vec_each (target, &plan->targets)
		count += !(*target)->skipped && !(*target)->is_implied;
	return count;
}

bool plan_uses_source(const struct plan *plan, enum branch_source source)
{
	vec_each (target, &plan->targets)
		if (!(*target)->skipped && (*target)->source == source)
			return true;
	return false;
}

void plan_announce(const struct plan *plan)
{
	const struct log *log = plan->host->log;
	size_t skipped = 0, doubted = 0;
	bool name_skips, name_doubts;

	vec_each (target, &plan->targets) {
		skipped += (*target)->skipped && !(*target)->is_implied;
		doubted += !(*target)->skipped && (*target)->doubt;
	}
	name_skips = skipped <= SKIPS_NAMED_MAX;
	name_doubts = doubted <= SKIPS_NAMED_MAX;
	vec_each (each, &plan->targets) {
		const struct target *target = *each;

		if (target->no_path && !target->skipped && !target->source)
			log_notice(log, "no path for %s: %s", target->probe.name, target->no_path);
		if (target->skipped)
			(name_skips && !target->is_implied ? log_notice : log_debug)(
				log, "skipping %s: %s", target->probe.name, target->skipped);
		else if (target->doubt)
			(name_doubts ? log_notice : log_debug)(log, "showing raw registers for %s: %s",
							       target->probe.name, target->doubt);
	}
	if (plan->fentry_denial)
		log_notice(log, "using kprobes, which cost more than fentry: %s", plan->fentry_denial);
	if (!name_skips)
		log_notice(log, "skipping %zu of %zu matches; -v or --dry-run says why", skipped, plan->targets.count);
	if (!name_doubts)
		log_notice(log, "showing raw registers for %zu functions whose prototype is uncertain", doubted);
}

bool target_is_paired(const struct plan *plan, const struct target *target)
{
	if (target->is_hit || target->probe.kind == PROBE_WAIT)
		return false;
	if (plan->mode != MODE_EXIT)
		return plan->mode == MODE_BOTH;
	/* Only a trampoline still has the arguments at the exit. */
	return !mechanism_is_trampoline(target->probe.mechanism) || target->source == SOURCE_SOFT ||
	       target->needs_entry;
}

void plan_free(struct plan *plan)
{
	vec_each (pass, &plan->pass_throughs)
		close_indirect(&pass->program);
	vec_each (object, &plan->objects)
		bpf_object__close(*object);
	vec_free(&plan->pass_throughs);
	vec_free(&plan->objects);
	vec_free(&plan->functions);
	chooser_free(plan->chooser);
	vec_free(&plan->ftrace_sites);
	vec_free(&plan->targets);
	buffer_free(&plan->constants);
	arena_free(&plan->arena);
}
