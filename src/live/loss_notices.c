#include "live/loss_notices.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/text.h"
#include "host/kernel/preemption.h"

#define NARROW "trace fewer tasks with --filter-pid, --comm or --cgroup"
#define PREEMPTED "the kernel skips a hook while it has preempted or interrupted a task inside it on the same CPU"

/* 0 if it is not loaded. */
static ino_t module_folder(const struct host *host, const char *name)
{
	cleanup_free char *path = host_path(host, "/sys/module/%s/initstate", name);
	struct stat status;

	return stat(path, &status) ? 0 : status.st_ino;
}

static bool is_watched(const module_instance_vec *modules, const char *name)
{
	vec_each (module, modules)
		if (!strcmp(module->name, name))
			return true;
	return false;
}

void loss_notices_watch_modules(const struct loader *loader, module_instance_vec *modules)
{
	vec_each (target, &loader->targets) {
		const struct probe *probe = &(*target)->match->probe;

		if (!(*target)->skipped && probe->kind == PROBE_KERNEL_FUNCTION && probe->module &&
		    !is_watched(modules, probe->module))
			vec_push(modules, { probe->module, module_folder(loader->host, probe->module) });
	}
}

static void explain_lack_of_room(const struct log *log, const volatile struct shared_state *state)
{
	uint64_t too_deep = state->too_deep, without_frame = state->without_frame, without_log = state->without_log;

	if (too_deep)
		log_notice(log,
			   "%" PRIu64 " call%s began inside %d traced calls of the same task, and went unmatched; "
			   "--mode entry has no such limit",
			   too_deep, plural(too_deep), FRAME_DEPTH_MAX);
	if (without_frame)
		log_notice(log,
			   "%" PRIu64 " call%s went unmatched because too many tasks were in traced calls; " NARROW,
			   without_frame, plural(without_frame));
	if (without_log)
		log_notice(log, "%" PRIu64 " call%s got no path because too many tasks were in traced calls; " NARROW,
			   without_log, plural(without_log));
}

static bool uses_return_probes(const struct loader *loader)
{
	vec_each (target, &loader->targets) {
		enum mechanism mechanism = (*target)->attachment->mechanism;

		if (!(*target)->skipped && target_is_paired(&loader->plan->captures, *target) &&
		    (mechanism == VIA_KPROBE ||
		     (mechanism == VIA_KPROBE_MULTI && !(*target)->attachment->returns_by_function_graph)))
			return true;
	}
	return false;
}

/* Why a target keeps a hook that can be preempted, and what helps; NULL if it has none. */
static const char *preemption_advice(const struct plan *plan, const struct target *target)
{
	if (target->skipped || target_blinding(&plan->preemption, target) != BLINDED_BY_OWN_PROGRAM)
		return NULL;
	if (target->match->program)
		return "a BPF program takes no hook but fentry, so run the load on more CPUs";
	if (target->attachment->source == SOURCE_LBR && mechanism_is_trampoline(target->attachment->mechanism))
		return "the LBR needs fentry, but --branch-source soft and --suppress-lbr do without";
	if (target->attachment->mechanism == VIA_SYSCALL)
		return plan->preemption.no_syscall_events;
	if (target->attachment->mechanism == VIA_RAW_TRACEPOINT)
		return "the hook of -t is not preempted, unlike that of --raw-tracepoint";
	if (target->match->probe.kind == PROBE_WAIT)
		return "these tracepoints have no other hook that gives their arguments";
	return "a kprobe would not be preempted, but the kernel gave none";
}

/* False if the hooks that can be preempted have missed nothing. */
static bool explain_preempted_hooks(const struct loader *loader)
{
	const struct plan *plan = loader->plan;
	bool in_trampolines = loader_count_missed(loader, BPF_PROG_TYPE_TRACING);
	bool in_tracepoints = loader_count_missed(loader, BPF_PROG_TYPE_RAW_TRACEPOINT);
	const char *said = NULL;

	if (!plan->preemption.of_kernel && (in_trampolines || in_tracepoints) && kernel_preempts(loader->host)) {
		log_notice(loader->host->log,
			   PREEMPTED "; it began to preempt during the run, so calls with equal "
				     "arguments may have been joined; a new run chooses other hooks");
		return true;
	}
	vec_each (target, &loader->targets) {
		bool has_missed =
			mechanism_is_trampoline((*target)->attachment->mechanism) ? in_trampolines : in_tracepoints;
		const char *advice = has_missed ? preemption_advice(plan, *target) : NULL;

		if (!advice || advice == said)
			continue;
		log_notice(loader->host->log, PREEMPTED "; %s", advice);
		said = advice;
	}
	return said;
}

static void explain_busy_hooks(const struct loader *loader)
{
	log_notice(loader->host->log,
		   "the kernel skips a hook in an interrupt that lands on one, in the code that one calls, and, "
		   "for kprobes and perf events, while a task on that CPU reads or writes a BPF map%s",
		   targets_traced_count(&loader->targets) > 1
			   ? "; trace fewer targets, or ones that interrupts do not reach"
			   : "");
}

/* A probe has one count for all of the kernel's reasons to skip it. Its program's count is never for lack of room. */
static void explain_skipped_hooks(const struct loader *loader, const struct summary *summary)
{
	const struct log *log = loader->host->log;
	uint64_t doubted = loader->maps.state->doubted;
	uint64_t by_programs = loader_count_missed(loader, BPF_PROG_TYPE_UNSPEC);
	bool lacked_room = summary->unmatched && (summary->missed > by_programs || loader->returns_are_scarce) &&
			   uses_return_probes(loader);

	if (lacked_room)
		log_notice(
			log,
			"exits are lost when more calls are open at once, in any task, than a return probe can await "
			"(%s); --mode entry needs none%s",
			loader->returns_are_scarce ? "about ten, without tracefs or with so many targets"
						   : "thousands, shared by the targets",
			loader->plan->preemption.of_kernel
				? ""
				: ", nor does fentry (--dry-run shows which targets have it)");
	if (summary->missed && (by_programs || !lacked_room) && !explain_preempted_hooks(loader))
		explain_busy_hooks(loader);
	if (doubted)
		log_notice(log,
			   "%" PRIu64 " call%s went unmatched because hooks may have been skipped while %s open, "
			   "so that the exit could be a later call's",
			   doubted, plural(doubted), doubted == 1 ? "it was" : "they were");
}

void loss_notices_give(const struct loader *loader, const module_instance_vec *modules, const struct summary *summary)
{
	const struct host *host = loader->host;

	explain_lack_of_room(host->log, loader->maps.state);
	explain_skipped_hooks(loader, summary);
	vec_each (module, modules)
		if (module_folder(host, module->name) != module->folder)
			log_notice(host->log,
				   "the module %s was unloaded during the run, and its probes with it; "
				   "start lbrtrace again once it is loaded",
				   module->name);
}

void notice_closed_pipe(const struct log *log, const struct error *error)
{
	if (error && error->code == EPIPE)
		log_notice(log, "stopped, since the reader has closed the pipe");
}
