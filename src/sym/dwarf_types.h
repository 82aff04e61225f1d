/*
 * Types from the DWARF of C and C++, and the prototype of a compiled function where it can be trusted to tell how the
 * function is called. They live as long as their `dwarf_types`, which must not outlive the DWARF.
 */
#pragma once

#include <elfutils/libdw.h>

#include "base/table.h"
#include "type/type.h"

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
/* Of the function that starts at `address` in the unit `root`. NULL unless it is C or C++ and obeys the ABI. */
const struct type *prototype_at(struct dwarf_types *types, Dwarf_Die *root, uint64_t address);
void dwarf_types_free(struct dwarf_types *types);
