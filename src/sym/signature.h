/* What DWARF says of one compiled function: its types, and where its parameters are as it begins. */
#pragma once

#include "arch/piece.h"
#include "sym/dwarf_types.h"

/* As the base of a piece: the function's frame base. */
#define FRAME_BASE 0xfe
/* As an offset: one location is given for the whole function, which only its prologue makes true. */
#define AFTER_PROLOGUE UINT32_MAX
#define WHEREABOUTS_MAX 4

enum convention {
	CONVENTION_UNKNOWN, /* as Rust's */
	CONVENTION_C,
	CONVENTION_GO,
};

struct whereabouts {
	uint32_t offset; /* of the instruction from which on it holds */
	struct pieces pieces;
};

struct described_parameter {
	struct whereabouts whereabouts[WHEREABOUTS_MAX]; /* the earliest */
	size_t count;
	bool is_by_reference; /* a class that copies or destroys itself */
};

struct signature {
	const struct type *prototype; /* NULL if it is unknown */
	const char *lack;	      /* why, if there are debug symbols */
	const struct described_parameter *parameters;
	enum convention convention;
	bool is_c_family, returns_by_reference;
	bool is_from_llvm;  /* which drops arguments and keeps the function's name */
	uint8_t frame_base; /* a register, or CPU_NO_REGISTER for the caller's stack pointer */
};

/* Of the function that starts at `address` in the unit `root`. It lives as long as `types`. */
struct signature signature_at(struct dwarf_types *types, Dwarf_Die *root, uint64_t address);
