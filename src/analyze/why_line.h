/* Picks, among the lines that an instruction belongs to, the one that people would point at. */
#pragma once

#include "event/catalog.h"

/* The place of an instruction, seen from the innermost function that is no helper from a header. */
struct place place_of_statement(struct catalog *catalog, uint64_t address);
/* The same for a condition: of the instruction that acts on it, or of its comparison (0 if unseen). */
struct place place_of_condition(struct catalog *catalog, uint64_t address, uint64_t comparison);
