/* -k: functions of the kernel and its modules. */
#include "base/text.h"
#include "host/kernel/memory.h"
#include "host/kernel/symbols.h"
#include "host/kernel/types.h"
#include "match/deny.h"
#include "match/hook_site.h"
#include "match/layout.h"
#include "match/matchers.h"

struct search {
	struct plan *plan;
	struct symbol_list functions;
};

/* A target that this search added, and the symbol that it came from. */
struct found {
	struct target *target;
	const struct symbol *symbol;
};

typedef vec(struct found) found_vec;

/* How often a name is in use. The kernel finds a trampoline's function by name alone. */
struct name_use {
	const char *name;
	const char *module;
	unsigned int in_own_object, anywhere;
	struct name_use *next;
};

static void count_name_uses(const struct search *search, const found_vec *found, struct table *uses,
			    struct arena *arena)
{
	bool first_letters[256] = { false };

	vec_each (each, found) {
		const struct symbol *alias, *end;

		for (aliases_of(search->functions, each->symbol, &alias, &end); alias < end; alias++) {
			struct name_use use = { alias->name, alias->module, 0, 0,
						table_get(uses, hash_string(alias->name)) };

			table_put(uses, hash_string(alias->name), arena_memdup(arena, &use, sizeof(use)));
			first_letters[(uint8_t)alias->name[0]] = true;
		}
	}
	for (size_t i = 0; i < search->functions.count; i++) {
		const struct symbol *symbol = &search->functions.items[i];

		if (!first_letters[(uint8_t)symbol->name[0]])
			continue;
		for (struct name_use *use = table_get(uses, hash_string(symbol->name)); use; use = use->next) {
			use->anywhere += text_equal(use->name, symbol->name);
			use->in_own_object +=
				text_equal(use->name, symbol->name) && text_equal(use->module, symbol->module);
		}
	}
}

static const struct name_use *use_of(const struct table *uses, const struct symbol *symbol)
{
	const struct name_use *use = table_get(uses, hash_string(symbol->name));

	while (use->name != symbol->name)
		use = use->next;
	return use;
}

static void find_prototype(const struct search *search, const struct found *found, const struct table *uses)
{
	struct plan *plan = search->plan;
	struct target *target = found->target;
	const struct symbol *alias, *end;
	struct type_library *library;
	struct error *error = kernel_types(plan->host, found->symbol->module, &library);

	target->probe.has_namesake = use_of(uses, found->symbol)->anywhere > 1;
	if (error) {
		target->doubt = error_to_text(error, &plan->arena);
		return;
	}
	target->types = library;
	if (strchr(found->symbol->name, '.')) {
		target->doubt = "it is a compiler's copy, whose arguments may differ from the source";
		return;
	}
	target->doubt = "BTF has no prototype for it";
	for (aliases_of(search->functions, found->symbol, &alias, &end); alias < end; alias++) {
		const struct name_use *use = use_of(uses, alias);
		uint32_t id = type_library_function(library, alias->name, NULL);

		if (use->in_own_object > 1)
			target->doubt = "several functions have this name, and BTF does not say which is which";
		if (!id || use->in_own_object > 1 || (target->prototype && alias != found->symbol))
			continue;
		target->btf_id = id;
		target->prototype = type_library_get(library, id);
		target->no_trampoline =
			alias->module && use->anywhere > 1 ? "its name is in use outside its module" : NULL;
	}
	if (target->prototype)
		target->doubt = NULL;
}

static struct error *check_hook_sites(struct plan *plan, const found_vec *found)
{
	cleanup_free uint64_t *addresses = xcalloc(found->count, sizeof(*addresses));
	cleanup_free uint8_t *prologues = xcalloc(found->count, PROLOGUE_SIZE);
	cleanup_free bool *readable = xcalloc(found->count, sizeof(*readable));
	struct error *error;

	for (size_t i = 0; i < found->count; i++)
		addresses[i] = found->items[i].symbol->start;
	error = kernel_read_many(plan->host, addresses, found->count, PROLOGUE_SIZE, prologues, readable);
	for (size_t i = 0; i < found->count && !error; i++)
		if (!readable[i] || !has_hook_site(plan, addresses[i], prologues + i * PROLOGUE_SIZE, PROLOGUE_SIZE))
			target_skip(plan, found->items[i].target,
				    "it has no ftrace site (it is notrace, noinstr or assembly); trace a caller");
	return error;
}

/* Without addresses the kernel has to find each function by its name, and it checks the ftrace site itself. */
static void hook_by_name(struct plan *plan, const found_vec *found, const char *cause)
{
	vec_each (each, found) {
		struct target *target = each->target;

		if (target->probe.has_namesake)
			target_skip(plan, target, "several functions have this name, and %s", cause);
		target->hooked_name = each->symbol->name;
		target->probe.address = 0;
		target->probe.has_namesake = false;
	}
}

static struct error *describe(const struct search *search, const found_vec *found)
{
	cleanup(table_free) struct table uses = { 0 };
	cleanup(arena_free) struct arena arena = { 0 };
	struct error *hidden = kernel_addresses_require(search->plan->host);

	count_name_uses(search, found, &uses, &arena);
	vec_each (each, found) {
		struct target *target = each->target;
		const char *denial = denial_reason(target->probe.name);

		target->probe.module = each->symbol->module;
		if (denial)
			target_skip(search->plan, target, "it is denied: %s", denial);
		find_prototype(search, each, &uses);
		if (!target->prototype)
			target->no_trampoline = target->doubt;
		layout_function(search->plan, target);
	}
	if (!hidden)
		return check_hook_sites(search->plan, found);
	hook_by_name(search->plan, found, error_to_text(hidden, &arena));
	return NULL;
}

struct error *plan_add_kernel_functions(struct plan *plan, const symbol_ref_vec *named, struct table *seen)
{
	struct search search = { .plan = plan };
	cleanup_vec found_vec found = { 0 };
	struct error *error = kernel_function_names(plan->host, &search.functions);

	if (error)
		return error;
	vec_each (each, named) {
		const struct symbol *symbol = *each;
		struct target *target;

		if (table_get(seen, symbol->start))
			continue;
		target = plan_add_target(plan, PROBE_KERNEL_FUNCTION, symbol->name, symbol->start);
		table_put(seen, symbol->start, target);
		vec_push(&found, { target, symbol });
	}
	return describe(&search, &found);
}

struct error *match_kernel_functions(struct plan *plan, const char *word, struct table *seen)
{
	cleanup_vec symbol_ref_vec named = { 0 };

	if (match_exact_function(plan, word, seen))
		return NULL;
	return kernel_functions_named(plan->host, plan->request, word, &named)
		       ?: plan_add_kernel_functions(plan, &named, seen);
}
