/* Split DWARF, where a program has only the skeleton of each unit, and a .dwo or .dwp file has its entries. */
#pragma once

#include <elfutils/libdw.h>

#include "base/memory.h"

bool unit_is_skeleton(Dwarf_Die *root);
/* Replaces a skeleton of the file at `path` with its whole unit. Gives NULL, or else why it cannot, in `arena`. */
const char *split_unit_follow(const char *path, Dwarf_Die *root, struct arena *arena);
