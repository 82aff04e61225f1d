#include "live/tracer.h"

#include <linux/membarrier.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text.h"
#include "event/encoder.h"
#include "host/features.h"
#include "host/kernel/lines.h"
#include "host/kernel/types.h"
#include "live/process/signals.h"
#include "plan/sources.h"
#include "source/soft/choice.h"

#define SETTLE_MS 50

static struct error *check_machine(struct host *host)
{
	struct type_library *library;
	const char *path;

	return feature_require(host, FEATURE_BPF) ?: kernel_types(host, NULL, &library)
						  ?: host->vmlinux ? kernel_debug_file(host, NULL, &path) : NULL;
}

struct error *tracer_plan(struct tracer *tracer, struct host *host, const struct request *request)
{
	struct error *error = request->command ? command_find(&tracer->command, request->command) : NULL;

	signals_admit();
	error = error ?: request_check_pids(request) ?: check_machine(host) ?: plan_match(&tracer->plan, host, request);
	error = error ?: choose_sources(&tracer->plan, &tracer->lbr);
	return error ?: plan_mechanisms(&tracer->plan) ?: plan_check_cap(&tracer->plan);
}

static struct error *open_ring(struct tracer *tracer, const struct record_sink *sink)
{
	if (!tracer->plan.request->user_stack)
		return ring_open(&tracer->ring, &tracer->loader.maps, sink);
	return unwinder_open(&tracer->unwinder, tracer->plan.host, tracer->loader.settings[SET_COMMAND_ONLY], sink)
		       ?: ring_open(&tracer->ring, &tracer->loader.maps, &tracer->unwinder.sink);
}

/* A module can be unloaded before its last calls are read, and its names go with it. */
static void learn_module_names(const struct plan *plan, struct catalog *catalog)
{
	vec_each (probed, &plan->functions) {
		const struct graph *graph = &(*probed)->graph;

		if ((*probed)->symbol->kind != SYMBOL_KERNEL || !(*probed)->symbol->module)
			continue;
		catalog_symbol(catalog, graph->start);
		for (const struct node *node = graph->nodes; node < graph->nodes + graph->count; node++)
			if (node->target)
				catalog_symbol(catalog, node->target);
	}
}

static const char *refusal_of(void *plan, uint64_t function)
{
	return software_refusal(plan, function);
}

struct error *tracer_attach(struct tracer *tracer, const struct record_sink *sink, struct catalog *catalog)
{
	struct session session = session_for(tracer->plan.request);
	struct error *error;

	if (tracer->lbr)
		session.lbr = *lbr_setup(tracer->lbr);
	else if (session.asked_why && tracer->plan.functions.count)
		session.lbr = lbr_setup_on_offer(tracer->plan.host, session.filter);
	signals_catch();
	raise_descriptor_limit();
	tracer->provider = (struct provider){
		.host = tracer->plan.host, .sink = sink, .refusal_of = refusal_of, .context = &tracer->plan
	};
	catalog_set_provider(catalog, provider_for_catalog(&tracer->provider));
	error = loader_open(&tracer->loader, &tracer->plan) ?: open_ring(tracer, sink);
	if (!error && tracer->stat_sink) {
		error = collector_open(&tracer->collector, &tracer->plan, &tracer->loader.maps, tracer->stat_sink);
		collector_add_settings(&tracer->collector, tracer->loader.settings);
	}
	error = error ?: hooks_attach(&tracer->hooks, &tracer->loader) ?: check_software_paths(&tracer->plan);
	error = error ?: attached_programs_attach(&tracer->programs, &tracer->plan) ?: encode_session(sink, &session);
	vec_each (target, &tracer->plan.targets)
		if (!error && !(*target)->skipped)
			error = encode_probe(sink, &(*target)->probe);
	vec_each (probed, &tracer->plan.functions)
		error = error ?: encode_graph(sink, &(*probed)->graph);
	if (!error)
		learn_module_names(&tracer->plan, catalog);
	return explain_denial(tracer->plan.host, error) ?: check_not_stopped("attaching");
}

static struct error *pass_on_events(struct tracer *tracer)
{
	const struct record_sink *sink = tracer->ring.sink;

	return ring_drain(&tracer->ring) ?: take(tracer->provider.error) ?: sink->flush(sink->context);
}

/* Hooks that saw the state armed may still be running. They run under RCU, and this waits for a grace period. */
static void wait_for_running_hooks(void)
{
	if (syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0))
		poll(NULL, 0, SETTLE_MS);
}

static uint64_t count_skipped_hits(const struct tracer *tracer)
{
	return loader_count_missed(&tracer->loader, BPF_PROG_TYPE_UNSPEC) + hooks_count_missed(&tracer->hooks);
}

static struct error *collect_rows(struct tracer *tracer, bool is_last)
{
	collector_end_epoch(&tracer->collector);
	if (!is_last)
		wait_for_running_hooks();
	return pass_on_events(tracer) ?: collector_empty(&tracer->collector, is_last);
}

static struct error *stream_events(struct tracer *tracer)
{
	uint64_t limit = tracer->plan.request->event_limit;

	while (tracer->loader.maps.state->armed && (!limit || tracer->ring.events < limit)) {
		struct error *error;

		ring_wait(&tracer->ring, tracer->stat_sink ? collector_time_left(&tracer->collector) : UINT64_MAX);
		error = pass_on_events(tracer);
		if (!error && tracer->stat_sink && !collector_time_left(&tracer->collector) &&
		    tracer->loader.maps.state->armed)
			error = collect_rows(tracer, false);
		if (error)
			return error;
		if (tracer->lbr)
			lbr_maintain(tracer->lbr);
	}
	return NULL;
}

static void announce(const struct tracer *tracer)
{
	const struct plan *plan = &tracer->plan;
	cleanup_buffer struct buffer line = { 0 };
	size_t count = plan_traced_count(plan);

	plan_announce(plan);
	vec_each (target, &plan->targets)
		if (count == 1 && !(*target)->skipped && !(*target)->is_implied)
			put_text(&line, (*target)->probe.name);
	if (count > 1)
		put_format(&line, "%zu targets", count);
	if (plan_uses_source(plan, SOURCE_LBR))
		put_format(&line, ", branches from LBR (%u entries)", lbr_setup(tracer->lbr)->depth);
	if (plan->functions.count)
		put_format(&line, ", branches from software (%zu probe%s)", plan_site_count(plan),
			   plural(plan_site_count(plan)));
	if (!plan_uses_source(plan, SOURCE_LBR) && !plan->functions.count && request_shows_calls(plan->request))
		put_text(&line, ", without branches");
	log_notice(plan->host->log, "tracing %s%s", buffer_text(&line), tracer->command.path ? "" : "; Ctrl-C stops");
}

struct error *tracer_run(struct tracer *tracer)
{
	volatile struct shared_state *state = tracer->loader.maps.state;
	const struct record_sink *sink = tracer->ring.sink;
	uint64_t skipped_before = count_skipped_hits(tracer), skipped;
	struct error *error;

	/* Whoever waits for the announcement may act at once, so it comes after arming. */
	state->armed = !tracer->command.path;
	if (tracer->stat_sink)
		collector_start(&tracer->collector);
	announce(tracer);
	error = tracer->command.path ? command_start(&tracer->command, &state->armed) : NULL;
	if (error)
		return error;
	signals_disarm(&state->armed, tracer->command.pid, tracer->plan.request->duration_ns);
	error = stream_events(tracer);
	notice_closed_pipe(tracer->plan.host->log, error);
	state->armed = false;
	skipped = count_skipped_hits(tracer) - skipped_before;
	wait_for_running_hooks();
	error = error ?: tracer->stat_sink ? collect_rows(tracer, true) : pass_on_events(tracer);
	tracer->summary = (struct summary){
		.events = tracer->ring.events,
		.lost = state->lost + tracer->ring.skipped,
		.missed = state->missed + skipped,
		.unmatched = state->unmatched + maps_count_open_frames(&tracer->loader.maps),
		.filter_errors = state->filter_errors,
	};
	if (tracer->stat_sink) {
		if (tracer->summary.lost)
			log_notice(tracer->plan.host->log, "some exemplars were lost; raise --buffer-size");
		tracer->summary.events = tracer->collector.counted;
		tracer->summary.lost = 0;
	}
	loss_notices_give(&tracer->loader, &tracer->hooks.modules, &tracer->summary);
	return error ?: encode_summary(sink, &tracer->summary) ?: sink->flush(sink->context);
}

struct command tracer_close(struct tracer *tracer)
{
	signals_forget();
	attached_programs_detach(&tracer->programs, tracer->plan.host ? tracer->plan.host->log : NULL);
	hooks_detach(&tracer->hooks);
	ring_close(&tracer->ring);
	unwinder_close(&tracer->unwinder);
	collector_close(&tracer->collector);
	loader_close(&tracer->loader);
	if (tracer->lbr)
		lbr_close(tracer->lbr);
	error_free(tracer->provider.error);
	plan_free(&tracer->plan);
	return tracer->command;
}
