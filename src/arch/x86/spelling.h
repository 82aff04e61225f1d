/* The names of x86-64 instructions: Capstone's, and those that Capstone 4 lacks or takes for others. */
#pragma once

#include "arch/x86/encoding.h"

/* Valid until this thread's next call. */
struct x86_spelling {
	const char *mnemonic;
	const char *operands; /* NULL if they are unknown */
};

/* False if the instruction is unknown, or if Capstone disagrees about its size. */
must_check bool x86_spell(const uint8_t *bytes, uint64_t address, const struct x86_encoding *encoding,
			  bool intel_syntax, struct x86_spelling *spelling);
