/* BPF code that reads the C library's errno around a call of a user function. */
#pragma once

#include "codegen/capture.h"

/* Each does nothing for a target without a FIELD_ERRNO. */
void generate_errno_at_entry(const struct target *target, struct assembler *out);
void generate_errno_at_exit(const struct target *target, struct assembler *out);
