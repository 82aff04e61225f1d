/* The lines and inlined calls of one compilation unit, in a fraction of the memory that libdw keeps for them. */
#pragma once

#include <elfutils/libdw.h>

#include "sym/place.h"
#include "sym/source_files.h"

struct unit;

/*
 * `entries` is the root again, or its split unit. Function names point into the ELF file. If libdw sees this unit
 * `alone`, and it turns out to refer to another, the result is NULL.
 */
struct unit *unit_parse(Dwarf_Die *root, Dwarf_Die *entries, bool alone, struct source_files *files);
/* The inline chain is allocated in `arena`. */
bool unit_line_at(const struct unit *unit, uint64_t address, struct arena *arena, struct source_line *line);
/* Whether the unit inlines a function of this name. */
bool unit_inlines(Dwarf_Die *root, const char *name);
void unit_free(struct unit *unit);
