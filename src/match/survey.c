/*
 * The survey: one target for the exits of all kernel functions that may return an errno. Its events say only which
 * function returned what, and to where, so it needs no entry hook, no frames and one program.
 */
#include "arch/arch.h"
#include "base/text.h"
#include "host/kernel/ftrace_sites.h"
#include "host/kernel/symbols.h"
#include "host/kernel/types.h"
#include "match/deny.h"
#include "match/layout.h"
#include "match/matchers.h"
#include "type/errno.h"

/* One without a prototype, such as a compiler's copy, may. */
static bool may_return_errno(struct type_library *library, const struct symbol *function)
{
	unsigned int count = 0;
	uint32_t id = library ? type_library_function(library, function->name, &count) : 0;

	return count != 1 || type_can_hold_errno(type_library_get(library, id)->target);
}

static void add_members(struct host *host, struct symbol_list functions, const u64_vec *sites, u64_vec *members)
{
	const uint64_t *site = sites->items, *last_site = vec_last(sites);
	const struct symbol *end = functions.items + functions.count, *next;
	struct type_library *library = NULL;
	const char *module = "";

	for (const struct symbol *function = functions.items; function < end; function = next) {
		bool is_wanted;

		while (site < last_site && *site < function->start)
			site++;
		if (!text_equal(module, function->module)) {
			module = function->module;
			library = NULL;
			error_free(kernel_types(host, module, &library));
		}
		is_wanted = *site - function->start + arch.call_size <= MIN(function->size, PROLOGUE_SIZE) &&
			    *site >= function->start && may_return_errno(library, function);
		for (next = function; next < end && next->start == function->start; next++)
			is_wanted = is_wanted && !survey_denial_reason(next->name);
		if (is_wanted)
			vec_push(members, *site);
	}
}

struct error *match_survey(struct matches *matches)
{
	static const char *const arguments[] = { "function", "returns_to" };
	cleanup_vec u64_vec members = { 0 };
	struct symbol_list functions;
	struct error *error = kernel_functions(matches->host, &functions);
	const u64_vec *sites = error ? NULL : kernel_ftrace_sites(matches->host);
	struct match *match;

	if (!sites || !sites->count)
		return error ?: error_new("ftrace's table of functions cannot be read");
	add_members(matches->host, functions, sites, &members);
	match = match_add(matches, PROBE_KERNEL_FUNCTION, "*", 0);
	match->members = vec_keep(&matches->arena, &members);
	match->member_count = members.count;
	match->probe.payload_size = ARGUMENTS_OFFSET;
	for (size_t i = 0; i < COUNT_OF(arguments); i++, match->probe.payload_size += sizeof(uint64_t))
		probe_add_field(&matches->arena, &match->probe,
				(struct field){ arguments[i], &type_register, .offset = match->probe.payload_size });
	probe_add_field(&matches->arena, &match->probe,
			(struct field){ "retval", &type_register, FIELD_RESULT, .offset = RESULT_OFFSET });
	return NULL;
}
