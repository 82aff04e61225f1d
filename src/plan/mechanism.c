/* Chooses the cheapest way to attach that a target allows, and that misses no calls where the kernel preempts. */
#include <errno.h>

#include "host/features.h"
#include "host/kernel/preemption.h"
#include "host/kernel/symbols.h"
#include "match/syscalls.h"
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

static void plan_for_preemption(struct plan *plan)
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
	return source_logs_hits(target->attachment->source) ? BLINDED_BY_BUSY_CPU : BLINDED_BY_NOTHING;
}

/*
 * A trampoline is cheapest per call and spends the fewest LBR entries, but each costs a program load and a text
 * patch. Past these counts kprobe.multi, with one link for all, is the better trade.
 */
#define TRAMPOLINES_MAX 16
#define TRAMPOLINES_MAX_WITH_BRANCHES 128

/* One target while its way of attaching is chosen. */
struct choice {
	const struct plan *plan;
	struct arena *arena;
	struct target *target;
	struct attachment way;
	bool knows_returns, returns_by_function_graph; /* kept from target to target */
};

static void consider(struct choice *choice, struct target *target)
{
	choice->target = target;
	choice->way = *target->attachment;
}

static void settle(const struct choice *choice)
{
	target_reattach(choice->target, choice->way, choice->arena);
}

static bool lacks(const struct choice *choice, enum feature feature)
{
	return feature_lack(choice->plan->host, feature);
}

static const char *lack_text(const struct choice *choice, enum feature feature)
{
	return error_to_text(feature_require(choice->plan->host, feature), choice->arena);
}

static const char *trampoline_obstacle(const struct choice *choice)
{
	const struct match *match = choice->target->match;

	if (lacks(choice, FEATURE_FENTRY))
		return lack_text(choice, FEATURE_FENTRY);
	if (match->no_trampoline || match->program)
		return match->no_trampoline;
	if (!arch.trampoline_obstacle(match->prototype, ARGUMENT_REGISTERS))
		return NULL;
	return arch.trampoline_obstacle(match->prototype,
					lacks(choice, FEATURE_FENTRY_12_ARGUMENTS) ? ARGUMENT_REGISTERS : 12);
}

/* The short way spares a run that needs nothing else of /proc/kallsyms most of its start. */
static bool has_fprobe_return(struct host *host)
{
	static const char *const name = "fprobe_return";
	uint64_t address;

	return !*host->root && kernel_look_up(&name, 1, &address) ? address : kernel_has_symbol(host, name);
}

static void use_kprobe_multi(struct choice *choice)
{
	if (!choice->knows_returns)
		choice->returns_by_function_graph = has_fprobe_return(choice->plan->host);
	choice->knows_returns = true;
	choice->way.mechanism = VIA_KPROBE_MULTI;
	choice->way.returns_by_function_graph = choice->returns_by_function_graph;
}

/* `is_denied` if the machine is in the way of a trampoline, not the function. */
static void fall_back_on_kprobe(struct choice *choice, const char *obstacle, bool is_denied)
{
	struct target *target = choice->target;

	choice->way.mechanism = VIA_KPROBE;
	choice->way.no_trampoline = obstacle;
	if (target->match->program) {
		target->skipped = obstacle;
		return;
	}
	if (lacks(choice, FEATURE_KPROBE) && lacks(choice, FEATURE_KPROBE_MULTI)) {
		target->skipped = arena_printf(choice->arena, "neither fentry (%s) nor a kprobe (%s) can take it",
					       obstacle, lack_text(choice, FEATURE_KPROBE));
		return;
	}
	/* This kind needs no perf event. */
	if (lacks(choice, FEATURE_KPROBE))
		use_kprobe_multi(choice);
	choice->way.is_denied_trampoline = is_denied;
	log_debug(choice->plan->host->log, "using a kprobe for %s: %s", target->match->probe.name, obstacle);
}

/*
 * A kernel that preempts a trampoline's program skips it for other tasks meanwhile, and kprobes run with preemption
 * off. But the way to a kprobe's program would push the call's own branches out of the LBR.
 */
static void avoid_preemption(struct choice *choice)
{
	struct attachment *way = &choice->way;

	if (!choice->plan->preemption.of_kernel || choice->target->match->program || way->source == SOURCE_LBR)
		return;
	/* The software engine's probe on the entry has to run first, which is certain only among kprobes. */
	if (!source_logs_hits(way->source) && !lacks(choice, FEATURE_KPROBE_MULTI))
		use_kprobe_multi(choice);
	else if (!lacks(choice, FEATURE_KPROBE))
		way->mechanism = VIA_KPROBE;
	way->avoids_trampoline = way->mechanism != VIA_FENTRY;
}

static void choose_for_function(struct choice *choice, bool one_link)
{
	const char *obstacle;

	if (choice->target->match->members) {
		use_kprobe_multi(choice);
		if (lacks(choice, FEATURE_KPROBE_MULTI))
			choice->target->skipped = lack_text(choice, FEATURE_KPROBE_MULTI);
		return;
	}
	one_link |= match_is_callee(choice->target->match) && !lacks(choice, FEATURE_KPROBE_MULTI);
	if (one_link && choice->target->match->probe.kind == PROBE_KERNEL_FUNCTION) {
		use_kprobe_multi(choice);
		return;
	}
	choice->way.mechanism = VIA_FENTRY;
	obstacle = trampoline_obstacle(choice);
	if (obstacle)
		fall_back_on_kprobe(choice, obstacle, lacks(choice, FEATURE_FENTRY));
	else
		avoid_preemption(choice);
}

static bool prefers_one_link(const struct plan *plan)
{
	bool has_branches = targets_use_source(&plan->targets, SOURCE_LBR) || targets_log_hits(&plan->targets);
	size_t functions = 0;

	vec_each (target, &plan->targets)
		functions += !(*target)->skipped && (*target)->match->probe.kind == PROBE_KERNEL_FUNCTION &&
			     !match_is_callee((*target)->match);
	return functions > (has_branches ? TRAMPOLINES_MAX_WITH_BRANCHES : TRAMPOLINES_MAX) &&
	       !feature_lack(plan->host, FEATURE_KPROBE_MULTI);
}

static void use_tracepoints(struct choice *choice)
{
	choice->way = (struct attachment){ .mechanism = VIA_SYSCALL,
					   .no_path = choice->way.no_path,
					   .takes_syscall_record = choice->plan->preemption.syscall_events.exit_id };
}

bool plan_has_trampolines_for_syscalls(const struct plan *plan)
{
	size_t count = 0;

	vec_each (target, &plan->targets)
		count += (*target)->match->probe.kind == PROBE_SYSCALL && !(*target)->skipped &&
			 (*target)->match->detail;
	return !count || (count < TRAMPOLINES_MAX && !feature_lack(plan->host, FEATURE_FENTRY));
}

/* By the time of sys_exit, the way to that tracepoint has pushed the call's own branches out of the LBR. */
static void give_syscalls_trampolines(struct choice *choice)
{
	const struct plan *plan = choice->plan;
	bool has_trampolines = plan_has_trampolines_for_syscalls(plan);
	size_t without = 0;

	vec_each (target, &plan->targets) {
		const struct match *match = (*target)->match;
		struct syscall_function function = { 0 };

		if (match->probe.kind != PROBE_SYSCALL || (*target)->skipped ||
		    (*target)->attachment->source != SOURCE_LBR)
			continue;
		consider(choice, *target);
		if (has_trampolines)
			function = syscall_locate(plan->host, match);
		if (function.address && function.btf_id) {
			choice->way = (struct attachment){ VIA_FENTRY, function.address, function.btf_id,
							   .source = SOURCE_LBR,
							   .marks_entry = (*target)->attachment->marks_entry };
		} else {
			use_tracepoints(choice);
			without += !match->is_implied;
		}
		settle(choice);
	}
	if (without && lacks(choice, FEATURE_FENTRY))
		log_notice(plan->host->log,
			   "system calls are shown without branches, unless you give --branch-source soft: the LBR "
			   "needs fentry, and %s",
			   lack_text(choice, FEATURE_FENTRY));
	else if (without)
		log_notice(plan->host->log,
			   "%zu system calls are shown without branches: the LBR needs fentry on each, and serves at "
			   "most %d",
			   without, TRAMPOLINES_MAX - 1);
}

static bool exit_crowds_lbr(const struct plan *plan, const struct target *target)
{
	const struct attachment *way = target->attachment;

	return !target->skipped && way->mechanism == VIA_KPROBE_MULTI && way->source == SOURCE_LBR &&
	       way->returns_by_function_graph && plan->captures.mode != MODE_ENTRY;
}

static void switch_mechanism(struct choice *choice, struct target *target, enum mechanism mechanism)
{
	consider(choice, target);
	choice->way.mechanism = mechanism;
	settle(choice);
}

/* An exit through the function graph tracer takes about 25 entries of the LBR, so any other way is better. */
static void keep_wide_paths(struct choice *choice)
{
	const struct plan *plan = choice->plan;
	size_t left = 0;

	vec_each (target, &plan->targets) {
		if (!exit_crowds_lbr(plan, *target))
			continue;
		consider(choice, *target);
		if (!lacks(choice, FEATURE_FENTRY_MULTI) && !trampoline_obstacle(choice))
			switch_mechanism(choice, *target, VIA_FENTRY_MULTI);
		else
			left++;
	}
	if (!left)
		return;
	if (left > TRAMPOLINES_MAX_WITH_BRANCHES || lacks(choice, FEATURE_KPROBE)) {
		log_notice(plan->host->log,
			   "%zu functions will show almost no path: their exits through kprobe.multi fill the LBR; "
			   "trace at most %d, or give --branch-source soft",
			   left, TRAMPOLINES_MAX_WITH_BRANCHES);
		return;
	}
	vec_each (target, &plan->targets)
		if (exit_crowds_lbr(plan, *target))
			switch_mechanism(choice, *target, VIA_KPROBE);
}

void plan_mechanisms(struct plan *plan)
{
	struct choice choice = { .plan = plan, .arena = &plan->arena };
	bool one_link = prefers_one_link(plan);

	plan_for_preemption(plan);
	vec_each (target, &plan->targets) {
		/* Other kinds have one mechanism, which their matcher has set. */
		if ((*target)->skipped || (*target)->match->probe.kind > PROBE_BPF_FUNCTION)
			continue;
		consider(&choice, *target);
		choose_for_function(&choice, one_link);
		settle(&choice);
	}
	keep_wide_paths(&choice);
	give_syscalls_trampolines(&choice);
}

void plan_fall_back(const struct plan *plan, struct target *target, struct error *refusal, struct arena *arena)
{
	struct choice choice = { .plan = plan, .arena = arena, .target = target, .way = *target->attachment };
	bool is_denied = refusal->code == EPERM || refusal->code == EACCES;
	const char *reason = error_to_text(explain_denial(plan->host, refusal), arena);
	const struct probe *probe = &target->match->probe;
	struct attachment *way = &choice.way;
	bool has_kprobe_left = way->mechanism == VIA_FENTRY_MULTI && !lacks(&choice, FEATURE_KPROBE);

	if (!has_kprobe_left && way->avoids_trampoline && way->mechanism != VIA_FENTRY) {
		log_debug(plan->host->log, "using fentry for %s: %s", probe->name, reason);
		way->mechanism = VIA_FENTRY;
	} else if (!has_kprobe_left && (way->mechanism != VIA_FENTRY || way->avoids_trampoline)) {
		target->skipped = reason;
	} else if (probe->kind == PROBE_SYSCALL) {
		log_notice(plan->host->log, "no path for %s: %s", probe->name, reason);
		use_tracepoints(&choice);
	} else {
		fall_back_on_kprobe(&choice, reason, is_denied);
	}
	settle(&choice);
}
