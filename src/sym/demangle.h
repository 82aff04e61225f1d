/* The source's names for the symbols of C++ and Rust. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

static inline bool name_is_mangled(const char *symbol)
{
	return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

/* With a suffix such as .cold or @plt kept. NULL if it is not mangled. The caller frees it. */
char *demangled(const char *symbol, bool with_parameters);
/* Of any symbol: as a call of it is written, without template arguments and suffix. The caller frees it. */
char *source_name(const char *symbol);
/* Whether a glob matches that name: with or without its parameters and template arguments. */
bool demangled_matches(const char *pattern, const char *symbol);
/* Without `this` and an ellipsis. 0 if it is not known. */
size_t mangled_parameter_count(const char *symbol);
