/* What it means for a plan that the kernel preempts. */
#include "host/kernel/preemption.h"
#include "plan/plan.h"

/* Those of the scheduler are left out: they fire with interrupts off. */
static bool is_on_raw_tracepoint(const struct target *target)
{
	enum mechanism mechanism = target->attachment->mechanism;

	return (mechanism == VIA_SYSCALL && !target->attachment->takes_syscall_record) ||
	       mechanism == VIA_RAW_TRACEPOINT || mechanism == VIA_BLOCK;
}

static void use_syscall_events(struct plan *plan)
{
	struct error *error = syscall_events_find(plan->host, &plan->preemption.syscall_events);

	if (error) {
		error = error_wrap(error, "the perf events of system calls are not preempted, but are out of reach");
		plan->preemption.no_syscall_events = error_to_text(error, &plan->arena);
		return;
	}
	vec_each (target, &plan->targets) {
		struct attachment way = *(*target)->attachment;

		way.takes_syscall_record = true;
		if ((*target)->match->probe.kind == PROBE_SYSCALL)
			target_reattach(*target, way, &plan->arena);
	}
}

void plan_for_preemption(struct plan *plan)
{
	struct preemption *preemption = &plan->preemption;
	bool has_raw_tracepoints = false, has_syscalls = false;

	vec_each (target, &plan->targets) {
		has_raw_tracepoints |= !(*target)->skipped && is_on_raw_tracepoint(*target);
		has_syscalls |= !(*target)->skipped && (*target)->match->probe.kind == PROBE_SYSCALL;
	}
	preemption->of_kernel = kernel_preempts(plan->host);
	preemption->of_raw_tracepoints =
		preemption->of_kernel && has_raw_tracepoints && raw_tracepoints_are_preemptible(plan->host);
	if (preemption->of_kernel)
		log_debug(plan->host->log, "the kernel may preempt its own code, so fentry is a last resort");
	if (preemption->of_raw_tracepoints && has_syscalls)
		use_syscall_events(plan);
}

enum blinding target_blinding(const struct preemption *preemption, const struct target *target)
{
	if (!preemption->of_kernel || target->match->probe.kind == PROBE_USER_FUNCTION ||
	    target->attachment->mechanism == VIA_RUNQ)
		return BLINDED_BY_NOTHING;
	if (mechanism_is_trampoline(target->attachment->mechanism))
		return BLINDED_BY_OWN_PROGRAM;
	if (!is_on_raw_tracepoint(target))
		return BLINDED_BY_BUSY_CPU;
	if (preemption->of_raw_tracepoints)
		return BLINDED_BY_OWN_PROGRAM;
	/* The probes of its path are kprobes. */
	return target->attachment->source == SOURCE_SOFT ? BLINDED_BY_BUSY_CPU : BLINDED_BY_NOTHING;
}
