/* --tree: the functions that the code of the targets leads to, as further matches. */
#include <inttypes.h>

#include "base/search.h"
#include "event/function.h"
#include "host/kernel/ftrace_sites.h"
#include "host/kernel/symbols.h"
#include "host/provider.h"
#include "match/deny.h"
#include "match/matchers.h"
#include "match/syscalls.h"

enum treatment {
	HOOK,
	PASS_THROUGH, /* it takes no hook, but what it calls may */
	IGNORE,	      /* locks and the like, whose insides are of no interest */
	EXCLUDE,
};

struct callee;
typedef vec(struct callee *) callee_vec;

struct callee {
	const struct symbol *symbol; /* an item of kernel_functions() */
	enum treatment treatment;
	struct match *root; /* if the user named it */
	enum tree_role role;
	uint64_t levels_left;
	bool is_queued, does_syscall;

	bool is_decoded, is_undecodable, calls_pointers;
	callee_vec direct;
	uint64_t walk; /* the last that came by */
};

struct search {
	struct matches *matches;
	struct catalog *catalog;
	struct symbol_list functions;
	struct table by_address;
	callee_vec queue;
	uint64_t hooked, left_out, walks;
};

/* Of several names, the one that the catalog has. */
static const struct symbol *listed_symbol(const struct search *search, const struct symbol *symbol)
{
	const struct symbol *items = search->functions.items;
	size_t at = count_leading(i, search->functions.count, items[i].start < symbol->start);

	for (; at < search->functions.count && items[at].start == symbol->start; at++)
		if (text_equal(items[at].name, symbol->name))
			return &items[at];
	return NULL;
}

static enum treatment treatment_of(const struct search *search, const struct symbol *symbol)
{
	const uint8_t *code;

	if (denial_reason(symbol->name) || function_never_returns(symbol) || function_name_is_cold(symbol->name) ||
	    arch.thunk_kind(symbol->name))
		return IGNORE;
	/* Hooks call it to read a string, and each of those calls would count as missed. */
	if (text_equal(symbol->name, "__check_object_size"))
		return IGNORE;
	if (function_is_excluded(&search->matches->request, symbol))
		return EXCLUDE;
	code = catalog_code(search->catalog, symbol);
	return code && has_hook_site(search->matches->host, symbol->start, code, symbol->size) ? HOOK : PASS_THROUGH;
}

/* NULL unless a kernel function starts there. */
static struct callee *callee_at(struct search *search, uint64_t address)
{
	struct callee *callee = table_get(&search->by_address, address);
	const struct symbol *symbol = callee || !address ? NULL : catalog_symbol(search->catalog, address);
	const struct symbol *listed = symbol && symbol->start == address ? listed_symbol(search, symbol) : NULL;

	if (!listed)
		return callee;
	callee = xcalloc(1, sizeof(*callee));
	callee->symbol = listed;
	callee->treatment = treatment_of(search, symbol);
	table_put(&search->by_address, address, callee);
	return callee;
}

static bool goes_through_pointer(const struct search *search, const struct instruction *instruction)
{
	const struct symbol *target = instruction->target ? catalog_symbol(search->catalog, instruction->target) : NULL;

	return instruction->flow == FLOW_IND_CALL || instruction->flow == FLOW_IND_JMP ||
	       (target && arch.thunk_kind(target->name) == THUNK_INDIRECT);
}

static void decode(struct search *search, struct callee *caller)
{
	const struct symbol *symbol = catalog_symbol(search->catalog, caller->symbol->start);
	struct function function;
	struct error *error = function_decode(search->catalog, symbol, &function);

	caller->is_decoded = true;
	caller->is_undecodable = error;
	error_free(error);
	vec_each (instruction, &function.instructions) {
		bool leaves = instruction->flow == FLOW_REL_CALL || !function_part_at(&function, instruction->target);
		struct callee *callee = leaves ? callee_at(search, instruction->target) : NULL;

		caller->calls_pointers |= leaves && goes_through_pointer(search, instruction);
		if (callee && callee->treatment != IGNORE)
			vec_push(&caller->direct, callee);
	}
	function_free(&function);
}

static unsigned int walk(struct search *search, struct callee *caller, callee_vec *found)
{
	unsigned int calls = 0;

	if (!caller->is_decoded)
		decode(search, caller);
	vec_each (each, &caller->direct) {
		struct callee *callee = *each;

		if (callee->walk == search->walks)
			continue;
		callee->walk = search->walks;
		if (callee->treatment == PASS_THROUGH)
			calls |= walk(search, callee, found);
		else
			vec_push(found, callee);
	}
	return calls | (caller->calls_pointers ? CALLS_POINTERS : 0) | (caller->is_undecodable ? CALLS_UNHOOKED : 0);
}

/* Replaces `found` with the nearest functions below that could take hooks. Returns what else was seen on the way. */
static unsigned int find_below(struct search *search, struct callee *caller, callee_vec *found)
{
	found->count = 0;
	search->walks++;
	return walk(search, caller, found);
}

static void choose(struct search *search, struct callee *callee, enum tree_role role, uint64_t levels_left)
{
	if (callee->is_queued || callee->treatment == EXCLUDE || callee->treatment == IGNORE)
		return;
	callee->is_queued = true;
	if (callee->treatment == HOOK && !callee->role) {
		if (search->hooked >= search->matches->request.tree.cap) {
			search->left_out++;
			return;
		}
		search->hooked++;
		callee->role = role;
	}
	callee->levels_left = levels_left;
	vec_push(&search->queue, callee);
}

static bool can_be_root(const struct match *match)
{
	return match->probe.kind == PROBE_KERNEL_FUNCTION || (match->probe.kind == PROBE_SYSCALL && !match->is_hit);
}

static struct error *find_roots(struct search *search)
{
	struct matches *matches = search->matches;
	size_t roots = 0;

	vec_each (each, &matches->all) {
		struct match *match = *each;
		struct callee *callee;

		if (!can_be_root(match))
			continue;
		roots++;
		match->tree_role = TREE_ROOT;
		callee = match->probe.kind == PROBE_SYSCALL ? NULL : callee_at(search, match->probe.address);
		if (!callee || match->refusal)
			continue;
		callee->root = match;
		callee->role = TREE_ROOT;
		callee->treatment = HOOK;
		search->hooked++;
		choose(search, callee, TREE_ROOT, matches->request.tree.depth);
	}
	if (!roots)
		return error_fix(error_usage("--tree is for kernel functions and system calls, and no target is one"),
				 "for the callees of user functions, drop --tree and give --depth");
	if (roots < matches->all.count)
		log_notice(matches->host->log, "only kernel functions and system calls get a tree");
	return NULL;
}

static void add_syscall_functions(struct search *search)
{
	struct matches *matches = search->matches;

	vec_each (each, &matches->all) {
		struct match *match = *each;
		struct callee *callee;

		if (!match->tree_role || match->probe.kind != PROBE_SYSCALL || match->refusal)
			continue;
		callee = callee_at(search, syscall_locate(matches->host, match).address);
		if (callee) {
			callee->does_syscall = true;
			choose(search, callee, TREE_CALLEE, matches->request.tree.depth);
		}
		if (!callee || !callee->levels_left)
			match->probe.calls = CALLS_UNHOOKED;
	}
}

/* They are not queued yet, since a direct call may lead to one with levels to spare. */
static struct error *add_followed(struct search *search)
{
	struct match_request anywhere = search->matches->request;
	struct target_words words = *anywhere.words;
	cleanup_vec symbol_ref_vec named = { 0 };

	words.all_modules = true;
	anywhere.words = &words;
	vec_each (word, anywhere.tree.followed) {
		struct error *error = kernel_functions_named(search->matches->host, &anywhere, *word, &named);

		if (error)
			return error_wrap(error, "--follow");
	}
	vec_each (symbol, &named) {
		struct callee *callee = callee_at(search, (*symbol)->start);

		if (callee && callee->treatment == HOOK && !callee->role) {
			callee->role = TREE_FOLLOWED;
			search->hooked++;
		} else if (named.count == anywhere.tree.followed->count && (!callee || !callee->role)) {
			log_notice(search->matches->host->log, "not following %s: it takes no hook", (*symbol)->name);
		}
	}
	if (!named.count || search->hooked <= anywhere.tree.cap)
		return NULL;
	return error_fix(error_new("with --follow the tree takes %" PRIu64 " functions, more than the cap of %" PRIu64,
				   search->hooked, anywhere.tree.cap),
			 "narrow the pattern, or raise --max-functions");
}

/* Breadth first, so that the cap takes the deepest. */
static void descend(struct search *search)
{
	cleanup_vec callee_vec found = { 0 };

	for (size_t i = 0; i < search->queue.count; i++) {
		struct callee *caller = search->queue.items[i];

		if (!caller->levels_left)
			continue;
		find_below(search, caller, &found);
		vec_each (callee, &found)
			choose(search, *callee, TREE_CALLEE, caller->levels_left - 1);
	}
}

static void describe_calls(struct search *search, struct callee *caller, struct probe *probe)
{
	cleanup_vec callee_vec found = { 0 };

	probe->calls = find_below(search, caller, &found) | (caller->does_syscall ? CALLED_AS_SYSCALL : 0);
	vec_each (callee, &found)
		probe->calls |= (*callee)->role ? CALLS_HOOKED : CALLS_UNHOOKED;
}

static struct error *add_matches(struct search *search)
{
	struct matches *matches = search->matches;
	cleanup(table_free) struct table seen = { 0 };
	cleanup_vec symbol_ref_vec symbols = { 0 };
	cleanup_vec u64_vec addresses = { 0 };
	struct error *error;

	table_each (slot, &search->by_address)
		if (((struct callee *)slot->value)->role)
			vec_push(&addresses, slot->key);
	vec_sort(&addresses, compare_u64);
	vec_each (address, &addresses)
		if (!callee_at(search, *address)->root)
			vec_push(&symbols, callee_at(search, *address)->symbol);
	error = symbols.count ? match_add_kernel_functions(matches, &symbols, &seen) : NULL;
	if (error)
		return error;
	vec_each (address, &addresses) {
		struct callee *callee = callee_at(search, *address);
		struct match *match = callee->root ?: table_get(&seen, *address);

		match->tree_role = callee->role;
		if (!callee->root)
			match->is_implied = match->is_pathless = true;
		describe_calls(search, callee, &match->probe);
	}
	return NULL;
}

static struct error *search_callees(struct search *search)
{
	struct error *error = find_roots(search) ?: add_followed(search);

	if (error)
		return error;
	add_syscall_functions(search);
	descend(search);
	if (search->left_out)
		log_notice(search->matches->host->log,
			   "the tree is cut short: at least %" PRIu64 " of its deepest functions are over the cap of "
			   "%" PRIu64 "; lower --depth, or raise --max-functions",
			   search->left_out, search->matches->request.tree.cap);
	return add_matches(search);
}

struct error *match_callees(struct matches *matches)
{
	struct search search = { .matches = matches, .catalog = host_catalog(matches->host) };
	struct error *error = kernel_functions(matches->host, &search.functions);

	if (error)
		return error_wrap(error, "--tree cannot find callees");
	error = search_callees(&search);
	table_each (slot, &search.by_address) {
		vec_free(&((struct callee *)slot->value)->direct);
		free(slot->value);
	}
	table_free(&search.by_address);
	vec_free(&search.queue);
	return error;
}
