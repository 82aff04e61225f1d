/* -k: functions of the kernel and its modules. */
#include "base/text.h"
#include "host/memory.h"
#include "host/symbols.h"
#include "host/types.h"
#include "plan/matchers.h"

#define SOURCE_NAME_MAX 256
#define PROLOGUE_SIZE 16

struct search {
	struct plan *plan;
	struct symbol_list functions;
	const char *module; /* a pattern, or NULL if none was given */
	const char *pattern;
};

/* A target that this search added, and the symbol that it came from. */
struct found {
	struct target *target;
	const struct symbol *symbol;
};

typedef vec(struct found) found_vec;

/* The compiler names its copies of `f` f.isra.0, f.constprop.0 and f.part.0. */
static bool name_matches(const char *pattern, const char *name)
{
	const char *suffix;
	char source[SOURCE_NAME_MAX];

	if (*pattern != *name && !strchr("*?[\\", *pattern))
		return false;
	suffix = strchr(name, '.');
	if (glob_match(pattern, name))
		return true;
	if (!suffix || suffix - name >= SOURCE_NAME_MAX)
		return false;
	*(char *)mempcpy(source, name, suffix - name) = '\0';
	return glob_match(pattern, source);
}

static bool module_matches(const char *pattern, const char *module)
{
	cleanup_free char *normal = xstrdup(pattern);

	for (char *dash = normal; !strchr(normal, '[') && (dash = strchr(dash, '-'));)
		*dash = '_';
	return glob_match(normal, module ?: "vmlinux");
}

static bool in_scope(const struct search *search, const struct symbol *symbol)
{
	if (search->module)
		return module_matches(search->module, symbol->module);
	return !symbol->module || search->plan->request->all_modules;
}

static bool is_excluded(const struct request *request, const struct symbol *symbol)
{
	vec_each (word, &request->excluded) {
		const char *colon = strchr(*word, ':');
		cleanup_free char *module = colon ? xstrndup(*word, colon - *word) : NULL;

		if (name_matches(colon ? colon + 1 : *word, symbol->name) &&
		    (!module || module_matches(module, symbol->module)))
			return true;
	}
	return false;
}

static bool is_cold_part(const char *name)
{
	return strstr(name, ".cold");
}

static struct error *explain_no_match(const struct search *search, const char *word)
{
	struct nearest nearest = { .wanted = search->pattern };
	const struct symbol *elsewhere = NULL;
	cleanup_free char *question = NULL;
	bool module_is_loaded = false;

	for (size_t i = 0; i < search->functions.count; i++) {
		const struct symbol *symbol = &search->functions.items[i];

		if (!in_scope(search, symbol)) {
			elsewhere = elsewhere ?: name_matches(search->pattern, symbol->name) ? symbol : NULL;
		} else if (!is_cold_part(symbol->name)) {
			module_is_loaded = true;
			nearest_offer(&nearest, symbol->name);
		}
	}
	if (!module_is_loaded)
		return error_fix(error_new("no module '%s' is loaded", search->module),
				 "see lsmod, or load it with modprobe");
	if (is_cold_part(search->pattern))
		return error_fix(error_new("'%s' is the cold part of a function, not a function", word),
				 "trace the function, whose path includes it");
	if (elsewhere)
		return error_fix(error_new("no kernel function matches '%s', but one in %s does", word,
					   elsewhere->module ?: "vmlinux"),
				 "use -k '%s:%s'%s", elsewhere->module ?: "vmlinux", search->pattern,
				 search->module ? "" : " or --kfunc-all-kmods");
	if (!has_wildcard(search->pattern) && kernel_function_was_inlined(search->plan->host, search->pattern))
		return error_fix(
			error_new("%s was inlined into its callers, so it has no entry to hook", search->pattern),
			"trace a function that calls it: the path includes inlined code");
	question = nearest_question(&nearest);
	return error_fix(error_new("no kernel function matches '%s'", word), "%s",
			 question ?: "check the name in /proc/kallsyms; an inlined function is not there");
}

/* The symbols at the same address are `first` up to `end`. */
static void aliases_of(struct symbol_list functions, const struct symbol *symbol, const struct symbol **first,
		       const struct symbol **end)
{
	for (*first = symbol; *first > functions.items && (*first)[-1].start == symbol->start;)
		--*first;
	for (*end = symbol; *end < functions.items + functions.count && (*end)->start == symbol->start;)
		++*end;
}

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

/* The compiler leaves five bytes at the entry: a no-op, or a call or breakpoint while something traces it. */
static bool has_hook_site(const uint8_t *prologue)
{
	static const uint8_t landing_pads[][4] = { { 0xf3, 0x0f, 0x1e, 0xfa },
						   { 0x66, 0x0f, 0x1f, 0x00 },
						   { 0x0f, 0x1f, 0x40, 0xd6 } };
	static const uint8_t nop[] = { 0x0f, 0x1f, 0x44, 0x00, 0x00 };
	const uint8_t *site = prologue;

	for (size_t i = 0; i < COUNT_OF(landing_pads); i++)
		if (!memcmp(prologue, landing_pads[i], sizeof(landing_pads[i])))
			site += sizeof(landing_pads[i]);
	return !memcmp(site, nop, sizeof(nop)) || *site == 0xe8 || *site == 0xcc;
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
		if (!readable[i] || !has_hook_site(prologues + i * PROLOGUE_SIZE))
			target_skip(plan, found->items[i].target,
				    "it has no ftrace site (it is notrace, noinstr or assembly); trace a caller");
	return error;
}

static struct error *describe(const struct search *search, const found_vec *found)
{
	cleanup(table_free) struct table uses = { 0 };
	cleanup(arena_free) struct arena arena = { 0 };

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
	return check_hook_sites(search->plan, found);
}

/* Of several names for one function, the one that people know, if the pattern allows it. */
static const struct symbol *best_alias(const struct search *search, const struct symbol *symbol)
{
	const struct symbol *alias, *end, *known = kernel_symbol_at(search->plan->host, symbol->start);

	for (aliases_of(search->functions, symbol, &alias, &end); known && alias < end; alias++)
		if (text_equal(alias->name, known->name) && name_matches(search->pattern, alias->name))
			return alias;
	return symbol;
}

struct error *match_kernel_functions(struct plan *plan, const char *word, struct table *seen)
{
	const char *colon = strchr(word, ':');
	struct search search = {
		.plan = plan,
		.module = colon ? arena_strndup(&plan->arena, word, colon - word) : NULL,
		.pattern = colon ? colon + 1 : word,
	};
	cleanup_vec found_vec found = { 0 };
	struct error *error = kernel_functions(plan->host, &search.functions);
	uint64_t previous = 0;

	for (size_t i = 0; !error && i < search.functions.count; i++) {
		const struct symbol *symbol = &search.functions.items[i];
		struct target *target;

		if (!name_matches(search.pattern, symbol->name) || !in_scope(&search, symbol) ||
		    is_cold_part(symbol->name) || symbol->start == previous)
			continue;
		previous = symbol->start;
		symbol = best_alias(&search, symbol);
		if (is_excluded(plan->request, symbol) || table_get(seen, symbol->start))
			continue;
		target = plan_add_target(plan, PROBE_KERNEL_FUNCTION, symbol->name, symbol->start);
		table_put(seen, symbol->start, target);
		vec_push(&found, { target, symbol });
	}
	if (error)
		return error;
	return previous ? describe(&search, &found) : explain_no_match(&search, word);
}
