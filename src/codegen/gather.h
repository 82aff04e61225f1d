/* Code that copies what a hook's context holds into the payload. */
#pragma once

#include "abi/record.h"
#include "codegen/generate.h"
#include "expr/emit.h"

/* The offset from REG_CALL of an offset in the payload. */
static inline int32_t in_payload(uint32_t offset)
{
	return (int32_t)(sizeof(struct call_record) + offset);
}

void gather_arguments(const struct target *target, struct assembler *out);
void gather_result(const struct target *target, struct assembler *out);
/* A bit for each word of a kernel function's arguments that a program may load from its trampoline's context. */
uint64_t trampoline_loadable_words(const struct target *target);
