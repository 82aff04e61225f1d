#include <string.h>
#include <sys/user.h>

#include "arch/branch.h"

#define SAVED(name) offsetof(struct user_regs_struct, name)

static const struct {
	const char *name;
	uint8_t offset;
} registers[] = {
	{ "rax", SAVED(rax) }, { "rcx", SAVED(rcx) }, { "rdx", SAVED(rdx) }, { "rbx", SAVED(rbx) },
	{ "rsp", SAVED(rsp) }, { "rbp", SAVED(rbp) }, { "rsi", SAVED(rsi) }, { "rdi", SAVED(rdi) },
	{ "r8", SAVED(r8) },   { "r9", SAVED(r9) },   { "r10", SAVED(r10) }, { "r11", SAVED(r11) },
	{ "r12", SAVED(r12) }, { "r13", SAVED(r13) }, { "r14", SAVED(r14) }, { "r15", SAVED(r15) },
	{ "rip", SAVED(rip) },
};

/* Branch hints, notrack and bnd change nothing about where a branch goes. */
static const uint8_t *skip_hints(const uint8_t *bytes, const struct instruction *instruction)
{
	const uint8_t *last = bytes + instruction->size - 1;

	while (bytes < last && (*bytes == 0x2e || *bytes == 0x3e || *bytes == 0xf2))
		bytes++;
	return bytes;
}

bool branch_condition(const uint8_t *bytes, const struct instruction *instruction, uint8_t *condition)
{
	const uint8_t *opcode = skip_hints(bytes, instruction);
	bool is_long = *opcode == 0x0f;

	*condition = opcode[is_long] & 0x0f;
	return (opcode[is_long] & 0xf0) == (is_long ? 0x80 : 0x70);
}

bool branch_is_taken(uint8_t condition, uint64_t flags)
{
	bool carry = flags & 0x1, parity = flags & 0x4, zero = flags & 0x40, sign = flags & 0x80,
	     overflow = flags & 0x800;
	const bool tests[] = {
		overflow, carry, zero, carry || zero, sign, parity, sign != overflow, zero || sign != overflow
	};

	/* The lowest bit negates. */
	return tests[condition >> 1 & 7] != (condition & 1);
}

bool branch_operand(const uint8_t *bytes, const struct instruction *instruction, struct target_operand *operand)
{
	const uint8_t *next = skip_hints(bytes, instruction), *end = bytes + instruction->size;
	uint8_t rex = (*next & 0xf0) == 0x40 ? *next++ : 0, mode, base;

	if (end - next < 2 || *next++ != 0xff)
		return false;
	mode = *next >> 6;
	base = *next++ & 7;
	*operand =
		(struct target_operand){ .base = base | (rex & 1) << 3, .index = NO_REGISTER, .in_memory = mode != 3 };
	if (mode != 3 && base == 4) {
		uint8_t sib = *next++, index = (sib >> 3 & 7) | (rex & 2) << 2;

		operand->scale = 1 << (sib >> 6);
		operand->index = index == 4 ? NO_REGISTER : index;
		operand->base = !mode && (sib & 7) == 5 ? NO_REGISTER : (sib & 7) | (rex & 1) << 3;
	}
	if (end - next == 1)
		operand->displacement = *next < 0x80 ? *next : *next - 0x100;
	else if (end - next == 4)
		memcpy(&operand->displacement, next, 4);
	if (!mode && base == 5) {
		operand->base = INSTRUCTION_POINTER;
		operand->displacement += instruction->size;
	}
	return true;
}

uint8_t register_by_name(const char *name)
{
	for (size_t number = 0; number < INSTRUCTION_POINTER; number++)
		if (!strcmp(registers[number].name, name))
			return number;
	return NO_REGISTER;
}

uint8_t register_offset(uint8_t number)
{
	return number < COUNT_OF(registers) ? registers[number].offset : NO_REGISTER;
}
