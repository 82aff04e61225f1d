#include "investigate/failures.h"

#include "analyze/condition/foresight.h"
#include "arch/arch.h"
#include "base/clock.h"
#include "base/text.h"
#include "host/features.h"
#include "host/kernel/debug_registers.h"
#include "investigate/deepening.h"
#include "live/process/signals.h"
#include "sym/demangle.h"

#define RUNS_BY_DEFAULT 5
/* The survey slows every task, so a command that runs for longer goes on without it. */
#define SURVEY_NS (20 * NS_PER_SECOND)
/* Once there is an answer, other failures get this long to come again. */
#define PATIENCE_NS (2 * NS_PER_SECOND)
/* And this long, while breakpoints have seen a call that no answer explains. */
#define HUNT_PATIENCE_NS (15 * NS_PER_SECOND)
/* With more named functions than this, their values wait for a repeat. */
#define FORESEEN_TARGETS_MAX 4

static bool names_targets(const struct investigation *investigation)
{
	return target_words_name_any(&investigation->request->targets);
}

static bool names_only_syscalls(const struct request *request)
{
	struct target_words others = request->targets;

	others.syscalls.count = 0;
	return !target_words_name_any(&others);
}

static struct error *watch_for_failures(struct investigation *investigation, bool surveys)
{
	struct lookout *calls = &investigation->lookouts[ROLE_FAILED_CALL];
	bool has_command = investigation->request->tasks.command;
	struct error *error;

	if (names_targets(investigation))
		calls->request = investigation->common;
	else
		lookout_prepare(calls, investigation->request, ROLE_FAILED_CALL);
	if (surveys)
		calls->request.paths.source = SOURCE_NONE;
	investigation->is_quiet = !names_targets(investigation);
	error = lookout_begin(calls, &investigation->tracer, ROLE_FAILED_CALL);
	investigation->is_quiet = true;
	if (error || names_targets(investigation))
		return error;
	error = investigation_begin(investigation, ROLE_NETLINK_ACK, "netlink's refusals are not seen")
			?: investigation_begin(investigation, ROLE_COMPLETION, NULL);
	if (error || !has_command)
		return error;
	return investigation_begin(investigation, ROLE_COMPLAINT, "the command's own words are not read")
		       ?: investigation_begin(investigation, ROLE_KERNEL_LOG, NULL);
}

/* A command that succeeds is not repeated, so the functions that the user has named get their gauges at once. */
static void gauge_targets(struct investigation *investigation)
{
	const struct hook_set *set = probed_hooks(investigation, ROLE_FAILED_CALL);
	struct catalog *catalog = investigation->casebook->catalog;
	cleanup_vec gauge_wish_vec wishes = { 0 };

	if (!set || set->loader.targets.count > FORESEEN_TARGETS_MAX)
		return;
	vec_each (target, &set->loader.targets) {
		const struct attachment *way = (*target)->attachment;
		const struct symbol *function =
			way->source == SOURCE_SOFT ? catalog_symbol(catalog, way->address) : NULL;

		if (function)
			foresee_wishes(catalog, function, 0, &wishes);
	}
	place_gauges(investigation, ROLE_FAILED_CALL, &wishes);
}

/* These system calls put their messages in a log of their own, which is only worth hooks once one has failed. */
static struct error *listen_for_messages(struct investigation *investigation)
{
	struct error *error = NULL;

	vec_each (cause, &investigation->casebook->causes) {
		const struct probe *probe = (*cause)->failure.probe;

		if (error || !deepening_wants(investigation, *cause) || probe->kind != PROBE_SYSCALL)
			continue;
		if (text_equal(probe->name, "bpf"))
			error = investigation_begin(investigation, ROLE_VERIFIER_LOG, NULL);
		else if (text_equal(probe->name, "fsconfig") || text_equal(probe->name, "fsmount"))
			error = investigation_begin(investigation, ROLE_MOUNT_LOG, NULL);
	}
	return error;
}

/* The top of a chain, below the function that picks among the system calls. */
static const struct symbol *root_of(const link_vec *chain)
{
	vec_each (link, chain)
		if (starts_with(link->function->name, arch.syscalls.by_abi[ABI_64].prefix))
			return link->function;
	return chain->items[0].function;
}

/* A named target has a tree of its own. Else the root is the top of the chain, whose links are all in the tree. */
static struct error *hook_trees(struct investigation *investigation)
{
	struct lookout *trees = &investigation->lookouts[ROLE_TREE];
	const struct casebook *casebook = investigation->casebook;
	struct request *request = &trees->request;
	struct error *error;

	if (!investigation->request->tree_depth || names_targets(investigation) ||
	    investigation->tree_progress == casebook->progress)
		return NULL;
	investigation->tree_progress = casebook->progress;
	error = lookout_end(trees, &investigation->tracer);
	lookout_prepare(trees, investigation->request, ROLE_TREE);
	vec_each (each, &casebook->causes) {
		const struct cause *cause = *each;

		if (!casebook_shows(casebook, cause))
			continue;
		add_word(&request->targets.kernel_functions,
			 cause->chain.count ? word_for(investigation, root_of(&cause->chain)->start)
					    : first_entrance(investigation, &cause->failure));
		for (size_t i = cause->chain.count;
		     i-- > 0 && cause->chain.items[i].function != root_of(&cause->chain);)
			add_word(&request->paths.followed,
				 word_for(investigation, cause->chain.items[i].function->start));
	}
	if (error || !request->targets.kernel_functions.count)
		return error;
	return investigation_try(investigation, ROLE_TREE, "there will be no tree");
}

/* The hooks of a survey would fill the LBR, so it waits for the second run. False if there is no LBR to try. */
static bool glance(struct investigation *investigation)
{
	struct lookout *lookout = &investigation->lookouts[ROLE_GLANCE];
	string_vec *functions = &lookout->request.targets.kernel_functions;

	if (!investigation->may_use_lbr || investigation->wants_all || names_targets(investigation) ||
	    investigation->run_limit == 2 || feature_lack(investigation->host, FEATURE_KPROBE_MULTI))
		return false;
	lookout_prepare(lookout, investigation->request, ROLE_GLANCE);
	vec_push(functions, arena_printf(&investigation->arena, "%s*", arch.syscalls.by_abi[ABI_64].prefix));
	vec_push(functions, NETLINK_RECEIVERS);
	error_free(investigation_try(investigation, ROLE_GLANCE, NULL));
	return lookout->set;
}

/* False if the LBR has answered, or there can be no survey. */
static bool survey_after_glance(struct investigation *investigation)
{
	bool is_needed = false;

	if (!investigation->was_tried[ROLE_GLANCE] || investigation->was_tried[ROLE_SURVEY])
		return false;
	vec_each (cause, &investigation->casebook->causes)
		is_needed |= deepening_wants(investigation, *cause);
	if (is_needed)
		error_free(investigation_begin(investigation, ROLE_SURVEY, NULL));
	return investigation->lookouts[ROLE_SURVEY].set;
}

/* False if there is nothing new to observe. */
static bool look_deeper(struct investigation *investigation)
{
	uint32_t probes_before = investigation->tracer.probe_ids;
	bool is_new = deepen(investigation);
	struct error *error = listen_for_messages(investigation) ?: hook_trees(investigation);

	if (!error)
		return is_new || investigation->tracer.probe_ids != probes_before;
	log_error(stop_signal() ? NULL : investigation->log, error, "cannot look deeper");
	return false;
}

static bool goes_on(const struct investigation *investigation)
{
	uint64_t limit = investigation->request->event_limit;

	return tracer_is_running(&investigation->tracer) &&
	       (!limit || investigation->casebook->runs || investigation->casebook->failures < limit);
}

static uint64_t patience_ns(const struct investigation *investigation)
{
	const struct cause *hunter = deepening_hunter(investigation);

	return hunter && !hunter->is_settled ? HUNT_PATIENCE_NS : PATIENCE_NS;
}

static struct error *watch_tasks(struct investigation *investigation)
{
	const struct casebook *casebook = investigation->casebook;
	uint64_t progress = 0, last_news_ns = 0;
	struct error *error = NULL;

	while (!error && goes_on(investigation)) {
		error = tracer_poll(&investigation->tracer);
		if (!error && progress != casebook->progress) {
			progress = casebook->progress;
			look_deeper(investigation);
			last_news_ns = monotonic_ns();
		}
		if (casebook_count(casebook, true) && monotonic_ns() - last_news_ns > patience_ns(investigation))
			break;
	}
	return error;
}

/* Follows one run of the command to its end, or to that of the watching. */
static struct error *follow_command(struct investigation *investigation, int *status)
{
	struct tracer *tracer = &investigation->tracer;
	struct lookout *survey = &investigation->lookouts[ROLE_SURVEY];
	uint64_t start_ns = monotonic_ns();
	struct error *error = NULL;

	while (!error && goes_on(investigation)) {
		error = tracer_poll(tracer);
		if (!error && survey->set && monotonic_ns() - start_ns > SURVEY_NS)
			error = lookout_end(survey, tracer);
	}
	*status = command_has_ended(&tracer->command) ? command_wait(&tracer->command, investigation->log)
						      : STATUS_STILL_RUNNING;
	error = error ?: tracer_pause(tracer) ?: lookout_end(survey, tracer);
	return error ?: lookout_end(&investigation->lookouts[ROLE_GLANCE], tracer) ?: investigation_mark(investigation, MILESTONE_RUN_END, *status);
}

static void announce_repeat(const struct investigation *investigation)
{
	vec_each (each, &investigation->casebook->causes) {
		const struct cause *cause = *each;
		const struct symbol *deepest = cause->chain.count ? vec_last(&cause->chain)->function : NULL;
		cleanup_free char *name = NULL;

		if (!deepening_wants(investigation, cause))
			continue;
		deepest = cause->tested ?: deepest;
		name = source_name(deepest ? deepest->name : cause->failure.probe->name);
		log_notice(investigation->log, "running the command again to look inside %s", name);
		return;
	}
	log_notice(investigation->log, "running the command again for the %s",
		   investigation->request->tree_depth ? "tree of its calls" : "values of the condition");
}

static struct error *run_command(struct investigation *investigation)
{
	struct tracer *tracer = &investigation->tracer;
	struct error *error = follow_command(investigation, &investigation->status);
	uint64_t limit = investigation->run_limit ?: investigation->status ? RUNS_BY_DEFAULT : 1;
	int status = investigation->status;

	while (!error && investigation->casebook->runs < limit && status != STATUS_STILL_RUNNING && !stop_signal() &&
	       (survey_after_glance(investigation) || look_deeper(investigation))) {
		announce_repeat(investigation);
		error = tracer_repeat(tracer) ?: follow_command(investigation, &status);
	}
	return error;
}

static bool has_breakpoints(const struct investigation *investigation)
{
	struct error *lack =
		investigation->may_use_breakpoints ? breakpoints_prove(investigation->host) : error_new("not wanted");

	error_free(lack);
	return !lack;
}

static uint32_t question_of(const struct investigation *investigation)
{
	return (has_breakpoints(investigation) ? QUESTION_HAS_BREAKPOINTS : 0) |
	       (investigation->request->tasks.command ? QUESTION_HAS_COMMAND : 0) |
	       (names_targets(investigation) ? QUESTION_NAMES_TARGETS : 0) |
	       (investigation->wants_all ? QUESTION_WANTS_ALL : 0);
}

struct error *investigate_failures(struct investigation *investigation, const struct record_sink *sink,
				   const struct casebook *casebook)
{
	const struct request *request = investigation->request;
	struct tracer *tracer = &investigation->tracer;
	bool has_command = request->tasks.command;
	/* A single run of named calls learns more from their own paths. */
	bool surveys = has_command && names_only_syscalls(request) && request->capture.errors.enabled &&
		       !(names_targets(investigation) && investigation->run_limit == 1);
	struct error *error;

	investigation->casebook = casebook;
	investigation->causes = &casebook->causes;
	tracer_connect(tracer, sink, casebook->catalog);
	error = watch_for_failures(investigation, surveys)
			?: investigation_mark(investigation, MILESTONE_QUESTION, question_of(investigation));
	if (!error && surveys && !glance(investigation))
		error = investigation_begin(investigation, ROLE_SURVEY, NULL);
	if (!error && has_command)
		gauge_targets(investigation);
	error = error ?: tracer_start(tracer);
	if (error)
		return error;
	if (!has_command)
		log_notice(investigation->log, "tracing until the failures are explained; Ctrl-C stops");
	return tracer_finish(tracer, has_command ? run_command(investigation) : watch_tasks(investigation));
}
