/*
 * Removes from a BPF program the code that its constants rule out. The kernel's verifier would too, but only after
 * it has analysed all of it, which is most of the time that a load takes.
 */
#pragma once

#include "base/assembler.h"

/* `code` is whole, with its jumps resolved and its functions appended. It does the same afterwards. */
void prune_program(instruction_vec *code);
