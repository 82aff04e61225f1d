/* -k: functions of the kernel and its modules. */
#include "arch/arch.h"
#include "base/text.h"
#include "host/kernel/ftrace_sites.h"
#include "host/kernel/lines.h"
#include "host/kernel/memory.h"
#include "host/kernel/symbols.h"
#include "host/kernel/types.h"
#include "host/provider.h"
#include "match/deny.h"
#include "match/layout.h"
#include "match/matchers.h"

/* Each copy costs a look into the DWARF, which a wide trace would wait for. */
#define CLONES_READ_MAX 32

struct search {
	struct matches *matches;
	struct symbol_list functions;
};

/* A target that this search added, and the symbol that it came from. */
struct found {
	struct match *match;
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
	struct matches *matches = search->matches;
	struct match *match = found->match;
	const struct symbol *alias, *end;
	struct type_library *library;
	struct error *error = kernel_types(matches->host, found->symbol->module, &library);

	match->probe.has_namesake = use_of(uses, found->symbol)->anywhere > 1;
	if (error) {
		match->doubt = error_to_text(error, &matches->arena);
		return;
	}
	match->types = library;
	if (strchr(found->symbol->name, '.')) {
		match->doubt = "it is a compiler's copy, whose arguments may differ from the source";
		return;
	}
	match->doubt = "BTF has no prototype for it";
	for (aliases_of(search->functions, found->symbol, &alias, &end); alias < end; alias++) {
		const struct name_use *use = use_of(uses, alias);
		uint32_t id = type_library_function(library, alias->name, NULL);

		if (use->in_own_object > 1)
			match->doubt = "several functions have this name, and BTF does not say which is which";
		if (!id || use->in_own_object > 1 || (match->prototype && alias != found->symbol))
			continue;
		match->btf_id = id;
		match->prototype = type_library_get(library, id);
		match->no_trampoline =
			alias->module && use->anywhere > 1 ? "its name is in use outside its module" : NULL;
	}
	if (match->prototype)
		match->doubt = NULL;
}

static struct error *check_hook_sites(struct matches *matches, const found_vec *found)
{
	cleanup_free uint64_t *addresses = xcalloc(found->count, sizeof(*addresses));
	cleanup_free uint8_t *prologues = xcalloc(found->count, PROLOGUE_SIZE);
	cleanup_free bool *readable = xcalloc(found->count, sizeof(*readable));
	struct error *error;

	for (size_t i = 0; i < found->count; i++)
		addresses[i] = found->items[i].symbol->start;
	error = kernel_read_many(matches->host, addresses, found->count, PROLOGUE_SIZE, prologues, readable);
	for (size_t i = 0; i < found->count && !error; i++)
		if (!readable[i] ||
		    !has_hook_site(matches->host, addresses[i], prologues + i * PROLOGUE_SIZE, PROLOGUE_SIZE))
			match_refuse(matches, found->items[i].match,
				     "it has no ftrace site (it is notrace, noinstr or assembly); trace a caller");
	return error;
}

/* Without addresses the kernel has to find each function by its name, and it checks the ftrace site itself. */
static void hook_by_name(struct matches *matches, const found_vec *found, const char *cause)
{
	vec_each (each, found) {
		struct match *match = each->match;

		if (match->probe.has_namesake)
			match_refuse(matches, match, "several functions have this name, and %s", cause);
		match->hooked_name = each->symbol->name;
		match->probe.address = 0;
		match->probe.has_namesake = false;
	}
}

/* Only DWARF knows the parameters of a compiler's copy. False without it, and for any other function. */
static bool layout_clone(struct matches *matches, struct match *match, const struct symbol *symbol)
{
	struct compiled_function function = { .size = symbol->size, .is_clone = true };
	const struct symbol *known;
	struct argument_plan plan;

	if (strchr(symbol->name, '.'))
		function.signature = kernel_signature(matches->host, symbol);
	if (!function.signature.prototype)
		return false;
	/* A copy may have lost its result, so that stays a register. */
	function.signature.prototype =
		type_function(&matches->arena, &type_register, type_members(function.signature.prototype), false);
	known = catalog_symbol(host_catalog(matches->host), symbol->start);
	function.code = known && known->size >= symbol->size ? catalog_code(host_catalog(matches->host), known) : NULL;
	plan = arguments_as_compiled(&function, &matches->arena);
	match->prototype = function.signature.prototype;
	match->doubt = NULL;
	layout_planned(matches, match, &plan);
	return true;
}

static struct error *describe(const struct search *search, const found_vec *found)
{
	cleanup(table_free) struct table uses = { 0 };
	cleanup(arena_free) struct arena arena = { 0 };
	struct error *hidden = kernel_addresses_require(search->matches->host);

	count_name_uses(search, found, &uses, &arena);
	vec_each (each, found) {
		struct match *match = each->match;
		const char *denial = denial_reason(match->probe.name);

		match->probe.module = each->symbol->module;
		if (denial)
			match_refuse(search->matches, match, "it is denied: %s", denial);
		find_prototype(search, each, &uses);
		if (!match->prototype)
			match->no_trampoline = match->doubt;
		if (hidden || found->count > CLONES_READ_MAX || !layout_clone(search->matches, match, each->symbol))
			layout_function(search->matches, match);
	}
	if (!hidden)
		return check_hook_sites(search->matches, found);
	hook_by_name(search->matches, found, error_to_text(hidden, &arena));
	return NULL;
}

struct error *match_add_kernel_functions(struct matches *matches, const symbol_ref_vec *named, struct table *seen)
{
	struct search search = { .matches = matches };
	cleanup_vec found_vec found = { 0 };
	struct error *error = kernel_function_names(matches->host, &search.functions);

	if (error)
		return error;
	vec_each (each, named) {
		const struct symbol *symbol = *each;
		struct match *match;

		if (table_get(seen, symbol->start))
			continue;
		match = match_add(matches, PROBE_KERNEL_FUNCTION, symbol->name, symbol->start);
		table_put(seen, symbol->start, match);
		vec_push(&found, { match, symbol });
	}
	return describe(&search, &found);
}

/* Apart from qualifiers and typedefs of a struct. Integers go by their names, since `gfp_t` is no mere number. */
static bool is_same_type(const struct type *type, const struct type *wanted)
{
	if (type->kind != wanted->kind)
		return false;
	if (type->kind == TYPE_POINTER)
		return is_same_type(type->target, wanted->target);
	if (wanted->tag)
		return text_equal(type->tag, wanted->tag);
	return text_equal(type->name + (starts_with(type->name, "const ") ? strlen("const ") : 0),
			  wanted->name + (starts_with(wanted->name, "const ") ? strlen("const ") : 0));
}

static bool takes_type(struct matches *matches, const struct symbol *function, const char *type_name,
		       struct table *spellings)
{
	struct type_library *library = NULL;
	const struct type *wanted;
	struct members parameters;
	uint32_t id;

	error_free(kernel_types(matches->host, function->module, &library));
	id = library ? type_library_function(library, function->name, NULL) : 0;
	wanted = id ? type_spelt(matches, library, type_name, spellings) : NULL;
	parameters = wanted ? type_members(type_library_get(library, id)) : (struct members){ 0 };
	for (size_t i = 0; i < parameters.count; i++)
		if (is_same_type(parameters.items[i].type, wanted))
			return true;
	return false;
}

void keep_functions_taking(struct matches *matches, const char *type_name, symbol_ref_vec *functions)
{
	cleanup(table_free) struct table spellings = { 0 };
	size_t kept = 0;

	vec_each (function, functions)
		if (takes_type(matches, *function, type_name, &spellings))
			functions->items[kept++] = *function;
	functions->count = kept;
}

/* "(struct sock *)" or "tcp_*(struct sock *)" */
static struct error *match_by_parameter(struct matches *matches, const char *word, struct table *seen)
{
	const char *open = strchr(word, '(');
	bool has_pattern = open > word && open[-1] != ':';
	cleanup_free char *pattern = xasprintf("%.*s%s", (int)(open - word), word, has_pattern ? "" : "*");
	cleanup_free char *type_name = xstrndup(open + 1, strcspn(open + 1, ")"));
	cleanup_vec symbol_ref_vec named = { 0 };
	struct error *error;

	if (!ends_with(word, ")") || !*type_name)
		return error_fix(error_usage("-k '%s' is not of the form GLOB(TYPE)", word),
				 "give one type, as in -k 'tcp_*(struct sk_buff *)'");
	error = kernel_functions_named(matches->host, &matches->request, pattern, &named);
	if (error)
		return error;
	keep_functions_taking(matches, type_name, &named);
	if (named.count)
		return match_add_kernel_functions(matches, &named, seen);
	return error_fix(error_new("no function that matches '%s' has a parameter of type '%s'", pattern, type_name),
			 "write it as C does, such as 'struct sk_buff *'; --kfunc-all-kmods searches modules too");
}

struct error *match_kernel_functions(struct matches *matches, const char *word, struct table *seen)
{
	cleanup_vec symbol_ref_vec named = { 0 };

	if (strchr(word, '('))
		return match_by_parameter(matches, word, seen);
	if (match_exact_function(matches, word, seen))
		return NULL;
	return kernel_functions_named(matches->host, &matches->request, word, &named)
		       ?: match_add_kernel_functions(matches, &named, seen);
}
