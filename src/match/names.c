#include "match/names.h"

#include "base/text.h"
#include "event/function.h"
#include "host/kernel/lines.h"
#include "sym/demangle.h"

#define SOURCE_NAME_MAX 256

struct search {
	struct host *host;
	const struct match_request *request;
	struct symbol_list functions;
	const char *module; /* a pattern, or NULL if none was given */
	const char *pattern;
};

/* The compiler names its copies of `f` f.isra.0, f.constprop.0 and f.part.0. */
static bool function_name_matches(const char *pattern, const char *name)
{
	const char *suffix;
	char source[SOURCE_NAME_MAX];

	if (*pattern != *name && *pattern != '*' && *pattern != '?' && *pattern != '[' && *pattern != '\\')
		return false;
	suffix = strchr(name, '.');
	if (glob_match(pattern, name))
		return true;
	if (!suffix || suffix - name >= SOURCE_NAME_MAX)
		return false;
	*(char *)mempcpy(source, name, suffix - name) = '\0';
	return glob_match(pattern, source);
}

bool module_name_matches(const char *pattern, const char *module)
{
	cleanup_free char *normal = xstrdup(pattern);

	for (char *dash = normal; !strchr(normal, '[') && (dash = strchr(dash, '-'));)
		*dash = '_';
	return glob_match(normal, module ?: "vmlinux");
}

static bool in_scope(const struct search *search, const struct symbol *symbol)
{
	if (search->module)
		return module_name_matches(search->module, symbol->module);
	return !symbol->module || search->request->words->all_modules;
}

bool function_is_excluded(const struct match_request *request, const struct symbol *symbol)
{
	vec_each (word, &request->words->excluded) {
		const char *colon = strchr(*word, ':');
		cleanup_free char *module = colon ? xstrndup(*word, colon - *word) : NULL;

		if (demangled_matches(*word, symbol->name))
			return true;
		if (function_name_matches(colon ? colon + 1 : *word, symbol->name) &&
		    (!module || module_name_matches(module, symbol->module)))
			return true;
	}
	return false;
}

static struct error *explain_no_match(const struct search *search, const char *word)
{
	struct nearest nearest = { .wanted = search->pattern };
	const struct symbol *elsewhere = NULL;
	bool module_is_loaded = false;

	for (size_t i = 0; i < search->functions.count; i++) {
		const struct symbol *symbol = &search->functions.items[i];

		if (!in_scope(search, symbol)) {
			if (!elsewhere && function_name_matches(search->pattern, symbol->name))
				elsewhere = symbol;
		} else if (!function_name_is_cold(symbol->name)) {
			module_is_loaded = true;
			nearest_offer(&nearest, symbol->name);
		}
	}
	if (!module_is_loaded)
		return error_fix(error_new("no module '%s' is loaded", search->module),
				 "see lsmod, or load it with modprobe");
	if (function_name_is_cold(search->pattern))
		return error_fix(error_new("'%s' is the cold part of a function, not a function", word),
				 "trace the function, whose path includes it");
	if (elsewhere)
		return error_fix(error_new("no kernel function matches '%s', but one in %s does", word,
					   elsewhere->module ?: "vmlinux"),
				 "use -k '%s:%s'%s", elsewhere->module ?: "vmlinux", search->pattern,
				 search->module ? "" : " or --kfunc-all-kmods");
	if (!has_wildcard(search->pattern) && kernel_function_was_inlined(search->host, search->pattern))
		return error_fix(
			error_new("%s was inlined into its callers, so it has no entry to hook", search->pattern),
			"trace a function that calls it: the path includes inlined code");
	return error_suggest(error_new("no kernel function matches '%s'", word), &nearest,
			     "check the name in /proc/kallsyms; an inlined function is not there");
}

void aliases_of(struct symbol_list functions, const struct symbol *symbol, const struct symbol **first,
		const struct symbol **end)
{
	for (*first = symbol; *first > functions.items && (*first)[-1].start == symbol->start;)
		--*first;
	for (*end = symbol; *end < functions.items + functions.count && (*end)->start == symbol->start;)
		++*end;
}

/* Of several names for one function, the one that people know, if the pattern allows it. */
static const struct symbol *best_alias(const struct search *search, const struct symbol *symbol)
{
	const struct symbol *alias, *end, *known = kernel_symbol_at(search->host, symbol->start);

	for (aliases_of(search->functions, symbol, &alias, &end); known && alias < end; alias++)
		if (text_equal(alias->name, known->name) && function_name_matches(search->pattern, alias->name))
			return alias;
	return symbol;
}

/* A cold part cannot be traced by itself, but it can be listed. */
static bool is_eligible(const struct search *search, const struct symbol *symbol)
{
	return !function_name_is_cold(symbol->name) ||
	       (search->request->words->disassemble && function_name_is_cold(search->pattern));
}

struct error *kernel_functions_named(struct host *host, const struct match_request *request, const char *word,
				     symbol_ref_vec *named)
{
	const char *colon = strchr(word, ':');
	cleanup_free char *module = colon ? xstrndup(word, colon - word) : NULL;
	struct search search = {
		.host = host, .request = request, .module = module, .pattern = colon ? colon + 1 : word
	};
	struct error *error = kernel_function_names(host, &search.functions);
	uint64_t previous = 0;

	for (size_t i = 0; !error && i < search.functions.count; i++) {
		const struct symbol *symbol = &search.functions.items[i];

		if (!function_name_matches(search.pattern, symbol->name) || !in_scope(&search, symbol) ||
		    !is_eligible(&search, symbol) || symbol->start == previous)
			continue;
		previous = symbol->start;
		symbol = best_alias(&search, symbol);
		if (!function_is_excluded(request, symbol))
			vec_push(named, symbol);
	}
	return error || previous ? error : explain_no_match(&search, word);
}

struct error *user_word_open(struct host *host, const struct match_request *request, const char *word,
			     const struct user_object **object, const char **pattern)
{
	const char *colon = memrchr(word, ':', (strstr(word, "::") ?: strchr(word, '\0')) - word);
	cleanup_free char *path = colon ? xstrndup(word, colon - word) : NULL;

	if (!path || !*path || !colon[1])
		return error_fix(error_usage("-u '%s' is not of the form PATH:FUNCTION", word),
				 "write it as in -u libc:malloc or -u './server:handle_*'");
	*pattern = colon + 1;
	return user_object_open(host, path, request->viewpoint, object);
}

bool name_is_of_clone(const char *name)
{
	return strstr(name, ".isra.") || strstr(name, ".constprop.") || strstr(name, ".part.") ||
	       strstr(name, ".specialized.");
}

/* Outside C a dot is an ordinary part of a name, as in Go's main.run. */
static bool user_name_matches(const char *pattern, const char *name)
{
	if (demangled_matches(pattern, name))
		return true;
	if (name_is_of_clone(name) || strstr(name, ".llvm.") || strstr(name, ".lto_priv."))
		return function_name_matches(pattern, name);
	return text_equal(pattern, name) || glob_match(pattern, name);
}

static bool is_stub(const struct search *search, const struct symbol *symbol)
{
	return user_function_traits(search->host, symbol) & TRAIT_STUB;
}

static struct error *explain_no_user_match(const struct search *search, const struct user_object *object)
{
	struct error *error = error_new("no function of %s matches '%s'", object->path, search->pattern);
	cleanup_free char *stub = xasprintf("%s@plt", search->pattern);
	struct nearest nearest = { .wanted = search->pattern };
	cleanup(arena_free) struct arena names = { 0 };

	for (size_t i = 0; i < search->functions.count; i++) {
		const struct symbol *symbol = &search->functions.items[i];
		cleanup_free char *readable = demangled(symbol->name, false);

		if (text_equal(readable ?: symbol->name, stub))
			return error_fix(error, "it calls that of a library: name the library, or the stub %s", stub);
		if (is_eligible(search, symbol) && !is_stub(search, symbol))
			nearest_offer(&nearest, readable ? arena_strdup(&names, readable) : symbol->name);
	}
	if (!nearest.count && user_object_is_stripped(search->host, object))
		return error_fix(error, "it is stripped: install its debug symbols, or use a build that has them");
	return error_suggest(error, &nearest, "check the name with nm; an inlined function is not there");
}

/* False if none matches, excluded or not. */
static bool add_user_functions(const struct search *search, const char *pattern, symbol_ref_vec *named)
{
	uint64_t previous = 0;

	for (size_t i = 0; i < search->functions.count; i++) {
		const struct symbol *symbol = &search->functions.items[i];

		if (!user_name_matches(pattern, symbol->name) || !is_eligible(search, symbol) ||
		    (is_stub(search, symbol) && !strchr(pattern, '@')) || symbol->start == previous)
			continue;
		previous = symbol->start;
		if (!function_is_excluded(search->request, symbol))
			vec_push(named, symbol);
	}
	return previous;
}

struct error *user_functions_named(struct host *host, const struct match_request *request, const char *word,
				   symbol_ref_vec *named)
{
	struct search search = { .host = host, .request = request };
	const struct user_object *object = NULL;
	struct error *error = user_word_open(host, request, word, &object, &search.pattern);
	cleanup_free char *in_any_scope = object ? xasprintf("*::%s", search.pattern) : NULL;

	if (!object)
		return error;
	search.functions = user_functions(host, object);
	if (add_user_functions(&search, search.pattern, named) || add_user_functions(&search, in_any_scope, named))
		return NULL;
	return explain_no_user_match(&search, object);
}
