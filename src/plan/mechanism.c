/* Chooses the cheapest way to attach that a target allows, and that misses no calls on this kernel. */
#include <errno.h>

#include "host/features.h"
#include "host/kernel/symbols.h"
#include "match/syscalls.h"
#include "plan/plan.h"
#include "plan/preemption.h"

/*
 * A trampoline is cheapest per call and spends the fewest LBR entries, but each costs a program load and a text
 * patch. Past these counts kprobe.multi, with one link for all, is the better trade.
 */
#define TRAMPOLINES_MAX 16
#define TRAMPOLINES_MAX_WITH_BRANCHES 128

static const char *lack_text(struct plan *plan, enum feature feature)
{
	return error_to_text(feature_require(plan->host, feature), &plan->arena);
}

static const char *trampoline_obstacle(struct plan *plan, const struct target *target)
{
	if (feature_lack(plan->host, FEATURE_FENTRY))
		return lack_text(plan, FEATURE_FENTRY);
	if (target->no_trampoline || target->program)
		return target->no_trampoline;
	if (!convention_trampoline_obstacle(target->prototype, ARGUMENT_REGISTERS))
		return NULL;
	return convention_trampoline_obstacle(
		target->prototype, feature_lack(plan->host, FEATURE_FENTRY_12_ARGUMENTS) ? ARGUMENT_REGISTERS : 12);
}

static void use_kprobe_multi(struct plan *plan, struct target *target)
{
	target->probe.mechanism = VIA_KPROBE_MULTI;
	if (!plan->uses_kprobe_multi)
		plan->returns_by_function_graph = kernel_has_symbol(plan->host, "fprobe_return");
	plan->uses_kprobe_multi = true;
}

/* `is_denied` if the machine is in the way of a trampoline, not the function. */
static void fall_back_on_kprobe(struct plan *plan, struct target *target, bool is_denied)
{
	const struct error *lack = target->program ? NULL : feature_lack(plan->host, FEATURE_KPROBE);

	target->probe.mechanism = VIA_KPROBE;
	if (target->program) {
		target_skip(plan, target, "%s", target->no_trampoline);
		return;
	}
	if (lack && feature_lack(plan->host, FEATURE_KPROBE_MULTI)) {
		target_skip(plan, target, "neither fentry (%s) nor a kprobe (%s) can take it", target->no_trampoline,
			    lack_text(plan, FEATURE_KPROBE));
		return;
	}
	/* This kind needs no perf event. */
	if (lack)
		use_kprobe_multi(plan, target);
	if (is_denied)
		plan->fentry_denial = target->no_trampoline;
	log_debug(plan->host->log, "using a kprobe for %s: %s", target->probe.name, target->no_trampoline);
}

/*
 * A kernel that preempts a trampoline's program skips it for other tasks meanwhile, and kprobes run with preemption
 * off. But the way to a kprobe's program would push the call's own branches out of the LBR.
 */
static void avoid_preemption(struct plan *plan, struct target *target)
{
	if (!plan->preempts || target->program || target->source == SOURCE_LBR)
		return;
	/* The software engine's probe on the entry has to run first, which is certain only among kprobes. */
	if (target->source != SOURCE_SOFT && !feature_lack(plan->host, FEATURE_KPROBE_MULTI))
		use_kprobe_multi(plan, target);
	else if (!feature_lack(plan->host, FEATURE_KPROBE))
		target->probe.mechanism = VIA_KPROBE;
	target->avoids_trampoline = target->probe.mechanism != VIA_FENTRY;
}

static bool prefers_one_link(struct plan *plan)
{
	bool has_branches = plan_uses_source(plan, SOURCE_LBR) || plan_uses_source(plan, SOURCE_SOFT);
	size_t functions = 0;

	vec_each (target, &plan->targets)
		functions += !(*target)->skipped && (*target)->probe.kind == PROBE_KERNEL_FUNCTION;
	return functions > (has_branches ? TRAMPOLINES_MAX_WITH_BRANCHES : TRAMPOLINES_MAX) &&
	       !feature_lack(plan->host, FEATURE_KPROBE_MULTI);
}

static void use_tracepoints(const struct plan *plan, struct target *target)
{
	target->probe.mechanism = VIA_SYSCALL;
	target->takes_syscall_record = plan->syscall_events.exit_id;
	target->probe.address = 0;
	target->source = SOURCE_NONE;
}

/* By the time of sys_exit, the way to that tracepoint has pushed the call's own branches out of the LBR. */
static void give_syscalls_trampolines(struct plan *plan)
{
	size_t count = 0, without = 0;

	vec_each (target, &plan->targets)
		count += (*target)->probe.kind == PROBE_SYSCALL && !(*target)->skipped && (*target)->detail;
	vec_each (each, &plan->targets) {
		struct target *target = *each;

		if (target->probe.kind != PROBE_SYSCALL || target->skipped || target->source != SOURCE_LBR)
			continue;
		if (count < TRAMPOLINES_MAX && !feature_lack(plan->host, FEATURE_FENTRY) &&
		    syscall_locate(plan, target) && target->btf_id) {
			target->probe.mechanism = VIA_FENTRY;
			target->takes_syscall_record = false;
			target->needs_entry = true;
		} else {
			use_tracepoints(plan, target);
			without += !target->is_implied;
		}
	}
	if (without && feature_lack(plan->host, FEATURE_FENTRY))
		log_notice(plan->host->log,
			   "system calls are shown without branches, unless you give --branch-source soft: the LBR "
			   "needs fentry, and %s",
			   lack_text(plan, FEATURE_FENTRY));
	else if (without)
		log_notice(plan->host->log,
			   "%zu system calls are shown without branches: the LBR needs fentry on each, and serves at "
			   "most %d",
			   without, TRAMPOLINES_MAX - 1);
}

static bool exit_crowds_lbr(const struct plan *plan, const struct target *target)
{
	return !target->skipped && target->probe.mechanism == VIA_KPROBE_MULTI && target->source == SOURCE_LBR &&
	       plan->returns_by_function_graph && plan->mode != MODE_ENTRY;
}

/* An exit through the function graph tracer takes about 25 entries of the LBR, so any other way is better. */
static void keep_wide_paths(struct plan *plan)
{
	size_t left = 0;

	vec_each (each, &plan->targets) {
		struct target *target = *each;

		if (!exit_crowds_lbr(plan, target))
			continue;
		if (!feature_lack(plan->host, FEATURE_FENTRY_MULTI) && !trampoline_obstacle(plan, target))
			target->probe.mechanism = VIA_FENTRY_MULTI;
		else
			left++;
	}
	if (!left)
		return;
	if (left > TRAMPOLINES_MAX_WITH_BRANCHES || feature_lack(plan->host, FEATURE_KPROBE)) {
		log_notice(plan->host->log,
			   "%zu functions will show almost no path: their exits through kprobe.multi fill the LBR; "
			   "trace at most %d, or give --branch-source soft",
			   left, TRAMPOLINES_MAX_WITH_BRANCHES);
		return;
	}
	vec_each (target, &plan->targets)
		if (exit_crowds_lbr(plan, *target))
			(*target)->probe.mechanism = VIA_KPROBE;
}

struct error *plan_mechanisms(struct plan *plan)
{
	bool one_link = prefers_one_link(plan);

	plan_for_preemption(plan);
	vec_each (each, &plan->targets) {
		struct target *target = *each;

		/* Other kinds have one mechanism, which their matcher has set. */
		if (target->skipped || target->probe.kind > PROBE_BPF_FUNCTION)
			continue;
		if (one_link && target->probe.kind == PROBE_KERNEL_FUNCTION) {
			use_kprobe_multi(plan, target);
			continue;
		}
		target->probe.mechanism = VIA_FENTRY;
		target->no_trampoline = trampoline_obstacle(plan, target);
		if (target->no_trampoline)
			fall_back_on_kprobe(plan, target, feature_lack(plan->host, FEATURE_FENTRY));
		else
			avoid_preemption(plan, target);
	}
	keep_wide_paths(plan);
	give_syscalls_trampolines(plan);
	return plan_check(plan);
}

void plan_demote(struct plan *plan, struct target *target, struct error *refusal)
{
	bool is_denied = refusal->code == EPERM || refusal->code == EACCES;
	const char *reason = error_to_text(explain_denial(plan->host, refusal), &plan->arena);

	if (target->probe.mechanism == VIA_FENTRY_MULTI && !feature_lack(plan->host, FEATURE_KPROBE)) {
		target->no_trampoline = reason;
		fall_back_on_kprobe(plan, target, is_denied);
		return;
	}
	if (target->avoids_trampoline && target->probe.mechanism != VIA_FENTRY) {
		log_debug(plan->host->log, "using fentry for %s: %s", target->probe.name, reason);
		target->probe.mechanism = VIA_FENTRY;
		return;
	}
	if (target->probe.mechanism != VIA_FENTRY || target->avoids_trampoline) {
		target_skip(plan, target, "%s", reason);
		return;
	}
	if (target->probe.kind == PROBE_SYSCALL) {
		log_notice(plan->host->log, "no path for %s: %s", target->probe.name, reason);
		use_tracepoints(plan, target);
		return;
	}
	target->no_trampoline = reason;
	fall_back_on_kprobe(plan, target, is_denied);
}
