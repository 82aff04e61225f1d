#include "investigate/investigation.h"

#include <errno.h>

#include "analyze/condition/foresight.h"
#include "arch/arch.h"
#include "base/clock.h"
#include "base/text.h"
#include "event/encoder.h"
#include "host/features.h"
#include "host/kernel/debug_registers.h"
#include "investigate/aiming.h"
#include "investigate/gauges.h"
#include "live/process/signals.h"
#include "match/syscalls.h"

#define RUNS_BY_DEFAULT 5
/* The survey slows every task, so a command that runs for longer goes on without it. */
#define SURVEY_NS (20 * NS_PER_SECOND)
/* Once there is an answer, other failures get this long to come again. */
#define PATIENCE_NS (2 * NS_PER_SECOND)
/* And this long, while breakpoints have seen a call that no answer explains. */
#define HUNT_PATIENCE_NS (15 * NS_PER_SECOND)
/* With more named functions than this, their values wait for a repeat. */
#define FORESEEN_TARGETS_MAX 4
/* By the kernel's convention, the function that takes the requests of a netlink protocol. */
#define NETLINK_RECEIVERS "*_rcv_msg"
#define IO_URING_ISSUER "io_issue_sqe"

static void write_quietly(void *context, enum log_level level, const char *message)
{
	const struct investigation *investigation = context;
	const struct log *log = investigation->log;

	if (level == LOG_PROGRESS ? investigation->shows_progress : log->verbose || !investigation->is_quiet)
		log->write(log->context, level, message);
}

struct error *investigation_open(struct investigation *investigation, struct host *host)
{
	investigation->host = host;
	investigation->quiet_log = (struct log){ write_quietly, investigation, investigation->log->verbose };
	host->download_log = investigation->log;
	host->log = &investigation->quiet_log;
	/* The limit is on failures, which are few among the events. */
	investigation->common = *investigation->request;
	investigation->common.event_limit = 0;
	return tracer_open(&investigation->tracer, host, &investigation->common);
}

static struct error *mark(struct investigation *investigation, enum milestone_kind kind, uint32_t value)
{
	return encode_milestone(investigation->tracer.provider.sink, &(struct milestone){ kind, value, 0 });
}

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

/* The run goes on without a lookout that fails. `consequence` is NULL if only -v need say so. */
static struct error *try_prepared(struct investigation *investigation, enum probe_role role, const char *consequence)
{
	struct error *error = lookout_begin(&investigation->lookouts[role], &investigation->tracer, role);

	investigation->was_tried[role] = true;
	if (!error || stop_signal())
		return error;
	log_error(consequence ? investigation->log : investigation->host->log, error, consequence ?: "doing without");
	return NULL;
}

static struct error *begin_if_possible(struct investigation *investigation, enum probe_role role,
				       const char *consequence)
{
	if (investigation->was_tried[role])
		return NULL;
	lookout_prepare(&investigation->lookouts[role], investigation->request, role);
	return try_prepared(investigation, role, consequence);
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
	error = begin_if_possible(investigation, ROLE_NETLINK_ACK, "netlink's refusals are not seen")
			?: begin_if_possible(investigation, ROLE_COMPLETION, NULL);
	if (error || !has_command)
		return error;
	return begin_if_possible(investigation, ROLE_COMPLAINT, "the command's own words are not read")
		       ?: begin_if_possible(investigation, ROLE_KERNEL_LOG, NULL);
}

static bool is_open(const struct investigation *investigation, const struct cause *cause)
{
	return cause_is_open(cause) && casebook_shows(investigation->casebook, cause);
}

static const char *word_for(struct investigation *investigation, uint64_t address)
{
	const struct symbol *function = address ? catalog_symbol(investigation->casebook->catalog, address) : NULL;

	if (!function || !function->module)
		return function ? function->name : NULL;
	return arena_printf(&investigation->arena, "%s:%s", function->module, function->name);
}

/* What to hook for a failure whose chain is unknown, or NULL. */
static const char *first_entrance(struct investigation *investigation, const struct failure *failure)
{
	if (failure->role == ROLE_NETLINK_ACK)
		return NETLINK_RECEIVERS;
	if (failure->role == ROLE_COMPLETION)
		return IO_URING_ISSUER;
	vec_each (match, &investigation->lookouts[ROLE_FAILED_CALL].plan.matches.all)
		if (failure->probe->kind == PROBE_SYSCALL && (*match)->probe.kind == PROBE_SYSCALL &&
		    text_equal((*match)->probe.name, failure->probe->name))
			return word_for(investigation, syscall_locate(investigation->host, *match).address);
	return NULL;
}

static bool holds_word(const string_vec *words, const char *word)
{
	vec_each (each, words)
		if (text_equal(*each, word))
			return true;
	return false;
}

static void add_word(string_vec *words, const char *word)
{
	if (word && !holds_word(words, word))
		vec_push(words, word);
}

/* The lookout whose calls lead to a cause's answer. */
static enum probe_role role_for(const struct investigation *investigation, const struct cause *cause)
{
	bool has_own_path = investigation->lookouts[ROLE_FAILED_CALL].request.paths.source != SOURCE_NONE;

	return has_own_path && !cause->entrances.count ? ROLE_FAILED_CALL : ROLE_INSIDE;
}

static struct error *hook_entrances(struct investigation *investigation)
{
	struct lookout *inside = &investigation->lookouts[ROLE_INSIDE];
	cleanup_vec string_vec words = { 0 };
	bool lacks_one = false;
	struct error *error;

	vec_each (cause, &investigation->casebook->causes) {
		if (!is_open(investigation, *cause) || role_for(investigation, *cause) != ROLE_INSIDE)
			continue;
		if (!(*cause)->entrances.count)
			add_word(&words, first_entrance(investigation, &(*cause)->failure));
		vec_each (entrance, &(*cause)->entrances)
			add_word(&words, word_for(investigation, *entrance));
	}
	vec_each (word, &words)
		lacks_one |= !holds_word(&inside->request.targets.kernel_functions, *word);
	if (!lacks_one)
		return NULL;
	error = lookout_end(inside, &investigation->tracer);
	investigation->probed[ROLE_INSIDE].count = investigation->gauged[ROLE_INSIDE].count = 0;
	lookout_prepare(inside, investigation->request, ROLE_INSIDE);
	vec_assign(&inside->request.targets.kernel_functions, &words);
	return error ?: lookout_begin(inside, &investigation->tracer, ROLE_INSIDE);
}

/* Those of a role, if the software engine gives their paths; else NULL. */
static struct hook_set *probed_hooks(const struct investigation *investigation, enum probe_role role)
{
	struct hook_set *set = investigation->lookouts[role].set;

	return set && targets_use_source(&set->loader.targets, SOURCE_SOFT) ? set : NULL;
}

/* `*is_new` is set if anything was added. */
static struct error *probe_leads(struct investigation *investigation, enum probe_role role, bool *is_new)
{
	struct hook_set *set = probed_hooks(investigation, role);
	u64_vec *probed = &investigation->probed[role];
	cleanup_vec u64_vec functions = { 0 };
	struct batch *batch;

	if (!set)
		return NULL;
	vec_each (cause, &investigation->casebook->causes)
		vec_each (function, &(*cause)->probed)
			if (is_open(investigation, *cause) && role_for(investigation, *cause) == role &&
			    !addresses_hold(probed, *function)) {
				vec_push(probed, *function);
				vec_push(&functions, *function);
			}
	*is_new |= functions.count;
	return functions.count ? tracer_probe(&investigation->tracer, set, &functions, &batch) : NULL;
}

/* The run goes on without gauges that fail. False if there are no new ones. */
static bool place_gauges(struct investigation *investigation, enum probe_role role, const gauge_wish_vec *wishes)
{
	struct hook_set *set = probed_hooks(investigation, role);
	cleanup_vec gauge_vec gauges = { 0 };
	struct error *error;

	if (set)
		gauges_plan(investigation->host, wishes, &investigation->gauged[role], &gauges);
	if (!gauges.count)
		return false;
	error = tracer_gauge(&investigation->tracer, set, &gauges);
	if (error)
		log_error(stop_signal() ? NULL : investigation->log, error, "cannot read the values of conditions");
	return !error && (*vec_last(&set->batches))->probe_count;
}

static bool lacks_values(const struct investigation *investigation, const struct cause *cause)
{
	return casebook_shows(investigation->casebook, cause) && cause->findings.why.condition.lacks_values;
}

/* Repeats are few, so for a command the gauges go in with the probes, wherever the answer may turn out to be. */
static void wish_for_values(const struct investigation *investigation, const struct cause *cause,
			    gauge_wish_vec *wishes)
{
	struct catalog *catalog = investigation->casebook->catalog;
	const struct why *why = &cause->findings.why;
	bool has_command = investigation->request->tasks.command;

	if (cause->hunt.function || why->watched)
		return;
	if (why->steps.count && vec_last(&why->steps)->tested_at &&
	    (!has_command || lacks_values(investigation, cause) || cause_is_open(cause)))
		condition_wish(catalog, &cause->findings.instructions, vec_last(&why->steps)->tested_at - 1, wishes);
	if (!has_command || !cause_is_open(cause))
		return;
	if (cause->tested)
		foresee_wishes(catalog, cause->tested, 0, wishes);
	else if (cause->chain.count && !vec_last(&cause->chain)->is_unseen)
		foresee_wishes(catalog, vec_last(&cause->chain)->function, cause->failure.code, wishes);
}

static bool gauge_leads(struct investigation *investigation, enum probe_role role)
{
	cleanup_vec gauge_wish_vec wishes = { 0 };

	vec_each (cause, &investigation->casebook->causes)
		if (casebook_shows(investigation->casebook, *cause) && role_for(investigation, *cause) == role &&
		    probed_hooks(investigation, role))
			wish_for_values(investigation, *cause, &wishes);
	return place_gauges(investigation, role, &wishes);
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

/* There are breakpoints for one hunt at a time: the first that is open, or else the first that still wants values. */
static const struct cause *hunter_of(const struct investigation *investigation)
{
	const struct cause *chosen = NULL;

	vec_each (each, &investigation->casebook->causes) {
		const struct cause *cause = *each;

		if (!cause->hunt.function || !casebook_pursues(investigation->casebook, cause))
			continue;
		if (!cause->is_settled)
			return cause;
		chosen = chosen ?: cause;
	}
	return chosen;
}

static bool any_lacks_values(const struct investigation *investigation)
{
	vec_each (cause, &investigation->casebook->causes)
		if (lacks_values(investigation, *cause) && (*cause)->findings.path.source == SOURCE_BREAKPOINTS)
			return true;
	return false;
}

/* The run goes on without breakpoints that fail. False unless they now watch something else that is worth a repeat. */
static bool aim_breakpoints(struct investigation *investigation)
{
	const struct cause *hunter = hunter_of(investigation);
	struct hook_set *set = hunter ? investigation->lookouts[role_for(investigation, hunter)].set : NULL;
	bool has_moved = false;
	struct error *error;

	if (!set || !targets_log_hits(&set->loader.targets) || investigation->lacks_breakpoints)
		return false;
	error = aim_at_cause(&investigation->tracer, set, investigation->casebook->catalog, hunter, &has_moved);
	investigation->lacks_breakpoints = error;
	if (error)
		log_error(stop_signal() ? NULL : investigation->log, error, "cannot look deeper with breakpoints");
	return has_moved && (!hunter->is_settled || any_lacks_values(investigation));
}

/* These system calls put their messages in a log of their own, which is only worth hooks once one has failed. */
static struct error *listen_for_messages(struct investigation *investigation)
{
	struct error *error = NULL;

	vec_each (cause, &investigation->casebook->causes) {
		const struct probe *probe = (*cause)->failure.probe;

		if (error || !is_open(investigation, *cause) || probe->kind != PROBE_SYSCALL)
			continue;
		if (text_equal(probe->name, "bpf"))
			error = begin_if_possible(investigation, ROLE_VERIFIER_LOG, NULL);
		else if (text_equal(probe->name, "fsconfig") || text_equal(probe->name, "fsmount"))
			error = begin_if_possible(investigation, ROLE_MOUNT_LOG, NULL);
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
	return try_prepared(investigation, ROLE_TREE, "there will be no tree");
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
	error_free(try_prepared(investigation, ROLE_GLANCE, NULL));
	return lookout->set;
}

/* False if the LBR has answered, or there can be no survey. */
static bool survey_after_glance(struct investigation *investigation)
{
	bool is_needed = false;

	if (!investigation->was_tried[ROLE_GLANCE] || investigation->was_tried[ROLE_SURVEY])
		return false;
	vec_each (cause, &investigation->casebook->causes)
		is_needed |= is_open(investigation, *cause);
	if (is_needed)
		error_free(begin_if_possible(investigation, ROLE_SURVEY, NULL));
	return investigation->lookouts[ROLE_SURVEY].set;
}

/* Puts hooks and probes where the open causes need them. False if there is nothing new to observe. */
static bool look_deeper(struct investigation *investigation)
{
	uint32_t probes_before = investigation->tracer.probe_ids;
	bool is_new = false;
	struct error *error = hook_entrances(investigation) ?: probe_leads(investigation, ROLE_INSIDE, &is_new)
						      ?: probe_leads(investigation, ROLE_FAILED_CALL, &is_new);

	if (!error)
		error = listen_for_messages(investigation) ?: hook_trees(investigation);
	if (error) {
		log_error(stop_signal() ? NULL : investigation->log, error, "cannot look deeper");
		return false;
	}
	is_new |= aim_breakpoints(investigation);
	is_new |= gauge_leads(investigation, ROLE_INSIDE);
	is_new |= gauge_leads(investigation, ROLE_FAILED_CALL);
	return is_new || investigation->tracer.probe_ids != probes_before;
}

static bool goes_on(const struct investigation *investigation)
{
	uint64_t limit = investigation->request->event_limit;

	return tracer_is_running(&investigation->tracer) &&
	       (!limit || investigation->casebook->runs || investigation->casebook->failures < limit);
}

static uint64_t patience_ns(const struct investigation *investigation)
{
	const struct cause *hunter = hunter_of(investigation);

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
	return error ?: lookout_end(&investigation->lookouts[ROLE_GLANCE], tracer) ?: mark(investigation, MILESTONE_RUN_END, *status);
}

static void announce_repeat(const struct investigation *investigation)
{
	vec_each (each, &investigation->casebook->causes) {
		const struct cause *cause = *each;
		const struct symbol *deepest = cause->chain.count ? vec_last(&cause->chain)->function : NULL;

		if (!is_open(investigation, cause))
			continue;
		deepest = cause->tested ?: deepest;
		log_notice(investigation->log, "running the command again to look inside %s",
			   deepest ? deepest->name : cause->failure.probe->name);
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

struct error *investigation_run(struct investigation *investigation, const struct record_sink *sink,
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
	tracer_connect(tracer, sink, casebook->catalog);
	error = watch_for_failures(investigation, surveys)
			?: mark(investigation, MILESTONE_QUESTION, question_of(investigation));
	if (!error && surveys && !glance(investigation))
		error = begin_if_possible(investigation, ROLE_SURVEY, NULL);
	if (!error && has_command)
		gauge_targets(investigation);
	error = error ?: tracer_start(tracer);
	if (error)
		return error;
	if (!has_command)
		log_notice(investigation->log, "tracing until the failures are explained; Ctrl-C stops");
	return tracer_finish(tracer, has_command ? run_command(investigation) : watch_tasks(investigation));
}

struct command investigation_close(struct investigation *investigation)
{
	struct command command = tracer_close(&investigation->tracer);

	for (size_t role = 0; role < PROBE_ROLE_COUNT; role++) {
		lookout_free(&investigation->lookouts[role]);
		vec_free(&investigation->probed[role]);
		vec_free(&investigation->gauged[role]);
	}
	arena_free(&investigation->arena);
	return command;
}
