/*
 * Finds instructions that carry the line of an inlined function which was never entered. A compiler leaves such a line
 * on work that it hoists out of the function, and on code that it shares with the function.
 */
#pragma once

#include "analyze/path/executed.h"

/*
 * One flag for each instruction; the caller frees them. An inlined call counts as entered if one of its conditions or
 * calls ran. If its code has none, then all of its lines must have run.
 */
bool *strays_find(struct catalog *catalog, const executed_vec *instructions);
