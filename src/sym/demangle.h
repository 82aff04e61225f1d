/* The source's names for the symbols of C++ and Rust. */
#pragma once

#include <stdbool.h>

static inline bool name_is_mangled(const char *symbol)
{
	return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

/* With a suffix such as .cold or @plt kept. NULL if it is not mangled. The caller frees it. */
char *demangled(const char *symbol, bool with_parameters);
/* Whether a glob matches that name: with or without its parameters and template arguments. */
bool demangled_matches(const char *pattern, const char *symbol);
