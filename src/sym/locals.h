/* The variables that DWARF has in registers and on the stack at one address. */
#pragma once

#include "base/vec.h"
#include "sym/dwarf_types.h"

struct local_variable {
	const char *name;
	const struct type *type;
	uint8_t holder;	      /* a register, or CPU_NO_REGISTER */
	int64_t frame_offset; /* without one: from the address above the function's return address */
};

typedef vec(struct local_variable) local_variable_vec;

/* Appends those of the unit `root`: first the function's own, then those of each block or inlined call inside. */
void locals_at(struct dwarf_types *types, Dwarf_Die *root, uint64_t address, local_variable_vec *locals);
