#include "match/known_names.h"

#include "base/file.h"
#include "base/text.h"
#include "event/function.h"
#include "host/kernel/mounts.h"
#include "match/deny.h"
#include "match/matchers.h"
#include "match/syscalls.h"
#include "match/tracepoints.h"

static struct symbol_list all_functions(struct host *host)
{
	struct symbol_list functions = { 0 };

	error_free(kernel_function_names(host, &functions));
	return functions;
}

void known_kernel_functions(struct known_names *known, const char *module, const char *start)
{
	struct symbol_list functions = all_functions(known->host);
	const char *previous = NULL;
	bool matches = module_name_matches(module, NULL);

	for (size_t i = 0; i < functions.count; i++) {
		const struct symbol *symbol = &functions.items[i];

		if (symbol->module != previous)
			matches = module_name_matches(module, previous = symbol->module);
		if (matches && !function_name_is_cold(symbol->name) && starts_with(symbol->name, start) &&
		    !denial_reason(symbol->name))
			vec_push(&known->names, arena_strndup(known->arena, symbol->name, strcspn(symbol->name, ".")));
	}
}

void known_modules(struct known_names *known)
{
	struct symbol_list functions = all_functions(known->host);

	for (size_t i = 0; i < functions.count; i++)
		if (functions.items[i].module && (!i || functions.items[i].module != functions.items[i - 1].module))
			vec_push(&known->names, arena_printf(known->arena, "%s:", functions.items[i].module));
}

void known_user_functions(struct known_names *known, const char *path)
{
	const struct user_object *object = NULL;
	struct symbol_list functions = { 0 };

	error_free(user_object_open(known->host, path, 0, &object));
	if (object)
		functions = user_functions(known->host, object);
	for (size_t i = 0; i < functions.count; i++)
		if (!function_name_is_cold(functions.items[i].name) &&
		    !(user_function_traits(known->host, &functions.items[i]) & TRAIT_STUB))
			vec_push(&known->names, functions.items[i].name);
}

void known_syscalls(struct known_names *known)
{
	struct syscall_list calls = syscall_list_make(known->host, known->arena);

	for (size_t i = 0; i < calls.count; i++)
		vec_push(&known->names, calls.items[i].name);
}

/* Lines of GROUP:NAME, or NULL. */
static char *read_events(struct known_names *known)
{
	cleanup_buffer struct buffer events = { 0 };
	cleanup_close int tracefs = -1;

	error_free(tracefs_open(known->host, &tracefs) ?: file_read_at(tracefs, "available_events", &events));
	return events.size ? arena_strdup(known->arena, buffer_text(&events)) : NULL;
}

void known_tracepoint_groups(struct known_names *known)
{
	for (char *events = read_events(known), *line; (line = strsep(&events, "\n"));)
		if (strchr(line, ':'))
			vec_push(&known->names, arena_strndup(known->arena, line, strcspn(line, ":") + 1));
}

/* The kernel ends a name with _tp if the tracepoint has no event in tracefs. */
static void add_iterators(struct known_names *known, const char *start, bool needs_event)
{
	struct symbol_list functions = all_functions(known->host);

	for (size_t i = 0; i < functions.count; i++) {
		const char *name = tracepoint_of_iterator(functions.items[i].name);

		if (name && starts_with(name, start) && !(needs_event && ends_with(name, "_tp")))
			vec_push(&known->names, name);
	}
}

void known_tracepoints(struct known_names *known, const char *group)
{
	char *events = read_events(known);

	if (!events)
		add_iterators(known, group ? arena_printf(known->arena, "%s_", group) : "", true);
	for (char *name; (name = strsep(&events, "\n"));) {
		const char *own_group = strsep(&name, ":");

		if (name && (!group || glob_match(group, own_group)))
			vec_push(&known->names, name);
	}
}

void known_raw_tracepoints(struct known_names *known)
{
	add_iterators(known, "", false);
}

void known_lsm_hooks(struct known_names *known)
{
	lsm_hook_names(known->host, &known->names);
}
