/* Types from the DWARF of C and C++. They live as long as their `dwarf_types`, which must not outlive the DWARF. */
#pragma once

#include <elfutils/libdw.h>

#include "base/table.h"
#include "type/type.h"

/* Start with a zeroed one, which must not move. */
struct dwarf_types {
	struct arena arena;
	struct table converted;
	unsigned int depth;
};

/* The type of a variable, parameter or member, or the result of a function. What C cannot express is void. */
const struct type *dwarf_type_of(struct dwarf_types *types, Dwarf_Die *owner);
/* The type of a function itself. */
const struct type *dwarf_function_type(struct dwarf_types *types, Dwarf_Die *function);
void dwarf_types_free(struct dwarf_types *types);

/* Declares `child`, each child of an entry in turn. */
#define die_each_child(child, parent)                                                                                  \
	for (Dwarf_Die child##_die, *child = dwarf_child(parent, &child##_die) ? NULL : &child##_die; child;           \
	     child = dwarf_siblingof(child, child) ? NULL : child)

/* These also look in an entry's abstract origin and specification. */
uint64_t die_number(Dwarf_Die *die, unsigned int attribute, uint64_t fallback);
bool die_reference(Dwarf_Die *die, unsigned int attribute, Dwarf_Die *target);
