/*
 * How to get from a frame to its caller's, as the unwind table of a file says. Only rules that need no more than the
 * stack and frame pointers are given, since a hook captures no other register.
 */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

enum saved_fp {
	FP_UNCHANGED,
	FP_ON_STACK,
	FP_LOST,
};

/* The base of a frame is the caller's stack pointer. The return address lies just below it. */
struct frame_rule {
	bool based_on_fp; /* else on sp */
	int64_t base_offset;
	enum saved_fp fp;
	int64_t fp_offset; /* from the base */
};

/* False for the outermost frame, and for one that is undescribed or needs more than sp and fp. */
bool frame_rule_at(Dwarf_CFI *table, uint64_t address, struct frame_rule *rule);
