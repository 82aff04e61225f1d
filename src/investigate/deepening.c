#include "investigate/deepening.h"

#include "analyze/condition/foresight.h"
#include "base/text.h"
#include "investigate/aiming.h"
#include "investigate/gauges.h"
#include "live/process/signals.h"
#include "match/syscalls.h"

#define IO_URING_ISSUER "io_issue_sqe"

static bool is_shown(const struct investigation *investigation, const struct cause *cause)
{
	return !investigation->casebook || casebook_shows(investigation->casebook, cause);
}

bool deepening_wants(const struct investigation *investigation, const struct cause *cause)
{
	return cause_is_open(cause) && is_shown(investigation, cause);
}

const char *word_for(struct investigation *investigation, uint64_t address)
{
	const struct symbol *function = address ? catalog_symbol(investigation->tracer.catalog, address) : NULL;

	if (!function || !function->module)
		return function ? function->name : NULL;
	return arena_printf(&investigation->arena, "%s:%s", function->module, function->name);
}

const char *first_entrance(struct investigation *investigation, const struct failure *failure)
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

void add_word(string_vec *words, const char *word)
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

	vec_each (cause, investigation->causes) {
		if (!deepening_wants(investigation, *cause) || role_for(investigation, *cause) != ROLE_INSIDE)
			continue;
		if (!(*cause)->entrances.count && (*cause)->failure.probe)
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

struct hook_set *probed_hooks(const struct investigation *investigation, enum probe_role role)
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
	vec_each (cause, investigation->causes)
		vec_each (function, &(*cause)->probed)
			if (deepening_wants(investigation, *cause) && role_for(investigation, *cause) == role &&
			    !addresses_hold(probed, *function)) {
				vec_push(probed, *function);
				vec_push(&functions, *function);
			}
	*is_new |= functions.count;
	return functions.count ? tracer_probe(&investigation->tracer, set, &functions, &batch) : NULL;
}

bool place_gauges(struct investigation *investigation, enum probe_role role, const gauge_wish_vec *wishes)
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
	return is_shown(investigation, cause) && cause->findings.why.condition.lacks_values;
}

/* Repeats are few, so for a command the gauges go in with the probes, wherever the answer may turn out to be. */
static void wish_for_values(const struct investigation *investigation, const struct cause *cause,
			    gauge_wish_vec *wishes)
{
	struct catalog *catalog = investigation->tracer.catalog;
	const struct why *why = &cause->findings.why;
	bool has_command = investigation->casebook && investigation->request->tasks.command;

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

	vec_each (cause, investigation->causes)
		if (is_shown(investigation, *cause) && role_for(investigation, *cause) == role &&
		    probed_hooks(investigation, role))
			wish_for_values(investigation, *cause, &wishes);
	return place_gauges(investigation, role, &wishes);
}

const struct cause *deepening_hunter(const struct investigation *investigation)
{
	const struct cause *chosen = NULL;

	vec_each (each, investigation->causes) {
		const struct cause *cause = *each;

		if (!cause->hunt.function ||
		    (investigation->casebook && !casebook_pursues(investigation->casebook, cause)))
			continue;
		if (!cause->is_settled)
			return cause;
		chosen = chosen ?: cause;
	}
	return chosen;
}

static bool any_lacks_values(const struct investigation *investigation)
{
	vec_each (cause, investigation->causes)
		if (lacks_values(investigation, *cause) && (*cause)->findings.path.source == SOURCE_BREAKPOINTS)
			return true;
	return false;
}

/* The run goes on without breakpoints that fail. False unless they now watch something else that is worth a repeat. */
static bool aim_breakpoints(struct investigation *investigation)
{
	const struct cause *hunter = deepening_hunter(investigation);
	struct hook_set *set = hunter ? investigation->lookouts[role_for(investigation, hunter)].set : NULL;
	bool has_moved = false;
	struct error *error;

	if (!set || !targets_log_hits(&set->loader.targets) || investigation->lacks_breakpoints)
		return false;
	error = aim_at_cause(&investigation->tracer, set, investigation->tracer.catalog, hunter, &has_moved);
	investigation->lacks_breakpoints = error;
	if (error)
		log_error(stop_signal() ? NULL : investigation->log, error, "cannot look deeper with breakpoints");
	return has_moved && (!hunter->is_settled || any_lacks_values(investigation));
}

bool deepen(struct investigation *investigation)
{
	uint32_t probes_before = investigation->tracer.probe_ids;
	bool is_new = false;
	struct error *error = hook_entrances(investigation) ?: probe_leads(investigation, ROLE_INSIDE, &is_new)
						      ?: probe_leads(investigation, ROLE_FAILED_CALL, &is_new);

	if (error) {
		log_error(stop_signal() ? NULL : investigation->log, error, "cannot look deeper");
		return false;
	}
	is_new |= aim_breakpoints(investigation);
	is_new |= gauge_leads(investigation, ROLE_INSIDE);
	is_new |= gauge_leads(investigation, ROLE_FAILED_CALL);
	return is_new || investigation->tracer.probe_ids != probes_before;
}

struct error *deepening_end(struct investigation *investigation)
{
	investigation->probed[ROLE_INSIDE].count = investigation->gauged[ROLE_INSIDE].count = 0;
	return lookout_end(&investigation->lookouts[ROLE_INSIDE], &investigation->tracer)
		       ?: lookout_end(&investigation->lookouts[ROLE_FAILED_CALL], &investigation->tracer);
}
