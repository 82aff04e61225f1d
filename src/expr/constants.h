/* Read-only data that generated code refers to. */
#pragma once

#include "base/assembler.h"
#include "base/buffer.h"

/* Loads the address of a copy of `bytes`. Equal data is stored once, so that equal code stays equal. */
void constants_load(struct buffer *constants, struct assembler *out, int reg, const void *bytes, size_t size);
