#include "live/tracer.h"

#include <linux/membarrier.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "abi/trail.h"
#include "base/clock.h"
#include "event/encoder.h"
#include "host/features.h"
#include "host/kernel/lines.h"
#include "host/kernel/types.h"
#include "live/attach/clsact.h"
#include "live/process/signals.h"

#define SETTLE_MS 50
#define OVERHEAD_WITH_AUTO 0.05
/* Events may come faster than they are handled, and the run still has to be steered and to end. */
#define POLL_NS_MAX (500 * NS_PER_MS)

struct error *tracer_open(struct tracer *tracer, struct host *host, const struct request *request)
{
	struct error *error = request->tasks.command ? command_find(&tracer->command, request->tasks.command) : NULL;
	struct type_library *library;
	const char *path;

	tracer->request = request;
	tracer->commons =
		(struct commons){ .host = host, .tasks = &request->tasks, .event_limit = request->event_limit };
	tracer->overhead.limit = request->paths.max_overhead;
	if (!(tracer->overhead.limit > 0) && request->paths.source == SOURCE_AUTO)
		tracer->overhead.limit = OVERHEAD_WITH_AUTO;
	signals_admit();
	host->cannot_wait = run_cannot_wait;
	if (!error)
		error = request_check_pids(request) ?: feature_require(host, FEATURE_BPF) ?: kernel_types(host, NULL, &library);
	return error || !host->vmlinux ? error : kernel_debug_file(host, NULL, &path);
}

static const char *refusal_of(void *context, uint64_t function)
{
	const struct tracer *tracer = context;
	const char *refusal = NULL;

	vec_each (set, &tracer->sets)
		refusal = refusal ?: plan_probe_refusal((*set)->loader.plan, function);
	return refusal;
}

void tracer_connect(struct tracer *tracer, const struct record_sink *sink, struct catalog *catalog)
{
	tracer->catalog = catalog;
	tracer->provider = (struct provider){
		.host = tracer->commons.host, .sink = sink, .refusal_of = refusal_of, .context = tracer
	};
	catalog_set_provider(catalog, provider_for_catalog(&tracer->provider));
}

static struct error *open_commons(struct tracer *tracer)
{
	struct commons *commons = &tracer->commons;
	struct error *error;

	signals_catch();
	raise_descriptor_limit();
	error = maps_open_for_run(&commons->maps, commons->tasks);
	if (!error && tracer->request->capture.tracks_packets)
		error = maps_add_packets(&commons->maps);
	if (!error)
		error = templates_open(&commons->templates, kernel_types_substitute(commons->host),
				       tracer->request->targets.waits.count, request_reads_packets(tracer->request));
	if (error)
		return error;
	kprobe_events_sweep(commons->host);
	clsact_sweep(commons->host->log);
	return loader_open(&tracer->housekeeper, commons, NULL, 0)
		       ?: hooks_follow_command(&tracer->housekeeping, &tracer->housekeeper);
}

static struct error *open_ring(struct tracer *tracer)
{
	const struct record_sink *sink = tracer->provider.sink;
	struct error *error = NULL;

	if (tracer->request->capture.user_stack) {
		error = unwinder_open(&tracer->unwinder, tracer->commons.host,
				      tracer->housekeeper.settings[SET_COMMAND_ONLY], sink);
		sink = &tracer->unwinder.sink;
	}
	return error ?: ring_open(&tracer->ring, &tracer->commons.maps, sink);
}

/* A later plan may be the first to know of an LBR. */
static struct error *write_session(const struct tracer *tracer, const struct plan *plan)
{
	const struct session *known = catalog_session(tracer->catalog);
	struct session session = tracer->probe_ids ? *known : session_for(tracer->request);

	for (enum branch_source id = SOURCE_LBR; id < SOURCE_AUTO; id++)
		if (targets_use_source(&plan->targets, id) && plan->sources[id]->kind->introduce)
			plan->sources[id]->kind->introduce(plan->sources[id], &session);
	if (tracer->probe_ids && session.lbr.depth == known->lbr.depth)
		return NULL;
	return encode_session(tracer->provider.sink, &session);
}

static struct arming arming_of(struct tracer *tracer)
{
	return (struct arming){ .sink = tracer->provider.sink,
				.catalog = tracer->catalog,
				.next_site = &tracer->sites };
}

static struct error *attach(struct tracer *tracer, struct hook_set *set, const struct plan *plan)
{
	struct loader *loader = &set->loader;
	struct error *error = loader_open(loader, &tracer->commons, plan, tracer->probe_ids + 1);

	if (!error && !tracer->ring.buffer)
		error = open_ring(tracer);
	if (!error && tracer->stat_sink) {
		error = collector_open(&tracer->collector, loader, tracer->stat_sink);
		collector_add_settings(&tracer->collector, loader->settings);
	}
	if (error)
		return error;
	loss_notices_watch_modules(loader, &set->modules);
	error = hooks_attach(&set->hooks, loader) ?: write_session(tracer, plan);
	if (error)
		return error;
	tracer->probe_ids += plan->targets.count;
	error = hook_set_describe(set, tracer->provider.sink) ?: hook_set_arm_sources(set, arming_of(tracer));
	return error ?: attached_programs_attach(&set->programs, loader);
}

/* Downloads what the events of a plan are sure to need, before anything is attached for it. */
static void prepare_lines(struct tracer *tracer, const struct plan *plan)
{
	const struct request *request = tracer->request;

	vec_each (target, &plan->targets) {
		const struct probe *probe = &(*target)->match->probe;
		bool has_path = !(*target)->skipped && (*target)->attachment->source;

		if (request->capture.stack || (probe->kind != PROBE_USER_FUNCTION && (has_path || request->paths.why)))
			provider_prepare_kernel(&tracer->provider, NULL);
		if (has_path && probe->kind == PROBE_KERNEL_FUNCTION)
			provider_prepare_kernel(&tracer->provider, probe->module);
		if (has_path)
			provider_prepare_function(&tracer->provider, (*target)->attachment->address);
	}
}

/* The same for the functions that have probes. */
static void prepare_probed_lines(struct tracer *tracer)
{
	const struct graph *graph;

	for (size_t i = 0; (graph = catalog_graph_by_index(tracer->catalog, i)); i++)
		provider_prepare_function(&tracer->provider, graph->start);
}

/* `replaced` may be NULL. It goes off first, so that no call is reported twice. */
static struct error *add_hooks(struct tracer *tracer, const struct plan *plan, struct hook_set *replaced,
			       struct hook_set **added)
{
	struct hook_set *set;
	struct error *error;

	prepare_lines(tracer, plan);
	error = tracer->commons.maps.is_open ? NULL : open_commons(tracer);
	if (error)
		return explain_denial(plan->host, error);
	set = xcalloc(1, sizeof(*set));
	error = explain_denial(plan->host, attach(tracer, set, plan));
	if (!error)
		prepare_probed_lines(tracer);
	error = error ?: check_not_stopped("attaching");
	if (!error && replaced)
		error = maps_switch(&replaced->loader.maps, false);
	error = error ?: maps_switch(&set->loader.maps, true);
	if (error) {
		hook_set_free(set);
		return error;
	}
	if (tracer_is_running(tracer))
		tracer->missed_offset -= (int64_t)hook_set_count_missed(set);
	*added = *vec_push(&tracer->sets, set);
	return NULL;
}

/* Hooks that report nothing, but see each packet come, get copied and go. */
static struct error *add_packet_keepers(struct tracer *tracer)
{
	const struct capture_request *own = &tracer->request->capture;
	struct hook_set *set;
	struct error *error;

	tracer->keeping = (struct request){ .targets.packet_hooks = PACKET_KEEPERS,
					    .capture = { MODE_ENTRY, .packet_filters = own->packet_filters,
							 .netns = own->netns, .tracks_packets = true } };
	error = plan_make(&tracer->keepers, tracer->commons.host, &tracer->keeping)
			?: add_hooks(tracer, &tracer->keepers, NULL, &set);
	return error ? error_wrap(error, "cannot track packets") : NULL;
}

struct error *tracer_add_hooks(struct tracer *tracer, const struct plan *plan, struct hook_set **added)
{
	const struct request *request = plan->request;
	bool needs_keepers = !tracer->sets.count && request->capture.tracks_packets && !request->targets.packet_hooks;

	return add_hooks(tracer, plan, NULL, added) ?: needs_keepers ? add_packet_keepers(tracer) : NULL;
}

struct error *tracer_replace_hooks(struct tracer *tracer, const struct plan *plan, struct hook_set **set)
{
	struct hook_set *replaced = *set;

	return add_hooks(tracer, plan, replaced, set) ?: tracer_remove_hooks(tracer, replaced);
}

static struct error *pass_on_events(struct tracer *tracer, uint64_t deadline_ns)
{
	const struct record_sink *sink = tracer->ring.sink;

	provider_catch_up(&tracer->provider, tracer->catalog);
	return ring_drain(&tracer->ring, deadline_ns) ?: take(tracer->provider.error) ?: sink->flush(sink->context);
}

/* Hooks that saw the state armed may still be running. They run under RCU, and this waits for a grace period. */
static void wait_for_running_hooks(void)
{
	if (syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0))
		poll(NULL, 0, SETTLE_MS);
}

struct error *tracer_probe(struct tracer *tracer, struct hook_set *set, const u64_vec *functions, struct batch **batch)
{
	struct error *error;

	if (!targets_use_source(&set->loader.targets, SOURCE_SOFT))
		return error_new("these hooks were not made to keep the hits of probes");
	error = hook_set_arm(set, set->loader.plan->sources[SOURCE_SOFT], arming_of(tracer), functions);
	if (error)
		return error;
	*batch = *vec_last(&set->batches);
	prepare_probed_lines(tracer);
	return NULL;
}

struct error *tracer_gauge(struct tracer *tracer, struct hook_set *set, const gauge_vec *gauges)
{
	struct arming arming = arming_of(tracer);

	arming.gauges = gauges;
	return hook_set_arm(set, set->loader.plan->sources[SOURCE_SOFT], arming, NULL);
}

struct error *tracer_aim(struct tracer *tracer, struct hook_set *set, const struct aim *aim, bool *has_moved)
{
	struct source *source = set->loader.plan->sources[SOURCE_BREAKPOINTS];
	struct arming arming = arming_of(tracer);
	uint64_t function = aim->function;
	struct error *error;

	vec_each (batch, &set->batches)
		if ((*batch)->source == source)
			return source->kind->aim(*batch, &arming, aim, has_moved);
	error = hook_set_arm(set, source, arming, &(u64_vec){ &function, 1, 1 })
			?: tracer_aim(tracer, set, aim, has_moved);
	*has_moved = !error;
	return error;
}

struct error *tracer_unprobe(struct tracer *tracer, struct hook_set *set, struct batch *batch)
{
	/* Calls that have ended already are whole, and are decoded before the stream says otherwise. */
	struct error *error = pass_on_events(tracer, 0);

	if (batch->source->kind->count_missed)
		tracer->missed_offset += (int64_t)batch->source->kind->count_missed(batch);
	return error_first(error, hook_set_disarm(set, batch, tracer->provider.sink));
}

struct error *tracer_remove_hooks(struct tracer *tracer, struct hook_set *set)
{
	struct error *error = maps_switch(&set->loader.maps, false);

	wait_for_running_hooks();
	error = error ?: pass_on_events(tracer, 0);
	while (set->batches.count)
		error = error_first(error, tracer_unprobe(tracer, set, *vec_last(&set->batches)));
	tracer->missed_offset += (int64_t)hook_set_count_missed(set);
	tracer->left_open += maps_count_open_frames(&set->loader.maps);
	vec_remove(&tracer->sets, set);
	hook_set_free(set);
	return error;
}

static int64_t count_skipped_hits(const struct tracer *tracer)
{
	int64_t missed = tracer->missed_offset;

	vec_each (set, &tracer->sets)
		missed += (int64_t)hook_set_count_missed(*set);
	return missed;
}

static void announce(const struct tracer *tracer)
{
	const struct hook_set *set = tracer->sets.items[0];
	const struct log *log = tracer->commons.host->log;
	cleanup_buffer struct buffer line = { 0 };

	targets_announce(&set->loader.targets, log);
	hook_set_put_summary(set, &line);
	log_notice(log, "tracing %s%s", buffer_text(&line), tracer->command.path ? "" : "; Ctrl-C stops");
}

static struct error *set_off(struct tracer *tracer)
{
	volatile struct shared_state *state = tracer->commons.maps.state;
	struct error *error = tracer->command.path ? command_start(&tracer->command, &state->armed) : NULL;

	if (!error)
		signals_disarm(&state->armed, tracer->command.pid, tracer->request->duration_ns);
	return error;
}

struct error *tracer_start(struct tracer *tracer)
{
	volatile struct shared_state *state = tracer->commons.maps.state;

	tracer->missed_offset -= count_skipped_hits(tracer);
	/* Whoever waits for the announcement may act at once, so it comes after arming. */
	state->armed = !tracer->command.path;
	if (tracer->stat_sink)
		collector_start(&tracer->collector);
	announce(tracer);
	return set_off(tracer);
}

struct error *tracer_pause(struct tracer *tracer)
{
	signals_forget();
	tracer->commons.maps.state->armed = false;
	wait_for_running_hooks();
	return pass_on_events(tracer, 0);
}

struct error *tracer_repeat(struct tracer *tracer)
{
	tracer->command.is_repeated = true;
	return set_off(tracer);
}

bool tracer_is_running(const struct tracer *tracer)
{
	uint64_t limit = tracer->commons.event_limit;

	return tracer->commons.maps.state->armed && (!limit || tracer->ring.events < limit);
}

static struct error *collect_rows(struct tracer *tracer, bool is_last)
{
	collector_end_epoch(&tracer->collector);
	if (!is_last)
		wait_for_running_hooks();
	return pass_on_events(tracer, 0) ?: collector_empty(&tracer->collector, is_last);
}

static void maintain_sources(const struct plan *plan)
{
	for (size_t id = 0; id < COUNT_OF(plan->sources); id++)
		if (plan->sources[id] && plan->sources[id]->kind->maintain)
			plan->sources[id]->kind->maintain(plan->sources[id]);
}

static struct error *advance_batches(struct tracer *tracer, const struct hook_set *set, bool has_seen_calls)
{
	const struct arming arming = arming_of(tracer);
	struct error *error = NULL;

	vec_each (batch, &set->batches)
		if (!error && (*batch)->source->kind->advance)
			error = (*batch)->source->kind->advance(*batch, &arming, has_seen_calls);
	return error;
}

static struct error *rest_probes(struct tracer *tracer, struct hook_set *set, const struct source *source)
{
	struct error *error = NULL;

	if (tracer->overhead.rests == 1)
		log_notice(tracer->commons.host->log,
			   "the path probes cost other tasks over %g%% of a CPU, so they are on only in turns, and "
			   "most calls have no path; "
			   "raise --max-overhead, or use --branch-source soft",
			   100 * tracer->overhead.limit);
	for (size_t i = set->batches.count; i-- > 0;)
		if (set->batches.items[i]->source == source)
			error = error_first(error, tracer_unprobe(tracer, set, set->batches.items[i]));
	return error;
}

static struct error *guard_overhead(struct tracer *tracer, struct hook_set *set)
{
	struct source *source = set->loader.plan->sources[SOURCE_SOFT];
	struct error *error;

	if (!targets_use_source(&set->loader.targets, SOURCE_SOFT) || !tracer_is_running(tracer))
		return NULL;
	overhead_check(&tracer->overhead, &set->loader);
	if (set->is_resting == tracer->overhead.wants_rest)
		return NULL;
	set->is_resting = !set->is_resting;
	if (set->is_resting)
		return rest_probes(tracer, set, source);
	error = hook_set_arm(set, source, arming_of(tracer), NULL);
	/* The end of the run has cut it short. */
	if (error && !tracer_is_running(tracer))
		error_free(take(error));
	return error;
}

struct error *tracer_poll(struct tracer *tracer)
{
	uint64_t events = tracer->ring.events;
	struct error *error;

	ring_wait(&tracer->ring, tracer->stat_sink ? collector_time_left(&tracer->collector) : UINT64_MAX);
	error = pass_on_events(tracer, tracer->stat_sink ? 0 : monotonic_ns() + POLL_NS_MAX);
	if (!error && tracer->stat_sink && !collector_time_left(&tracer->collector) &&
	    tracer->commons.maps.state->armed)
		error = collect_rows(tracer, false);
	vec_each (set, &tracer->sets) {
		maintain_sources((*set)->loader.plan);
		error = error ?: advance_batches(tracer, *set, tracer->ring.events != events) ?: guard_overhead(tracer, *set);
	}
	return error;
}

static void sum_up(struct tracer *tracer, uint64_t skipped_hits)
{
	const volatile struct shared_state *state = tracer->commons.maps.state;
	struct summary *summary = &tracer->summary;

	*summary = (struct summary){
		.events = tracer->ring.events,
		.lost = state->lost + tracer->ring.skipped,
		.missed = state->missed + skipped_hits,
		.unmatched = state->unmatched + tracer->left_open,
		.filter_errors = state->filter_errors,
		.overhead_ns = overhead_ns(&tracer->overhead),
		.overhead_span_ns = tracer->overhead.checked_ns - tracer->overhead.start_ns,
		.withdrawals = tracer->overhead.rests,
	};
	vec_each (set, &tracer->sets)
		summary->unmatched += maps_count_open_frames(&(*set)->loader.maps);
	if (state->untracked)
		log_notice(tracer->commons.host->log,
			   "more than %d matching packets were under way at once, so some were not followed",
			   TRACKED_PACKETS_MAX);
	if (!tracer->stat_sink)
		return;
	if (summary->lost)
		log_notice(tracer->commons.host->log, "some exemplars were lost; raise --buffer-size");
	summary->events = tracer->collector.counted;
	summary->lost = 0;
}

struct error *tracer_finish(struct tracer *tracer, struct error *error)
{
	const struct record_sink *sink = tracer->ring.sink;
	int64_t skipped_hits;

	notice_closed_pipe(tracer->commons.host->log, error);
	tracer->commons.maps.state->armed = false;
	skipped_hits = count_skipped_hits(tracer);
	wait_for_running_hooks();
	if (!error)
		error = tracer->stat_sink ? collect_rows(tracer, true) : pass_on_events(tracer, 0);
	sum_up(tracer, MAX(skipped_hits, 0));
	vec_each (set, &tracer->sets)
		loss_notices_give(&(*set)->loader, &(*set)->modules, &tracer->summary);
	return error ?: encode_summary(sink, &tracer->summary) ?: sink->flush(sink->context);
}

struct error *tracer_run(struct tracer *tracer, const struct plan *plan, const struct record_sink *sink,
			 struct catalog *catalog)
{
	struct hook_set *set;
	struct error *error;

	tracer_connect(tracer, sink, catalog);
	error = tracer_add_hooks(tracer, plan, &set) ?: tracer_start(tracer);
	if (error)
		return error;
	while (!error && tracer_is_running(tracer))
		error = tracer_poll(tracer);
	return tracer_finish(tracer, error);
}

struct command tracer_close(struct tracer *tracer)
{
	signals_forget();
	collector_close(&tracer->collector);
	while (tracer->sets.count)
		hook_set_free(tracer->sets.items[--tracer->sets.count]);
	vec_free(&tracer->sets);
	plan_free(&tracer->keepers);
	hooks_detach(&tracer->housekeeping);
	loader_close(&tracer->housekeeper);
	ring_close(&tracer->ring);
	unwinder_close(&tracer->unwinder);
	maps_close(&tracer->commons.maps);
	templates_close(&tracer->commons.templates);
	provider_free(&tracer->provider);
	return tracer->command;
}
