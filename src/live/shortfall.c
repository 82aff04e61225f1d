#include "live/shortfall.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/text.h"

#define NARROW "trace fewer tasks with --filter-pid, --comm or --cgroup"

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

void shortfall_watch_modules(const struct plan *plan, module_instance_vec *modules)
{
	vec_each (target, &plan->targets) {
		const struct probe *probe = &(*target)->probe;

		if (!(*target)->skipped && probe->kind == PROBE_KERNEL_FUNCTION && probe->module &&
		    !is_watched(modules, probe->module))
			vec_push(modules, { probe->module, module_folder(plan->host, probe->module) });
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

static bool uses_return_probes(const struct plan *plan)
{
	vec_each (target, &plan->targets) {
		enum mechanism mechanism = (*target)->probe.mechanism;

		if (!(*target)->skipped && target_is_paired(plan, *target) &&
		    (mechanism == VIA_KPROBE || (mechanism == VIA_KPROBE_MULTI && !plan->returns_by_function_graph)))
			return true;
	}
	return false;
}

/* The kernel has one count for both of its reasons to skip a hook. */
static void explain_skipped_hooks(const struct loader *loader, const struct summary *summary)
{
	const struct log *log = loader->plan->host->log;

	if (summary->unmatched && (summary->missed || loader->returns_are_scarce) && uses_return_probes(loader->plan))
		log_notice(
			log,
			"exits are lost when more calls are open at once, in any task, than a return probe can await "
			"(%s); --mode entry needs none, nor does fentry (--dry-run shows which targets have it)",
			loader->returns_are_scarce ? "about ten, without tracefs or with so many targets"
						   : "thousands, shared by the targets");
	else if (summary->missed)
		log_notice(log, "the kernel skips a hook while it has interrupted or preempted one on the same CPU; "
				"trace fewer functions, or ones that are called less often and not from interrupts");
}

void shortfall_explain(const struct loader *loader, const module_instance_vec *modules, const struct summary *summary)
{
	const struct host *host = loader->plan->host;

	explain_lack_of_room(host->log, loader->maps.state);
	explain_skipped_hooks(loader, summary);
	vec_each (module, modules)
		if (module_folder(host, module->name) != module->folder)
			log_notice(host->log,
				   "the module %s was unloaded during the run, and its probes with it; "
				   "start lbrtrace again once it is loaded",
				   module->name);
}

void shortfall_explain_closed_pipe(const struct log *log, const struct error *error)
{
	if (error && error->code == EPIPE)
		log_notice(log, "stopped, since the reader has closed the pipe");
}
