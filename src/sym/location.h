/* Reads the location of a parameter in DWARF. */
#pragma once

#include "sym/signature.h"

/* Sets the whereabouts of a value of `size` bytes, in the function that lies from `start` to `end`. */
void location_read(Dwarf_Die *die, uint64_t start, uint64_t end, uint32_t size, struct arena *arena,
		   struct described_parameter *parameter);
