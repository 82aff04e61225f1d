/* -u: functions of user programs and libraries. */
#include "base/text.h"
#include "host/user/uprobes.h"
#include "match/deny.h"
#include "match/hook_site.h"
#include "match/layout.h"
#include "match/matchers.h"
#include "match/user_code.h"

#define IMPLEMENTATIONS_NAMED_MAX 3

struct search {
	struct plan *plan;
	const struct user_object *object;
	struct symbol_list functions;
	enum mechanism mechanism;
};

static void check_return_probe(const struct search *search, struct target *target, const struct symbol *symbol)
{
	const struct symbol *alias, *end;

	if (user_object_has_section(search->plan->host, search->object, ".go.buildinfo") ||
	    user_object_has_section(search->plan->host, search->object, ".note.go.buildid"))
		target_skip(search->plan, target,
			    "a return probe crashes a Go program, which moves its stacks; -m entry works");
	for (aliases_of(search->functions, symbol, &alias, &end); alias < end; alias++) {
		const char *harm = return_probe_denial_reason(alias->name);

		if (harm)
			target_skip(search->plan, target, "%s, and a return probe would break it; -m entry works",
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
static void choose_exit_hooks(const struct search *search, struct target *target, const struct symbol *symbol)
{
	struct plan *plan = search->plan;
	cleanup_vec u64_vec returns = { 0 };

	target->return_span = user_function_returns(plan->host, symbol->start, &returns);
	if (target->return_span) {
		target->return_count = returns.count;
		target->returns = vec_keep(&plan->arena, &returns);
	} else if (glob_match("libc[.-]*", target->probe.module) && calls_back(symbol->name)) {
		target_skip(plan, target,
			    "it needs a return probe, which an exception from the program's callback cannot pass; "
			    "-m entry works");
	} else {
		log_debug(plan->host->log, "using a return probe for %s: it may end in a jump to unknown code",
			  symbol->name);
	}
}

static void skip_resolver(const struct search *search, struct target *target)
{
	cleanup_free char *prefix = xasprintf("__%s_", target->probe.name + strspn(target->probe.name, "_"));
	struct plan *plan = search->plan;
	const char *names = "";
	size_t count = 0;

	for (size_t i = 0; i < search->functions.count && count < IMPLEMENTATIONS_NAMED_MAX; i++) {
		const struct symbol *symbol = &search->functions.items[i];

		if (starts_with(symbol->name, prefix) && !strstr(symbol->name, "_chk") &&
		    !(user_function_traits(plan->host, symbol) & (TRAIT_IFUNC | TRAIT_STUB)))
			names = arena_printf(&plan->arena, "%s%s%s", names, count++ ? ", " : "", symbol->name);
	}
	target_skip(plan, target, "it is an IFUNC resolver, which only picks an implementation; trace those: %s",
		    count ? arena_printf(&plan->arena, "'%s*' matches them, such as %s", prefix, names)
			  : arena_printf(&plan->arena, "with debug symbols installed, try '%s*'", prefix));
}

static void describe(const struct search *search, struct target *target, const struct symbol *symbol)
{
	struct plan *plan = search->plan;
	const uint8_t *code = user_code(plan->host, symbol->start, MAX(symbol->size, 1));

	target->probe.module = basename(search->object->path);
	target->probe.mechanism = search->mechanism;
	if (user_function_traits(plan->host, symbol) & TRAIT_IFUNC)
		skip_resolver(search, target);
	if (!code || !uprobe_can_step(code, MAX(symbol->size, 1)))
		target_skip(plan, target, "uprobes cannot run its first instruction; trace a caller");
	if (plan->request->mode != MODE_ENTRY)
		check_return_probe(search, target, symbol);
	if (plan->request->mode != MODE_ENTRY && !target->skipped)
		choose_exit_hooks(search, target, symbol);
	target->prototype = user_prototype(plan->host, symbol);
	target->doubt = target->prototype ? NULL : "no debug symbols give its prototype";
	layout_function(plan, target);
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
	const struct plan *plan = search->plan;

	for (size_t i = 0; plan->request->mode != MODE_ENTRY && i < plan->targets.count; i++) {
		const struct target *target = plan->targets.items[i];

		if (target->skipped || target->return_span ||
		    location_object(target->probe.address) != search->object->number)
			continue;
		if (i >= first_new && throws(search))
			log_notice(plan->host->log,
				   "%s throws exceptions: one that leaves a function with a return probe, such as "
				   "%s, ends the program, unless you use -m entry",
				   search->object->path, target->probe.name);
		return;
	}
}

struct error *match_user_functions(struct plan *plan, const char *word, struct table *seen)
{
	struct search search = { .plan = plan };
	cleanup_vec symbol_ref_vec named = { 0 };
	struct error *error = user_functions_named(plan->host, plan->request, word, &named);
	size_t first_new = plan->targets.count;

	if (error || !named.count)
		return error;
	search.object = user_object_at(plan->host, named.items[0]->start);
	search.functions = user_functions(plan->host, search.object);
	search.mechanism = uprobe_multi_works() ? VIA_UPROBE_MULTI : VIA_UPROBE;
	vec_each (each, &named) {
		const struct symbol *symbol = *each;
		struct target *target;

		if (table_get(seen, symbol->start))
			continue;
		target = plan_add_target(plan, PROBE_USER_FUNCTION, symbol->name, symbol->start);
		table_put(seen, symbol->start, target);
		describe(&search, target, symbol);
	}
	warn_of_exceptions(&search, first_new);
	return NULL;
}
