#include "source/soft/follow.h"

#include "base/table.h"
#include "base/text.h"
#include "event/function.h"
#include "match/names.h"
#include "sym/demangle.h"

typedef vec(struct symbol_list) symbol_list_vec;

bool has_user_function(const target_vec *targets)
{
	vec_each (target, targets)
		if ((*target)->match->probe.kind == PROBE_USER_FUNCTION)
			return true;
	return false;
}

bool is_followed(const string_vec *patterns, const struct symbol *symbol)
{
	cleanup_free char *source_name = xstrndup(symbol->name, strcspn(symbol->name, ".@"));

	vec_each (pattern, patterns)
		if (demangled_matches(*pattern, symbol->name))
			return !function_name_is_cold(symbol->name);
	return !function_name_is_cold(symbol->name) &&
	       (glob_match_any(patterns, source_name) || glob_match_any(patterns, symbol->name));
}

/* The functions of the kernel and of each user object, if a target lies there. */
static struct error *list_followable(struct host *host, const target_vec *targets, symbol_list_vec *lists)
{
	cleanup(table_free) struct table seen = { 0 };
	struct error *error = NULL;

	vec_each (target, targets) {
		uint64_t address = (*target)->attachment->address;
		const struct user_object *object = user_object_at(host, address);
		struct symbol_list functions = { 0 };

		if (error || table_get(&seen, location_object(address) + 1))
			continue;
		table_put(&seen, location_object(address) + 1, *target);
		if (object)
			functions = user_functions(host, object);
		else
			error = kernel_functions(host, &functions);
		vec_push(lists, functions);
	}
	return error;
}

struct error *list_followed(struct host *host, const target_vec *targets, const string_vec *patterns,
			    u64_vec *addresses)
{
	cleanup_vec symbol_list_vec lists = { 0 };
	struct error *error = list_followable(host, targets, &lists);

	vec_each (functions, &lists) {
		for (const struct symbol *symbol = functions->items;
		     !error && symbol < functions->items + functions->count; symbol++)
			if (is_followed(patterns, symbol))
				vec_push(addresses, (user_stub_target(host, symbol) ?: symbol)->start);
	}
	return error;
}

static struct error *explain_unfollowed(struct host *host, const target_vec *targets, const char *word)
{
	cleanup_vec symbol_list_vec lists = { 0 };
	struct error *error = list_followable(host, targets, &lists);
	struct nearest nearest = { .wanted = word };

	if (error)
		return error;
	vec_each (functions, &lists)
		for (size_t i = 0; i < functions->count; i++)
			nearest_offer(&nearest, functions->items[i].name);
	return error_suggest(error_new("--follow: no %s matches '%s'",
				       has_user_function(targets) ? "function of the traced files" : "kernel function",
				       word),
			     &nearest, "an inlined function is part of its caller's path already");
}

struct error *check_followed(struct host *host, const target_vec *targets, const string_vec *patterns)
{
	vec_each (word, patterns) {
		const string_vec one = { word, 1, 1 };
		cleanup_vec u64_vec addresses = { 0 };
		struct error *error = list_followed(host, targets, &one, &addresses);

		if (error || !addresses.count)
			return error ?: explain_unfollowed(host, targets, *word);
	}
	return NULL;
}
