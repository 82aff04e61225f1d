/* -u: functions of user programs and libraries. */
#include "arch/arch.h"
#include "base/text.h"
#include "host/bpf/calls.h"
#include "match/deny.h"
#include "match/layout.h"
#include "match/matchers.h"
#include "match/user_code.h"
#include "match/user_runtimes.h"

#define IMPLEMENTATIONS_NAMED_MAX 3
/* The code that finds errno differs for each function, so they cannot share a program. */
#define ERRNO_TARGETS_MAX 64

struct search {
	struct matches *matches;
	const struct user_object *object;
	struct symbol_list functions;
	enum mechanism mechanism;
	bool reads_errno;
};

static void check_return_probe(const struct search *search, struct match *match, const struct symbol *symbol)
{
	const struct symbol *alias, *end;

	for (aliases_of(search->functions, symbol, &alias, &end); alias < end; alias++) {
		const char *harm = return_probe_denial_reason(alias->name);

		if (harm)
			match_refuse(search->matches, match, "%s, and a return probe would break it; -m entry works",
				     harm);
	}
}

/* Those of the C library's functions that run the program's own code, which may throw or switch stacks. */
static bool calls_back(const char *name)
{
	static const char *const patterns[] = { "qsort*",   "msort*",	  "*once*",    "ftw*",	     "nftw*",
						"scandir*", "twalk*",	  "trecurse*", "tdestroy*",  "glob*",
						"fts*",	    "argp_parse", "svc_run",   "svc_getreq*" };

	for (size_t i = 0; i < COUNT_OF(patterns); i++)
		if (glob_match(patterns[i], name + strspn(name, "_")))
			return true;
	return false;
}

/* A hook on each `ret` leaves the stack alone, so exceptions, cancellation and coroutines pass through the call. */
static void choose_exit_hooks(const struct search *search, struct match *match, const struct symbol *symbol)
{
	struct matches *matches = search->matches;
	cleanup_vec u64_vec returns = { 0 };

	match->return_span = user_function_returns(matches->host, symbol->start, match->runs_on_goroutine, &returns);
	if (match->return_span) {
		match->return_count = returns.count;
		match->returns = vec_keep(&matches->arena, &returns);
	} else if (object_is_go(matches->host, search->object)) {
		match_refuse(matches, match, "it needs a return probe, which crashes a Go program; -m entry works");
	} else if (glob_match("libc[.-]*", match->probe.module) && calls_back(symbol->name)) {
		match_refuse(matches, match,
			     "it needs a return probe, which an exception from the program's callback cannot pass; "
			     "-m entry works");
	} else {
		log_debug(matches->host->log, "using a return probe for %s: it may end in a jump to unknown code",
			  symbol->name);
	}
}

static void skip_resolver(const struct search *search, struct match *match)
{
	cleanup_free char *prefix = xasprintf("__%s_", match->probe.name + strspn(match->probe.name, "_"));
	struct matches *matches = search->matches;
	const char *names = "";
	size_t count = 0;

	for (size_t i = 0; i < search->functions.count && count < IMPLEMENTATIONS_NAMED_MAX; i++) {
		const struct symbol *symbol = &search->functions.items[i];

		if (starts_with(symbol->name, prefix) && !strstr(symbol->name, "_chk") &&
		    !(user_function_traits(matches->host, symbol) & (TRAIT_IFUNC | TRAIT_STUB)))
			names = arena_printf(&matches->arena, "%s%s%s", names, count++ ? ", " : "", symbol->name);
	}
	match_refuse(matches, match, "it is an IFUNC resolver, which only picks an implementation; trace those: %s",
		     count ? arena_printf(&matches->arena, "'%s*' matches them, such as %s", prefix, names)
			   : arena_printf(&matches->arena, "with debug symbols installed, try '%s*'", prefix));
}

static void layout_user_function(const struct search *search, struct match *match, const struct symbol *symbol,
				 const uint8_t *code)
{
	struct matches *matches = search->matches;
	const struct compiled_function function = { user_signature(matches->host, symbol), code, symbol->size,
						    name_is_of_clone(symbol->name),
						    .is_local =
							    user_function_traits(matches->host, symbol) & TRAIT_LOCAL };
	struct argument_plan plan;

	match->prototype = function.signature.prototype;
	if (match->prototype) {
		plan = arguments_as_compiled(&function, &matches->arena);
	} else {
		match->doubt =
			arena_strdup(&matches->arena, function.signature.lack ?: "no debug symbols give its prototype");
		plan = (match->runs_on_goroutine ? arguments_of_raw_go : arguments_by_abi)(raw_prototype(),
											   &matches->arena);
	}
	layout_planned(matches, match, &plan);
	match->probe.has_plain_result = !function.signature.is_c_family;
	if (search->reads_errno && !match->runs_on_goroutine && (function.signature.is_c_family || !match->prototype))
		layout_errno(matches, match);
}

static void describe(const struct search *search, struct match *match, const struct symbol *symbol)
{
	struct matches *matches = search->matches;
	const uint8_t *code = user_code(matches->host, symbol->start, MAX(symbol->size, 1));

	match->probe.module = basename(search->object->path);
	match->probe.mechanism = search->mechanism;
	match->is_pathless = match->runs_on_goroutine = function_is_go(matches->host, symbol);
	if (match->runs_on_goroutine)
		match->entry_offset = go_entry(matches->host, symbol) - symbol->start;
	if (user_function_traits(matches->host, symbol) & TRAIT_IFUNC)
		skip_resolver(search, match);
	if (!code || !arch.uprobe_can_step(code, MAX(symbol->size, 1)))
		match_refuse(matches, match, "uprobes cannot run its first instruction; trace a caller");
	if (matches->request.hooks_exits)
		check_return_probe(search, match, symbol);
	if (matches->request.hooks_exits && !match->refusal)
		choose_exit_hooks(search, match, symbol);
	layout_user_function(search, match, symbol, code);
}

static bool throws(const struct search *search)
{
	for (size_t i = 0; i < search->functions.count; i++) {
		const char *name = search->functions.items[i].name;

		if (text_equal(name, "__cxa_throw") || text_equal(name, "__cxa_throw@plt"))
			return true;
	}
	return false;
}

/* Once for each file: when the first of its targets that takes a return probe is among those from `first_new` on. */
static void warn_of_exceptions(const struct search *search, size_t first_new)
{
	const struct matches *matches = search->matches;

	for (size_t i = 0; matches->request.hooks_exits && i < matches->all.count; i++) {
		const struct match *match = matches->all.items[i];

		if (match->refusal || match->return_span ||
		    location_object(match->probe.address) != search->object->number)
			continue;
		if (i >= first_new && throws(search))
			log_notice(matches->host->log,
				   "%s throws exceptions: one that leaves a function with a return probe, such as "
				   "%s, ends the program, unless you use -m entry",
				   search->object->path, match->probe.name);
		return;
	}
}

struct error *match_user_functions(struct matches *matches, const char *word, struct table *seen)
{
	struct search search = { .matches = matches };
	cleanup_vec symbol_ref_vec named = { 0 };
	struct error *error = user_functions_named(matches->host, &matches->request, word, &named);
	size_t first_new = matches->all.count;

	if (error || !named.count)
		return error;
	search.object = user_object_at(matches->host, named.items[0]->start);
	search.functions = user_functions(matches->host, search.object);
	search.mechanism = uprobe_multi_works() ? VIA_UPROBE_MULTI : VIA_UPROBE;
	search.reads_errno =
		matches->request.reads_errno && matches->request.hooks_exits && named.count <= ERRNO_TARGETS_MAX;
	if (matches->request.hooks_exits)
		find_catch_sites(matches, search.object);
	vec_each (each, &named) {
		const struct symbol *symbol = *each;
		struct match *match;

		if (table_get(seen, symbol->start))
			continue;
		match = match_add(matches, PROBE_USER_FUNCTION, symbol->name, symbol->start);
		table_put(seen, symbol->start, match);
		describe(&search, match, symbol);
	}
	warn_of_exceptions(&search, first_new);
	return NULL;
}
