#include "analyze/cause/cause.h"

#include <errno.h>

#include "analyze/why/line.h"
#include "analyze/why/stock.h"
#include "analyze/why/unseen.h"
#include "event/function.h"

/* Repeats are few, so each probes this much code ahead of what is known to matter. */
#define GUESSED_BYTES_MAX 4096
/* Each look inside a tested callee costs a repeat, and there is an answer without it. */
#define TESTED_MAX 3
#define WRAPPER_BYTES_MAX 64

static void enter_chain_at(struct cause *cause, size_t position)
{
	cause->above = position;
	cause->entrances.count = cause->probed.count = 0;
	vec_push(&cause->entrances, cause->chain.items[position].function->start);
	for (size_t i = position + 1; i < cause->chain.count; i++)
		vec_push(&cause->probed, cause->chain.items[i].function->start);
}

/* A thin wrapper costs few probes, and shows where the arguments of its callee came from, as a limit does. */
static size_t with_wrapper(const link_vec *chain, size_t position)
{
	const struct link *caller = position ? &chain->items[position - 1] : NULL;

	return position -
	       (caller && !caller->is_unseen && !caller[1].is_unseen && caller->function->size <= WRAPPER_BYTES_MAX);
}

void cause_take_chain(struct cause *cause, link_vec *chain)
{
	vec_free(&cause->chain);
	findings_free(&cause->findings);
	cause->findings = (struct findings){ 0 };
	cause->tested = NULL;
	cause->chain = *chain;
	*chain = (link_vec){ 0 };
	cause->is_surveyed = cause->chain.count;
	if (!cause->is_surveyed)
		return;
	enter_chain_at(cause, with_wrapper(&cause->chain, chain_first_doubt(&cause->chain)));
	cause->is_settled = vec_last(&cause->chain)->is_unseen;
}

static const struct why_step *answer_of(const struct findings *findings)
{
	return findings->why.steps.count ? vec_last(&findings->why.steps) : NULL;
}

/* The callee that the result came from, unless a person would stop above it. */
static const struct symbol *deeper_function(const struct why *why)
{
	const struct why_step *answer = why->steps.count ? vec_last(&why->steps) : NULL;

	if (!answer)
		return why->follow;
	if (answer->is_condition || !answer->call || is_stock_check(answer->call) || function_throws(answer->call) ||
	    (function_is_stub(answer->call) && !why->follow))
		return NULL;
	return why->follow ?: answer->call;
}

static void probe_ahead(struct cause *cause, struct catalog *catalog, const struct symbol *start)
{
	cleanup_vec u64_vec queue = { 0 };
	uint64_t bytes = 0;

	add_error_sources(catalog, start, cause->failure.code, &queue);
	for (size_t i = 0; i < queue.count; i++) {
		const struct symbol *function = catalog_symbol(catalog, queue.items[i]);

		if (bytes + function->size > GUESSED_BYTES_MAX || addresses_hold(&cause->probed, function->start))
			continue;
		bytes += function->size;
		vec_push(&cause->probed, function->start);
		add_error_sources(catalog, function, cause->failure.code, &queue);
	}
}

/* No path leads through it, so the hooks move to its callees. The survey would have shown one that failed. */
static void pass_over(struct cause *cause, struct catalog *catalog, const struct symbol *function)
{
	vec_push(&cause->chain, { function, .is_proved = true, .is_unseen = true });
	cause->above = cause->chain.count;
	cause->entrances.count = cause->probed.count = 0;
	if (!cause->is_surveyed && cause->failure.code && function->kind == SYMBOL_KERNEL)
		add_error_sources(catalog, function, cause->failure.code, &cause->entrances);
	cause->is_settled = !cause->entrances.count;
}

static bool says_something_ran_out(int code)
{
	return code == ENOSPC || code == EAGAIN || code == EMFILE || code == ENFILE || code == ENOMEM ||
	       code == ENOBUFS || code == EDQUOT || code == EUSERS;
}

/* A missing object is the whole story of a look-up. A predicate has its reasons, and so has a refused request. */
static const struct symbol *callee_with_reasons(const struct cause *cause, const struct why *why)
{
	const struct why_step *answer = vec_last(&why->steps);

	if ((!why->certain && why->note != NOTE_STORED_BY_CALLEE) || !answer->is_condition)
		return NULL;
	return !answer->finds_null || says_something_ran_out(cause->failure.code) ? why->follow : NULL;
}

static void probe_tested(struct cause *cause, const struct why *why)
{
	const struct symbol *callee = callee_with_reasons(cause, why);

	/* Further calls can come before its probes are in place. */
	if (callee && addresses_hold(&cause->probed, callee->start)) {
		cause->tested = cause->findings.path.source == SOURCE_SOFT && cause->tested_count ? callee : NULL;
		return;
	}
	if (!callee || cause->tested_count == (cause->tested_limit ?: TESTED_MAX))
		return;
	cause->tested = callee;
	cause->tested_count++;
	vec_push(&cause->probed, callee->start);
}

/* A function that hands back the error that it was given, or that can only fail, leaves the reason with its caller. */
static bool blames_caller(const struct cause *cause, struct catalog *catalog, const struct why *why)
{
	const struct link *caller = cause->above ? &cause->chain.items[cause->above - 1] : NULL;

	if (!caller || caller->is_unseen || cause->above == cause->chain.count)
		return false;
	if (why->note == NOTE_ARGUMENT)
		return !why->steps.count;
	return why->note == NOTE_UNCONDITIONAL && why->steps.count == 1 &&
	       calls_directly(catalog, caller->function, caller[1].function);
}

void cause_take_sighting(struct cause *cause, struct catalog *catalog, const struct sighting *sighting, bool by_guess)
{
	const struct why *why = &sighting->findings.why;
	const struct symbol *deeper = deeper_function(why);

	if (blames_caller(cause, catalog, why)) {
		enter_chain_at(cause, cause->above - 1);
		return;
	}
	findings_copy(&cause->findings, &sighting->findings);
	cause->is_settled = true;
	cause->tested = NULL;
	if (!why->steps.count && !deeper) {
		if (!cause->chain.count && sighting->function)
			vec_push(&cause->chain, { .function = sighting->function });
		return;
	}
	cause->chain.count = cause->above;
	vec_each (step, &why->steps)
		if (step->place.symbol)
			vec_push(&cause->chain, { step->place.symbol, step->place.address, .is_proved = true });
	if (!deeper) {
		probe_tested(cause, why);
	} else if (!why->follow) {
		pass_over(cause, catalog, deeper);
	} else {
		vec_push(&cause->chain, { .function = deeper });
		cause->is_settled = false;
		if (addresses_hold(&cause->probed, deeper->start))
			return;
		vec_push(&cause->probed, deeper->start);
		if (by_guess && cause->failure.code)
			probe_ahead(cause, catalog, deeper);
	}
}

bool cause_begin_hunt(struct cause *cause)
{
	size_t count = cause->chain.count;
	const struct link *body = count > 1 ? vec_last(&cause->chain) : NULL;

	if (!cause->is_settled || cause->hunt.function || !cause->failure.code || !body || !body->is_unseen ||
	    !is_syscall_body(body->function) || body[-1].is_unseen)
		return false;
	enter_chain_at(cause, count - 2);
	cause->hunt = (struct hunt){ body->function, .result = failure_with(cause->failure.code) };
	cause->is_settled = false;
	return true;
}

/* The first after `tried` that the program calls and that can give the result; or NULL. */
static const struct symbol *next_subprogram(struct catalog *catalog, const struct symbol *program,
					    const struct symbol *tried, struct result result)
{
	cleanup(function_free) struct function function = { 0 };
	const struct symbol *next = NULL;

	error_free(function_decode(catalog, program, &function));
	vec_each (instruction, &function.instructions) {
		const struct symbol *callee =
			instruction->flow == FLOW_REL_CALL ? catalog_symbol(catalog, instruction->target) : NULL;
		cleanup_vec suspect_vec suspects = { 0 };

		if (!callee || callee->kind != SYMBOL_BPF || callee == program ||
		    (tried != program && callee->start <= tried->start) || (next && callee->start >= next->start))
			continue;
		suspects_of(catalog, callee, result, &suspects);
		next = suspects.count ? callee : next;
	}
	return next;
}

bool cause_take_clue(struct cause *cause, struct catalog *catalog, const struct sighting *sighting)
{
	const struct why *why = &sighting->findings.why;
	const struct symbol *deeper = deeper_function(why), *program = sighting->function;
	struct hunt *hunt = &cause->hunt;
	bool is_answer = why->note != NOTE_BREAKPOINTS_ELSEWHERE;

	if (!hunt->function)
		*hunt = (struct hunt){ why->watched ?: program,
				       .result = result_as_made(
					       result_of(cause->failure.probe, cause->failure.payload)) };
	if (deeper && deeper->kind == SYMBOL_BPF && deeper != hunt->function) {
		hunt_reset(hunt, deeper);
		is_answer = false;
	} else {
		hunt_take(hunt, why);
	}
	if (hunt->is_in_vain && program && program->kind == SYMBOL_BPF) {
		deeper = next_subprogram(catalog, program, hunt->function, hunt->result);
		if (deeper || hunt->function != program)
			hunt_reset(hunt, deeper ?: program);
	}
	if (!is_answer && !answer_of(&cause->findings) && (why->watched || !cause->findings.has_why))
		findings_copy(&cause->findings, &sighting->findings);
	return is_answer;
}

void cause_doubt_glance(struct cause *cause)
{
	const struct why_step *answer = answer_of(&cause->findings);

	if (!answer || findings_lack_window(&cause->findings) ||
	    !(answer->is_condition || is_stock_check(answer->call)))
		cause->is_settled = false;
}

/* A stub gives way to the library's function once that has probes. */
static bool has_same_callee(const struct why_step *known, const struct why_step *seen)
{
	return known->call == seen->call || function_is_stub(known->call);
}

bool cause_fits(const struct cause *cause, const struct sighting *sighting)
{
	const struct why_step *known = answer_of(&cause->findings), *seen = answer_of(&sighting->findings);

	if (!known || !seen || cause->above == cause->chain.count)
		return true;
	if (known->place.address == seen->place.address)
		return has_same_callee(known, seen);
	vec_each (step, &sighting->findings.why.steps)
		if (cause_is_open(cause) && step->place.address == known->place.address && has_same_callee(known, step))
			return true;
	return false;
}

static void put_links_first(struct why *why, struct catalog *catalog, const link_vec *chain, size_t count)
{
	why_step_vec steps = { 0 };

	for (size_t i = 0; i < count; i++) {
		const struct link *link = &chain->items[i];
		struct why_step step = { .place = { .address = link->function->start, .symbol = link->function } };

		if (link->site && i + 1 < chain->count)
			step.place = *catalog_place(catalog, link->site);
		step.call = i + 1 < chain->count ? link[1].function : NULL;
		vec_push(&steps, step);
	}
	vec_each (step, &why->steps)
		vec_push(&steps, *step);
	vec_free(&why->steps);
	why->steps = steps;
}

/* Only the last function of the chain is known, and not the way through it. */
static void conclude_without_path(struct cause *cause, struct catalog *catalog, enum why_note note)
{
	struct why *why = &cause->findings.why;

	why_free(why);
	*why = (struct why){ .note = note };
	put_links_first(why, catalog, &cause->chain, cause->chain.count);
	if (cause->failure.code)
		why_candidates(catalog, vec_last(&cause->chain)->function, cause->failure.code, why);
	if (why->candidates.count == 1 && why->candidates.items[0].place.symbol)
		*vec_last(&why->steps) = why->candidates.items[0];
}

/* No call was seen at its deciding jump, so there are only the suspects that the calls have left. */
static void conclude_hunt(struct cause *cause, struct catalog *catalog, enum why_note unfinished)
{
	const struct hunt *hunt = &cause->hunt;
	struct why *why = &cause->findings.why;
	cleanup_vec suspect_vec suspects = { 0 };

	why_free(why);
	*why = (struct why){ .note = hunt->open_sets.count || hunt->is_in_vain ? NOTE_BREAKPOINTS_ELSEWHERE
									       : unfinished };
	if (why->note == NOTE_NOT_SEEN_AGAIN)
		why->note = NOTE_TAKES_NO_PROBES;
	if (!cause->chain.count || vec_last(&cause->chain)->function != hunt->function)
		vec_push(&cause->chain, { .function = hunt->function });
	put_links_first(why, catalog, &cause->chain, cause->chain.count);
	suspects_of(catalog, hunt->function, hunt->result, &suspects);
	vec_each (suspect, &suspects)
		if (hunt_suspects(hunt, suspect->address))
			vec_push(&why->candidates, step_of_suspect(catalog, suspect));
	candidates_tidy(&why->candidates);
	if (why->candidates.count == 1 && why->candidates.items[0].place.symbol)
		*vec_last(&why->steps) = why->candidates.items[0];
}

static void doubt(struct why *why, enum why_note note)
{
	if (why->certain || !why->note)
		why->note = note;
	why->certain = false;
}

/* Only the nearest and the outermost are kept. */
static void add_within(struct why *why, struct why_step test)
{
	why->within.count = MIN(why->within.count, 1);
	vec_push(&why->within, test);
}

/* An answer inside a predicate says little without the tests that turned it into the error. */
static void add_outer_tests(struct why *why)
{
	for (size_t i = why->steps.count; i-- > 0;) {
		struct why_step step = why->steps.items[i];

		if (step.is_condition && i + 1 < why->steps.count)
			add_within(why, step);
		while (step.is_condition && step.place.source.inlined_count) {
			const char *callee = step.place.source.function;

			place_step_out(&step.place.source);
			if (callee && reads_as_condition(step.place.source.text) &&
			    strstr(step.place.source.text, callee))
				add_within(why, (struct why_step){ .place = step.place, .is_condition = true });
		}
	}
}

void cause_conclude(struct cause *cause, struct catalog *catalog, enum why_note unfinished)
{
	struct why *why = &cause->findings.why;

	cause->findings.has_why = true;
	if (cause->hunt.function && !why->steps.count) {
		conclude_hunt(cause, catalog, unfinished);
	} else if (!cause->chain.count) {
		why->note = why->note ?: unfinished;
	} else if (vec_last(&cause->chain)->is_unseen) {
		conclude_without_path(cause, catalog,
				      cause->is_settled || unfinished == NOTE_NOT_SEEN_AGAIN ? NOTE_TAKES_NO_PROBES
											     : unfinished);
	} else if (!cause->is_settled) {
		conclude_without_path(cause, catalog, unfinished);
	} else if (!why->steps.count) {
		conclude_without_path(cause, catalog, why->note == NOTE_FLAWED_PATH ? NOTE_GAP : why->note);
	} else {
		why->follow = NULL;
		add_outer_tests(why);
		put_links_first(why, catalog, &cause->chain, cause->above);
		for (size_t i = 0; i < cause->above; i++)
			if (!cause->chain.items[i].is_proved)
				doubt(why, NOTE_UNPROVED_CHAIN);
		if (cause->is_by_position)
			doubt(why, NOTE_OTHER_ARGUMENTS);
	}
}

struct cause *cause_split(const struct cause *cause)
{
	struct cause *twin = xmemdup(cause, sizeof(*cause));

	twin->failure = (struct failure){ 0 };
	twin->findings = (struct findings){ 0 };
	twin->tree = (struct kept_tree){ 0 };
	twin->count = 0;
	twin->hunt = (struct hunt){ 0 };
	twin->chain = (link_vec){ 0 };
	twin->entrances = twin->probed = (u64_vec){ 0 };
	vec_assign(&twin->chain, &cause->chain);
	vec_assign(&twin->entrances, &cause->entrances);
	vec_assign(&twin->probed, &cause->probed);
	return twin;
}

void cause_free(struct cause *cause)
{
	failure_free(&cause->failure);
	hunt_reset(&cause->hunt, NULL);
	findings_free(&cause->findings);
	kept_tree_free(&cause->tree);
	vec_free(&cause->chain);
	vec_free(&cause->entrances);
	vec_free(&cause->probed);
	free(cause);
}
