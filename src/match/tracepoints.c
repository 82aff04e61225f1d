/* -t: the events of tracefs. */
#include "match/tracepoints.h"
#include "base/file.h"
#include "base/text.h"
#include "host/kernel/mounts.h"
#include "host/kernel/symbols.h"
#include "host/kernel/types.h"
#include "match/deny.h"
#include "match/matchers.h"

struct matcher {
	struct matches *matches;
	struct table *seen; /* targets by the hash of CATEGORY:NAME, and types by that of their name */
	int tracefs;
	struct table modules;	      /* by the hash of a tracepoint's name */
	struct buffer dynamic_events; /* the file of that name */
};

struct match *tracepoint_add(struct matches *matches, enum mechanism mechanism, const char *probe_name,
			     const char *name, const char *module)
{
	struct match *match = match_add(matches, PROBE_TRACEPOINT, probe_name, 0);
	const char *denial = tracepoint_denial_reason(name);

	match->is_hit = true;
	match->probe.mechanism = mechanism;
	match->probe.module = module;
	match->probe.payload_size = ARGUMENTS_OFFSET;
	/* A module without BTF still has the kernel's types. */
	if (module)
		error_free(kernel_types(matches->host, module, &match->types));
	if (denial)
		match_refuse(matches, match, "it is denied: %s", denial);
	return match;
}

const char *tracepoint_of_iterator(const char *function)
{
	return starts_with(function, ITERATOR_PREFIX) && !strchr(function, '.') ? function + strlen(ITERATOR_PREFIX)
										: NULL;
}

void tracepoint_split_word(struct arena *arena, const char *word, const char **category, const char **name)
{
	const char *separator = strpbrk(word, ":/");

	*category = separator ? arena_strndup(arena, word, separator - word) : "*";
	*name = separator ? separator + 1 : word;
}

static void index_modules(struct matcher *matcher)
{
	struct symbol_list functions = { 0 };

	/* Only the types of a module's fields depend on this. */
	error_free(kernel_function_names(matcher->matches->host, &functions));
	for (const struct symbol *symbol = functions.items; symbol < functions.items + functions.count; symbol++)
		if (symbol->module && starts_with(symbol->name, ITERATOR_PREFIX))
			table_put(&matcher->modules, hash_string(symbol->name + strlen(ITERATOR_PREFIX)),
				  (void *)symbol->module);
}

static bool is_dynamic(struct matcher *matcher, const char *category, const char *name)
{
	cleanup_free char *definition = xasprintf(":%s/%s ", category, name);

	return strstr(buffer_text(&matcher->dynamic_events), definition);
}

static bool is_excluded(struct matches *matches, const char *category, const char *name)
{
	cleanup_free char *with_colon = xasprintf("%s:%s", category, name);
	cleanup_free char *with_slash = xasprintf("%s/%s", category, name);
	const string_vec *excluded = &matches->request.words->excluded;

	return glob_match_any(excluded, name) || glob_match_any(excluded, with_colon) ||
	       glob_match_any(excluded, with_slash);
}

static void add_event(struct matcher *matcher, const char *category, const char *name)
{
	struct matches *matches = matcher->matches;
	const char *full_name = arena_printf(&matches->arena, "%s:%s", category, name);
	cleanup_free char *path = xasprintf("events/%s/%s/format", category, name);
	cleanup_buffer struct buffer format = { 0 };
	struct match *match;
	struct error *error;

	if (table_get(matcher->seen, hash_string(full_name)) || is_excluded(matches, category, name))
		return;
	match = tracepoint_add(matches, VIA_TRACEPOINT, full_name, name,
			       table_get(&matcher->modules, hash_string(name)));
	table_put(matcher->seen, hash_string(full_name), match);
	if (is_dynamic(matcher, category, name))
		match_refuse(matches, match, "it is another tool's dynamic event, not a tracepoint");
	error = file_read_at(matcher->tracefs, path, &format)
			?: tracepoint_lay_out(matches, match, buffer_text(&format), matcher->seen);
	if (error)
		match_refuse(matches, match, "%s", error_to_text(error, &matches->arena));
}

/* `events` has a line CATEGORY:NAME for each. */
static struct error *add_matches(struct matcher *matcher, const char *word, char *events)
{
	const char *category_pattern, *name_pattern, *elsewhere = NULL;
	struct nearest nearest = { 0 };
	struct error *error;
	size_t count = 0;

	tracepoint_split_word(&matcher->matches->arena, word, &category_pattern, &name_pattern);
	nearest.wanted = name_pattern;
	for (char *name; (name = strsep(&events, "\n"));) {
		const char *category = strsep(&name, ":");

		if (!name)
			continue;
		if (!glob_match(name_pattern, name)) {
			if (!count)
				nearest_offer(&nearest, name);
		} else if (glob_match(category_pattern, category)) {
			add_event(matcher, category, name);
			count++;
		} else if (!has_wildcard(name_pattern)) {
			elsewhere = category;
		}
	}
	if (count)
		return NULL;
	error = error_new("no tracepoint matches '%s'", word);
	if (elsewhere)
		return error_fix(error, "did you mean %s:%s?", elsewhere, name_pattern);
	return error_suggest(error, &nearest, "see lbrtrace list -t '*'; a module's appear once it is loaded");
}

struct error *match_tracepoints(struct matches *matches, const char *word, struct table *seen)
{
	cleanup_buffer struct buffer events = { 0 };
	cleanup_close int tracefs = -1;
	struct error *error =
		tracefs_open(matches->host, &tracefs) ?: file_read_at(tracefs, "available_events", &events);
	struct matcher matcher = { .matches = matches, .seen = seen, .tracefs = tracefs };

	if (error)
		return error_fix(error, "%s%s--raw-tracepoint and -s need no tracefs", error->fix ?: "",
				 error->fix ? "; " : "");
	error_free(file_read_at(tracefs, "dynamic_events", &matcher.dynamic_events));
	index_modules(&matcher);
	error = add_matches(&matcher, word, (char *)events.bytes);
	table_free(&matcher.modules);
	buffer_free(&matcher.dynamic_events);
	return error;
}
