/* Which functions a word of the command line names. */
#pragma once

#include "host/user/objects.h"
#include "match/match.h"

typedef vec(const struct symbol *) symbol_ref_vec;

/*
 * These append items of kernel_function_names() or user_functions(), one name per function, less what --exclude names.
 * No match is an error that suggests names. The words are [MODULE:]GLOB and PATH:GLOB.
 */
must_check struct error *kernel_functions_named(struct host *host, const struct match_request *request,
						const char *word, symbol_ref_vec *named);
must_check struct error *user_functions_named(struct host *host, const struct match_request *request, const char *word,
					      symbol_ref_vec *named);
/* Opens the PATH of PATH:GLOB, as the first --filter-pid sees it, and points to the GLOB. */
must_check struct error *user_word_open(struct host *host, const struct match_request *request, const char *word,
					const struct user_object **object, const char **pattern);

/* Whether it names a compiler's copy of a function, which may take other arguments. */
bool name_is_of_clone(const char *name);
/* `module` is NULL for vmlinux. */
bool module_name_matches(const char *pattern, const char *module);
bool function_is_excluded(const struct match_request *request, const struct symbol *symbol);
/* The symbols at the same address are `first` up to `end`. */
void aliases_of(struct symbol_list functions, const struct symbol *symbol, const struct symbol **first,
		const struct symbol **end);
