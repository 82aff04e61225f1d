/* -k with a plain name of vmlinux, matched without /proc/kallsyms, which would be most of the start-up time. */
#include "arch/arch.h"
#include "base/text.h"
#include "host/kernel/memory.h"
#include "host/kernel/symbols.h"
#include "host/kernel/types.h"
#include "match/deny.h"
#include "match/layout.h"
#include "match/matchers.h"

/* Each name costs a few system calls, and a linear search on older kernels. */
#define WORDS_MAX 3

/* The name itself, then the names that the compiler gives to its first copies of a function. */
static const char *const suffixes[] = {
	"", ".isra.0", ".constprop.0", ".part.0", ".constprop.0.isra.0", ".part.0.isra.0", ".part.0.constprop.0"
};

static bool would_read_kallsyms_anyway(const struct matches *matches)
{
	const struct match_request *request = &matches->request;

	return *matches->host->root || request->needs_all_symbols || request->words->all_modules ||
	       request->words->excluded.count || request->words->kernel_functions.count > WORDS_MAX;
}

/* 0 unless that name means one function and nothing else. */
static uint64_t sole_address(struct matches *matches, const char *name)
{
	uint64_t addresses[COUNT_OF(suffixes)];
	const char *names[COUNT_OF(suffixes)];
	uint8_t prologue[PROLOGUE_SIZE];
	struct error *error;

	for (size_t i = 0; i < COUNT_OF(suffixes); i++)
		names[i] = arena_printf(&matches->arena, "%s%s", name, suffixes[i]);
	if (!kernel_look_up(names, COUNT_OF(names), addresses) || !addresses[0])
		return 0;
	for (size_t i = 1; i < COUNT_OF(addresses); i++)
		if (addresses[i])
			return 0;
	error = kernel_read(matches->host, addresses[0], prologue, sizeof(prologue));
	error_free(error);
	return !error && arch.hook_site_is_idle(prologue, sizeof(prologue)) &&
			       kernel_name_is_unique(matches->host, name)
		       ? addresses[0]
		       : 0;
}

bool match_exact_function(struct matches *matches, const char *word, struct table *seen)
{
	struct type_library *library = NULL;
	unsigned int prototypes = 0;
	struct match *match;
	uint64_t address;
	uint32_t id;

	if (would_read_kallsyms_anyway(matches) || has_wildcard(word) || strpbrk(word, ":.") || denial_reason(word))
		return false;
	error_free(kernel_types(matches->host, NULL, &library));
	id = library ? type_library_function(library, word, &prototypes) : 0;
	address = prototypes == 1 ? sole_address(matches, word) : 0;
	if (!address || table_get(seen, address))
		return address;
	match = match_add(matches, PROBE_KERNEL_FUNCTION, word, address);
	table_put(seen, address, match);
	match->types = library;
	match->btf_id = id;
	match->prototype = type_library_get(library, id);
	layout_function(matches, match);
	return true;
}
