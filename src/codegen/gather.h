/* Code that copies what a hook's context holds into the payload. */
#pragma once

#include <sys/user.h>

#include "abi/record.h"
#include "codegen/generate.h"
#include "expr/emit.h"

/* The offset of a register among those that the kernel has saved, which start like the ones that ptrace shows. */
#define SAVED(name) ((int32_t)offsetof(struct user_regs_struct, name))

/* The offset from REG_CALL of an offset in the payload. */
static inline int32_t in_payload(uint32_t offset)
{
	return (int32_t)(sizeof(struct call_record) + offset);
}

void gather_wait(const struct target *target, struct assembler *out);
void gather_arguments(const struct target *target, struct assembler *out);
void gather_result(const struct target *target, struct assembler *out);
/* A bit for each word of a kernel function's arguments that a program may load from its trampoline's context. */
uint64_t trampoline_loadable_words(const struct target *target);

/* For the gatherers of each kind. */
void gather_word(struct assembler *out, int32_t from_context, uint32_t to_payload);
/* Leaves in r3 the address of the registers that a system call has saved. */
void gather_saved_registers(const struct target *target, struct assembler *out);
/* Copies `size` bytes from the kernel address in r3. */
void gather_memory(struct assembler *out, uint32_t size, uint32_t to_payload);
