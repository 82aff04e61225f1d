#include "plan/preemption.h"

#include "host/kernel/preemption.h"

/* Those of the scheduler are left out: they fire with interrupts off. */
static bool is_on_raw_tracepoint(const struct target *target)
{
	enum mechanism mechanism = target->probe.mechanism;

	return (mechanism == VIA_SYSCALL && !target->takes_syscall_record) || mechanism == VIA_RAW_TRACEPOINT ||
	       mechanism == VIA_BLOCK;
}

static void use_syscall_events(struct plan *plan)
{
	struct error *error = syscall_events_find(plan->host, &plan->syscall_events);

	if (error) {
		error = error_wrap(error, "the perf events of system calls are not preempted, but are out of reach");
		plan->no_syscall_events = error_to_text(error, &plan->arena);
		return;
	}
	vec_each (target, &plan->targets)
		(*target)->takes_syscall_record = (*target)->probe.kind == PROBE_SYSCALL;
}

void plan_for_preemption(struct plan *plan)
{
	bool has_raw_tracepoints = false, has_syscalls = false;

	vec_each (target, &plan->targets) {
		has_raw_tracepoints |= !(*target)->skipped && is_on_raw_tracepoint(*target);
		has_syscalls |= !(*target)->skipped && (*target)->probe.kind == PROBE_SYSCALL;
	}
	plan->preempts = kernel_preempts(plan->host);
	plan->preempts_raw_tracepoints =
		plan->preempts && has_raw_tracepoints && raw_tracepoints_are_preemptible(plan->host);
	if (plan->preempts)
		log_debug(plan->host->log, "the kernel may preempt its own code, so fentry is a last resort");
	if (plan->preempts_raw_tracepoints && has_syscalls)
		use_syscall_events(plan);
}

enum blinding target_blinding(const struct plan *plan, const struct target *target)
{
	if (!plan->preempts || target->probe.kind == PROBE_USER_FUNCTION || target->probe.mechanism == VIA_RUNQ)
		return BLINDED_BY_NOTHING;
	if (mechanism_is_trampoline(target->probe.mechanism))
		return BLINDED_BY_OWN_PROGRAM;
	if (!is_on_raw_tracepoint(target))
		return BLINDED_BY_BUSY_CPU;
	if (plan->preempts_raw_tracepoints)
		return BLINDED_BY_OWN_PROGRAM;
	/* The probes of its path are kprobes. */
	return target->source == SOURCE_SOFT ? BLINDED_BY_BUSY_CPU : BLINDED_BY_NOTHING;
}
