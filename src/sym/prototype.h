/* Finds the prototype of a compiled function, where it can be trusted to tell how the function is called. */
#pragma once

#include "sym/dwarf_types.h"

/* Of the function that starts at `address` in the unit `root`. NULL unless it is C or C++ and obeys the ABI. */
const struct type *prototype_at(struct dwarf_types *types, Dwarf_Die *root, uint64_t address);
