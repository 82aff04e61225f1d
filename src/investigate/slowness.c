#include "investigate/slowness.h"

#include "base/clock.h"
#include "base/text.h"
#include "event/encoder.h"
#include "investigate/deepening.h"
#include "live/process/signals.h"

#define TICK_MIN_NS (100 * NS_PER_MS / 1000)
#define TICK_MAX_NS NS_PER_MS
#define TICKS_IN_LIMIT 4
/* Between two polls, at most this many calls are reported that took under half the limit. */
#define QUICK_CALLS_MAX 2000
/* Without a command, how long nothing new has to happen before the run ends: with every answer in, and without. */
#define PATIENCE_NS (2 * NS_PER_SECOND)
#define PATIENCE_FOR_MORE_NS (15 * NS_PER_SECOND)
/* Only the causes with the most time get probes, and only a few times. */
#define DELAYS_PROBED_MAX 3
#define CHANGES_MAX 8

struct inquiry {
	struct investigation *investigation;
	const struct ledger *ledger;
	u64_vec hooked, spared;
	unsigned int changes;
	uint64_t progress, slow_calls, last_news_ns;
};

/* A stray call is not worth taking the probes from the others. */
static bool is_worth_probes(const struct ledger *ledger, const struct delay *delay)
{
	size_t greater = 0;

	vec_each (other, &ledger->delays) {
		if ((*other)->stops.count && delay->count == 1 && (*other)->count > 2)
			return false;
		greater += !(*other)->is_closed && (*other)->total_ns > delay->total_ns;
	}
	return !delay->is_closed && greater < DELAYS_PROBED_MAX;
}

static bool wants_probes(const struct ledger *ledger)
{
	vec_each (delay, &ledger->delays)
		if (is_worth_probes(ledger, *delay))
			return true;
	return false;
}

static bool lacks_a_stop(const struct inquiry *inquiry)
{
	vec_each (delay, &inquiry->ledger->delays)
		vec_each (stop, &(*delay)->stops)
			if (is_worth_probes(inquiry->ledger, *delay) &&
			    !addresses_hold(&inquiry->hooked, stop->function->start))
				return true;
	return false;
}

static void ask_for_stop(struct inquiry *inquiry, const struct stop *stop)
{
	struct investigation *investigation = inquiry->investigation;
	struct target_words *words = &investigation->lookouts[ROLE_INSIDE].request.targets;

	vec_push(&inquiry->hooked, stop->function->start);
	add_word(stop->function->kind == SYMBOL_USER ? &words->user_functions : &words->kernel_functions,
		 word_for(investigation, stop->function->start));
}

static void gauge_forks(const struct inquiry *inquiry)
{
	cleanup_vec gauge_wish_vec wishes = { 0 };

	vec_each (delay, &inquiry->ledger->delays) {
		const struct findings *findings = &(*delay)->findings;

		if (!(*delay)->is_closed && (*delay)->inquest == INQUEST_FOUND && findings->why.steps.count &&
		    vec_last(&findings->why.steps)->tested_at)
			condition_wish(inquiry->ledger->catalog, &findings->instructions,
				       vec_last(&findings->why.steps)->tested_at - 1, &wishes);
	}
	place_gauges(inquiry->investigation, ROLE_INSIDE, &wishes);
}

static struct error *hook_stops(struct inquiry *inquiry)
{
	struct investigation *investigation = inquiry->investigation;
	struct lookout *inside = &investigation->lookouts[ROLE_INSIDE];
	struct error *error = investigation_mark_time(investigation, MILESTONE_PROBING, monotonic_ns())
				      ?: deepening_end(investigation);

	inquiry->changes++;
	inquiry->hooked.count = inquiry->spared.count = 0;
	lookout_prepare(inside, investigation->request, ROLE_INSIDE);
	vec_each (delay, &inquiry->ledger->delays) {
		if (!is_worth_probes(inquiry->ledger, *delay))
			continue;
		vec_each (stop, &(*delay)->stops)
			ask_for_stop(inquiry, stop);
		vec_each (place, &(*delay)->spared)
			vec_push(&inquiry->spared, *place);
	}
	inside->request.paths.spared_loops = &inquiry->spared;
	error = error ?: investigation_try(investigation, ROLE_INSIDE, "cannot look at the branches");
	/* The gauges of the forks found so far went with the old hooks. */
	if (!error)
		gauge_forks(inquiry);
	return error
		       ?: investigation_mark_time(investigation, inside->set ? MILESTONE_PROBED : MILESTONE_UNPROBED,
						  monotonic_ns());
}

static struct error *look_deeper(struct inquiry *inquiry)
{
	struct investigation *investigation = inquiry->investigation;

	inquiry->progress = inquiry->ledger->progress;
	if (lacks_a_stop(inquiry) && inquiry->changes < CHANGES_MAX)
		return hook_stops(inquiry);
	if (wants_probes(inquiry->ledger) || !investigation->lookouts[ROLE_INSIDE].set) {
		gauge_forks(inquiry);
		return NULL;
	}
	inquiry->hooked.count = 0;
	return deepening_end(investigation)
		       ?: investigation_mark_time(investigation, MILESTONE_UNPROBED, monotonic_ns());
}

static bool has_waited_enough(const struct inquiry *inquiry)
{
	const struct request *request = inquiry->investigation->request;
	bool is_open = wants_probes(inquiry->ledger), has_answer = false;

	vec_each (delay, &inquiry->ledger->delays)
		has_answer |= (*delay)->count > 2;
	if (request->event_limit && inquiry->ledger->slow_calls >= request->event_limit)
		return true;
	if (request->tasks.command || !inquiry->ledger->delays.count ||
	    (request->duration_ns && (is_open || !has_answer)))
		return false;
	return monotonic_ns() - inquiry->last_news_ns > (is_open || !has_answer ? PATIENCE_FOR_MORE_NS : PATIENCE_NS);
}

static void ask_for_quick_calls(const struct inquiry *inquiry)
{
	volatile struct shared_state *state = inquiry->investigation->tracer.commons.maps.state;

	state->quick_ns = inquiry->ledger->has_limit ? inquiry->ledger->limit_ns / 2 : 0;
	state->quick_calls_wanted = QUICK_CALLS_MAX;
}

static struct error *follow_run(struct inquiry *inquiry, int *status)
{
	struct investigation *investigation = inquiry->investigation;
	struct tracer *tracer = &investigation->tracer;
	const struct ledger *ledger = inquiry->ledger;
	struct error *error = NULL;

	while (!error && tracer_is_running(tracer) && !has_waited_enough(inquiry)) {
		ask_for_quick_calls(inquiry);
		error = tracer_poll(tracer);
		if (inquiry->progress == ledger->progress &&
		    (inquiry->slow_calls == ledger->slow_calls || !wants_probes(ledger)))
			continue;
		inquiry->slow_calls = ledger->slow_calls;
		error = error ?: tracer_is_running(tracer) ? look_deeper(inquiry) : NULL;
		inquiry->last_news_ns = monotonic_ns();
	}
	*status = tracer->command.path && command_has_ended(&tracer->command)
			  ? command_wait(&tracer->command, investigation->log)
			  : STATUS_STILL_RUNNING;
	return error ?: tracer_pause(tracer) ?: investigation_mark(investigation, MILESTONE_RUN_END, *status);
}

static struct error *follow_runs(struct inquiry *inquiry)
{
	struct investigation *investigation = inquiry->investigation;
	struct error *error = follow_run(inquiry, &investigation->status);
	int status = investigation->status;

	while (!error && inquiry->ledger->runs < investigation->run_limit && status != STATUS_STILL_RUNNING &&
	       !stop_signal() && wants_probes(inquiry->ledger)) {
		error = look_deeper(inquiry);
		log_notice(investigation->log,
			   "running the command again to compare the branches of slow and fast calls");
		error = error ?: tracer_repeat(&investigation->tracer) ?: follow_run(inquiry, &status);
	}
	return error;
}

static struct error *hook_calls(struct investigation *investigation)
{
	const struct slowness *slow = &investigation->request->slow;
	struct lookout *timed = &investigation->lookouts[ROLE_TIMED],
		       *scheduling = &investigation->lookouts[ROLE_SCHEDULING];
	uint64_t tick_ns =
		slow->percentile ? TICK_MAX_NS : MIN(MAX(slow->ns / TICKS_IN_LIMIT, TICK_MIN_NS), TICK_MAX_NS);
	const struct milestone sampling = { MILESTONE_SAMPLING, tick_ns, slow->percentile };
	struct error *error;

	timed->request = investigation->common;
	timed->request.paths.source = SOURCE_NONE;
	timed->request.capture.times_calls = true;
	/* The stacks of the ticks are unwound only if the tracer's own request asks for any. */
	investigation->common.capture.user_stack = timed->request.targets.user_functions.count;
	lookout_prepare(scheduling, investigation->request, ROLE_SCHEDULING);
	scheduling->request.targets.tick_ns = tick_ns;
	scheduling->request.capture.user_stack = investigation->common.capture.user_stack;
	error = lookout_begin(timed, &investigation->tracer, ROLE_TIMED);
	investigation->is_quiet = true;
	error = error ?: lookout_begin(scheduling, &investigation->tracer, ROLE_SCHEDULING);
	error = error ?: encode_milestone(investigation->tracer.provider.sink, &sampling);
	if (!error && !slow->percentile)
		error = investigation_mark_time(investigation, MILESTONE_LIMIT, slow->ns);
	return error
		       ?: investigation_mark(investigation, MILESTONE_QUESTION,
					     timed->request.tasks.command ? QUESTION_HAS_COMMAND : 0);
}

struct error *investigate_slowness(struct investigation *investigation, const struct record_sink *sink,
				   const struct ledger *ledger)
{
	struct inquiry inquiry = { investigation, .ledger = ledger };
	struct tracer *tracer = &investigation->tracer;
	struct error *error;

	tracer_connect(tracer, sink, ledger->catalog);
	error = hook_calls(investigation) ?: tracer_start(tracer);
	if (error)
		return error;
	if (!tracer->command.path)
		log_notice(investigation->log, "tracing until the slow calls are explained; Ctrl-C stops");
	error = tracer_finish(tracer, follow_runs(&inquiry));
	vec_free(&inquiry.hooked);
	vec_free(&inquiry.spared);
	return error;
}
