#include "investigate/reinforcement.h"

#include "live/process/signals.h"

/* One short window may be an interrupt's doing. */
#define SHORT_WINDOWS_MAX 2

static void change_to_probes(struct reinforcement *reinforcement, struct tracer *tracer, struct hook_set *set)
{
	const struct plan *first = set->loader.plan;
	const struct log *log = first->host->log;
	struct error *error;

	reinforcement->request = *first->request;
	reinforcement->request.paths.probes_can_come_later = false;
	error = plan_make(&reinforcement->plan, first->host, &reinforcement->request);
	if (!error && !targets_use_source(&reinforcement->plan.targets, SOURCE_SOFT))
		return;
	error = error ?: tracer_replace_hooks(tracer, &reinforcement->plan, &set);
	if (error)
		log_error(stop_signal() ? NULL : log, error, "cannot change from the LBR to probes");
	else
		log_notice(log,
			   "the LBR does not reach back to the deciding conditions, so paths now come from probes");
}

struct error *reinforcement_run(struct reinforcement *reinforcement, struct tracer *tracer, const struct plan *plan,
				const struct record_sink *sink, const struct analyzer *analyzer)
{
	const struct path_request *paths = &plan->request->paths;
	bool may_change =
		paths->probes_can_come_later && paths->source == SOURCE_AUTO && !targets_log_hits(&plan->targets);
	struct hook_set *set;
	struct error *error;

	tracer_connect(tracer, sink, analyzer->catalog);
	error = tracer_add_hooks(tracer, plan, &set) ?: tracer_start(tracer);
	if (error)
		return error;
	while (!error && tracer_is_running(tracer)) {
		if (analyzer->short_windows >= SHORT_WINDOWS_MAX && take(may_change))
			change_to_probes(reinforcement, tracer, set);
		error = tracer_poll(tracer);
	}
	return tracer_finish(tracer, error);
}
