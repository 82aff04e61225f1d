/* Types from DWARF, as C would spell them. They live as long as their `dwarf_types`, which must not outlive the DWARF.
 */
#pragma once

#include <elfutils/libdw.h>

#include "base/table.h"
#include "type/type.h"

typedef vec(Dwarf_Die) die_vec;

/* Start with a zeroed one, which must not move. */
struct dwarf_types {
	struct arena arena;
	struct table converted;
	unsigned int depth, nesting;
	size_t arena_limit;
	bool is_corrupt; /* some types are missing, or such as no compiler makes, so none can be trusted */
};

/* What C cannot express is void in it. NULL if the types are corrupt. */
const struct type *dwarf_function_type(struct dwarf_types *types, Dwarf_Die *function);
/* NULL if the types are corrupt. */
const struct type *dwarf_variable_type(struct dwarf_types *types, Dwarf_Die *variable);
/* Appends them, in the order of the function's type. Returns whether it is variadic. */
bool dwarf_parameters(Dwarf_Die *function, die_vec *parameters);
void dwarf_types_free(struct dwarf_types *types);
