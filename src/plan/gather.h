/* Code that copies what a hook's context holds into the payload. */
#pragma once

#include "abi/record.h"
#include "expr/emit.h"
#include "plan/generate.h"

/* The offset from REG_CALL of an offset in the payload. */
static inline int32_t in_payload(uint32_t offset)
{
	return (int32_t)(sizeof(struct call_record) + offset);
}

void gather_arguments(const struct target *target, struct assembler *out);
void gather_result(const struct target *target, struct assembler *out);
