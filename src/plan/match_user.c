/* -u: functions of user programs and libraries. */
#include "base/text.h"
#include "host/uprobes.h"
#include "plan/matchers.h"
#include "plan/names.h"

#define IMPLEMENTATIONS_NAMED_MAX 3

struct search {
	struct plan *plan;
	const struct user_object *object;
	struct symbol_list functions;
	enum mechanism mechanism;
};

/* A return probe puts another address in the place of the one that the function returns to. */
static const char *return_probe_harm(const char *name)
{
	static const struct {
		const char *harm;
		const char *patterns[16];
	} groups[] = {
		{ "it is not called, so it has no return address",
		  { "start", "dl_start_user", "dl_runtime_*", "restore_rt", "start_context", NULL } },
		{ "it returns twice or on another stack",
		  { "setjmp", "sigsetjmp", "vfork", "libc_vfork", "clone", "clone3", "getcontext", "setcontext",
		    "swapcontext", NULL } },
		{ "it looks at its return address",
		  { "dlopen", "dlmopen", "dlsym", "dlvsym", "dl_iterate_phdr", "mcount", "fentry__",
		    "x86_indirect_thunk*", "x86_return_thunk", "morestack*", NULL } },
		{ "it unwinds the stack",
		  { "Unwind_RaiseException", "Unwind_Resume*", "Unwind_ForcedUnwind", "Unwind_Backtrace", "cxa_throw",
		    "cxa_rethrow", "backtrace", "pthread_exit", "pthread_unwind*", "uw_init_context*", "unw_getcontext",
		    "rust_panic", NULL } },
	};
	const char *bare = name + strspn(name, "_");
	cleanup_free char *plain = xstrndup(bare, strcspn(bare, "@."));

	/* Unlike _start, this is an ordinary name. */
	if (text_equal(name, "start"))
		return NULL;
	for (size_t i = 0; i < COUNT_OF(groups); i++)
		for (const char *const *pattern = groups[i].patterns; *pattern; pattern++)
			if (glob_match(*pattern, plain))
				return groups[i].harm;
	return NULL;
}

static void check_return_probe(const struct search *search, struct target *target, const struct symbol *symbol)
{
	const struct symbol *alias, *end;

	if (user_object_has_section(search->plan->host, search->object, ".go.buildinfo") ||
	    user_object_has_section(search->plan->host, search->object, ".note.go.buildid"))
		target_skip(search->plan, target,
			    "a return probe crashes a Go program, which moves its stacks; -m entry works");
	for (aliases_of(search->functions, symbol, &alias, &end); alias < end; alias++) {
		const char *harm = return_probe_harm(alias->name);

		if (harm)
			target_skip(search->plan, target, "%s, and a return probe would break it; -m entry works",
				    harm);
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
	target->prototype = user_prototype(plan->host, symbol);
	target->doubt = target->prototype ? NULL : "no debug symbols give its prototype";
	layout_function(plan, target);
}

static void warn_of_exceptions(const struct search *search)
{
	for (size_t i = 0; search->plan->request->mode != MODE_ENTRY && i < search->functions.count; i++) {
		const char *name = search->functions.items[i].name;

		if (text_equal(name, "__cxa_throw") || text_equal(name, "__cxa_throw@plt")) {
			log_notice(search->plan->host->log,
				   "%s throws exceptions: one that leaves a traced call ends the program, unless you "
				   "use -m entry",
				   search->object->path);
			return;
		}
	}
}

struct error *match_user_functions(struct plan *plan, const char *word, struct table *seen)
{
	struct search search = { .plan = plan };
	cleanup_vec symbol_ref_vec named = { 0 };
	struct error *error = user_functions_named(plan->host, plan->request, word, &named);
	bool is_new_object = true;

	if (error || !named.count)
		return error;
	search.object = user_object_at(plan->host, named.items[0]->start);
	search.functions = user_functions(plan->host, search.object);
	search.mechanism = uprobe_multi_works() ? VIA_UPROBE_MULTI : VIA_UPROBE;
	vec_each (target, &plan->targets)
		is_new_object &= location_object((*target)->probe.address) != search.object->number;
	if (is_new_object)
		warn_of_exceptions(&search);
	vec_each (each, &named) {
		const struct symbol *symbol = *each;
		struct target *target;

		if (table_get(seen, symbol->start))
			continue;
		target = plan_add_target(plan, PROBE_USER_FUNCTION, symbol->name, symbol->start);
		table_put(seen, symbol->start, target);
		describe(&search, target, symbol);
	}
	return NULL;
}
