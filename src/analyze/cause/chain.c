#include "analyze/cause/chain.h"

#include "analyze/why/stock.h"
#include "analyze/why/unseen.h"
#include "event/function.h"

#define LINKS_MAX 64
/* How many earlier exits are tried as the callee of one link. */
#define LOOK_BACK_MAX 64

static bool is_part_of(const struct symbol *part, const struct symbol *function)
{
	return part == function || symbol_is_cold_part_of(part, function);
}

static bool passes_error_on(struct catalog *catalog, const struct instruction *branch, int code)
{
	return !instruction_is_call(branch) || always_fails_after(catalog, instruction_end(branch), code, code);
}

/* A direct call or jump from `caller` to `callee` that passes the error on, or 0. */
static uint64_t passing_site(struct catalog *catalog, const struct symbol *caller, const struct symbol *callee,
			     int code)
{
	cleanup(function_free) struct function function = { 0 };

	error_free(function_decode(catalog, caller, &function));
	vec_each (instruction, &function.instructions)
		if (instruction->target == callee->start && passes_error_on(catalog, instruction, code))
			return instruction->address;
	return 0;
}

bool calls_directly(struct catalog *catalog, const struct symbol *caller, const struct symbol *callee)
{
	cleanup(function_free) struct function function = { 0 };

	error_free(function_decode(catalog, caller, &function));
	vec_each (instruction, &function.instructions)
		if (instruction->target == callee->start)
			return true;
	return false;
}

/* After a tail jump both return to one place, or the callee into the trampoline of its caller's hook. */
static bool follows_tail_jump(struct catalog *catalog, const struct failed_exit *inner, const struct failed_exit *outer)
{
	const struct symbol *landing = catalog_symbol(catalog, inner->returns_to);

	return inner + 1 == outer &&
	       (inner->returns_to == outer->returns_to || (landing && landing->start == inner->returns_to));
}

/* Completes the last link, and adds one for a function in between, if `inner` is a callee of `outer`. */
static bool connect_exits(struct catalog *catalog, const struct failed_exit *inner, const struct failed_exit *outer,
			  link_vec *chain)
{
	const struct symbol *callee = catalog_symbol(catalog, inner->function);
	const struct symbol *landing = catalog_symbol(catalog, inner->returns_to);
	struct link *link = vec_last(chain);
	int code = outer->code;

	if (!callee || !landing || inner->code != code)
		return false;
	if (is_part_of(landing, link->function)) {
		link->site = inner->returns_to - 1;
		link->is_proved = always_fails_after(catalog, inner->returns_to, code, code);
		return true;
	}
	if (follows_tail_jump(catalog, inner, outer)) {
		link->site = passing_site(catalog, link->function, callee, code);
		link->is_proved = link->site;
		return true;
	}
	link->site = passing_site(catalog, link->function, landing, code);
	if (!link->site)
		return false;
	link->is_proved = true;
	vec_push(chain,
		 { landing, inner->returns_to - 1, always_fails_after(catalog, inner->returns_to, code, code), true });
	return true;
}

/* The latest exit before `outer` that returned into it, or NULL. */
static const struct failed_exit *find_callee(struct catalog *catalog, const struct failed_exit *first,
					     const struct failed_exit *outer, link_vec *chain)
{
	for (const struct failed_exit *inner = outer; inner > first && outer - inner < LOOK_BACK_MAX;) {
		/* What lies before an earlier exit of the same call site belongs to that earlier call. */
		if ((--inner)->function == outer->function && inner->returns_to == outer->returns_to)
			return NULL;
		if (connect_exits(catalog, inner, outer, chain))
			return inner;
	}
	return NULL;
}

/* Whether a function only handed back the error that its caller got from the exit before, as one that cleans up does.
 */
static bool only_hands_back(struct catalog *catalog, const struct failed_exit *exit)
{
	const struct symbol *function = catalog_symbol(catalog, exit->function);
	cleanup(why_free) struct why why = { 0 };

	if (!function || exit[-1].code != exit->code || exit[-1].returns_to == exit->returns_to ||
	    catalog_symbol(catalog, exit[-1].returns_to) != catalog_symbol(catalog, exit->returns_to))
		return false;
	why_candidates(catalog, function, exit->code, &why);
	return !why.candidates.count;
}

void chain_find(struct catalog *catalog, const failed_exit_vec *exits, int code, link_vec *chain)
{
	const struct failed_exit *exit = NULL;

	vec_each (each, exits)
		if (each->code == code)
			exit = each;
	while (exit && exit > exits->items && only_hands_back(catalog, exit))
		exit--;
	while (exit && chain->count < LINKS_MAX) {
		const struct symbol *function = catalog_symbol(catalog, exit->function);

		if (!function || (chain->count && is_stock_check(function)))
			break;
		vec_push(chain, { .function = function, .is_unseen = catalog_refusal(catalog, function) });
		exit = find_callee(catalog, exits->items, exit, chain);
	}
}

size_t chain_first_doubt(const link_vec *chain)
{
	size_t doubt = chain->count - 1;

	for (size_t i = doubt; i-- > 0 && !chain->items[i].is_unseen;)
		if (!chain->items[i].is_proved)
			doubt = i;
	return doubt;
}

void add_error_sources(struct catalog *catalog, const struct symbol *function, int code, u64_vec *sources)
{
	cleanup(function_free) struct function decoded = { 0 };

	error_free(function_decode(catalog, function, &decoded));
	vec_each (instruction, &decoded.instructions) {
		const struct symbol *callee = instruction->target ? catalog_symbol(catalog, instruction->target) : NULL;

		if (callee && callee->start == instruction->target && !is_part_of(callee, function) &&
		    !is_stock_check(callee) && !addresses_hold(sources, callee->start) &&
		    passes_error_on(catalog, instruction, code))
			vec_push(sources, callee->start);
	}
}
