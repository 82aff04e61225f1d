/* What the two readers of Capstone's operands share: effects.c, which decodes and remembers, and computation.c. */
#pragma once

#include <capstone/capstone.h>

#include "arch/x86/x86.h"

/* CPU_NO_REGISTER for any other. */
uint8_t x86_general_register(unsigned int name);
bool x86_is_high_byte(x86_reg name);
/* Whether a list of words, each between spaces, holds one. */
bool x86_is_among(const char *word, const char *list);
/* By what follows the j, set or cmov of a mnemonic. */
enum condition x86_condition_named(const char *suffix);

struct computation x86_read_computation(const cs_insn *decoded, const char *name);
