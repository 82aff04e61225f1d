/* -k with a plain name of vmlinux, matched without /proc/kallsyms, which would be most of the start-up time. */
#include "base/text.h"
#include "host/kernel/lookup.h"
#include "host/kernel/memory.h"
#include "host/kernel/types.h"
#include "match/deny.h"
#include "match/hook_site.h"
#include "match/layout.h"
#include "match/matchers.h"

/* Each name costs a few system calls, and a linear search on older kernels. */
#define WORDS_MAX 3

/* The name itself, then the names that the compiler gives to its first copies of a function. */
static const char *const suffixes[] = {
	"", ".isra.0", ".constprop.0", ".part.0", ".constprop.0.isra.0", ".part.0.isra.0", ".part.0.constprop.0"
};

static bool would_read_kallsyms_anyway(const struct plan *plan)
{
	const struct request *request = plan->request;

	return *plan->host->root || request->source != SOURCE_NONE || request->all_modules || request->excluded.count ||
	       request->kernel_functions.count > WORDS_MAX;
}

/* 0 unless that name means one function and nothing else. */
static uint64_t sole_address(struct plan *plan, const char *name)
{
	uint64_t addresses[COUNT_OF(suffixes)];
	const char *names[COUNT_OF(suffixes)];
	uint8_t prologue[PROLOGUE_SIZE];
	struct error *error;

	for (size_t i = 0; i < COUNT_OF(suffixes); i++)
		names[i] = arena_printf(&plan->arena, "%s%s", name, suffixes[i]);
	if (!kernel_look_up(names, COUNT_OF(names), addresses) || !addresses[0])
		return 0;
	for (size_t i = 1; i < COUNT_OF(addresses); i++)
		if (addresses[i])
			return 0;
	error = kernel_read(plan->host, addresses[0], prologue, sizeof(prologue));
	error_free(error);
	return !error && hook_site_is_idle(prologue, sizeof(prologue)) && kernel_name_is_unique(plan->host, name)
		       ? addresses[0]
		       : 0;
}

bool match_exact_function(struct plan *plan, const char *word, struct table *seen)
{
	struct type_library *library = NULL;
	unsigned int prototypes = 0;
	struct target *target;
	uint64_t address;
	uint32_t id;

	if (would_read_kallsyms_anyway(plan) || has_wildcard(word) || strpbrk(word, ":.") || denial_reason(word))
		return false;
	error_free(kernel_types(plan->host, NULL, &library));
	id = library ? type_library_function(library, word, &prototypes) : 0;
	address = prototypes == 1 ? sole_address(plan, word) : 0;
	if (!address || table_get(seen, address))
		return address;
	target = plan_add_target(plan, PROBE_KERNEL_FUNCTION, word, address);
	table_put(seen, address, target);
	target->types = library;
	target->btf_id = id;
	target->prototype = type_library_get(library, id);
	layout_function(plan, target);
	return true;
}
