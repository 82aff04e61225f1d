/* x86-64. Capstone 4 gets some sizes wrong, so each instruction is measured here and Capstone has to agree. */
#include <string.h>

#include "arch/x86/x86.h"

#define MEMO_SLOTS 4096

/* A result depends only on the address and the bytes, so one that is remembered never goes out of date. */
struct memo {
	struct instruction instruction;
	uint8_t bytes[INSTRUCTION_MAX];
};

static enum flow plain_flow(const struct x86_encoding *encoding)
{
	static const enum flow group_ff[8] = {
		[2] = FLOW_IND_CALL, [3] = FLOW_FAR, [4] = FLOW_IND_JMP, [5] = FLOW_FAR
	};

	switch (encoding->opcode) {
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3: /* loop, jrcxz */
		return FLOW_JCC;
	case 0xc7: /* xbegin */
		return encoding->modrm == 0xf8 ? FLOW_JCC : FLOW_PLAIN;
	case 0xe8:
		return FLOW_REL_CALL;
	case 0xe9:
	case 0xeb:
		return FLOW_REL_JMP;
	case 0xc2:
	case 0xc3:
		return FLOW_RETURN;
	case 0xca: /* lret */
	case 0xcb:
	case 0xcd: /* int */
	case 0xcf: /* iret */
		return FLOW_FAR;
	case 0xcc: /* int3 */
	case 0xf1: /* int1 */
		return FLOW_TRAP;
	case 0xff:
		return group_ff[x86_modrm_reg(encoding)];
	default:
		return FLOW_PLAIN;
	}
}

static enum flow escaped_flow(const struct x86_encoding *encoding)
{
	switch (encoding->opcode) {
	case 0x80 ... 0x8f:
		return FLOW_JCC;
	case 0x01: /* erets, eretu */
		return encoding->modrm == 0xca && encoding->prefix ? FLOW_FAR : FLOW_PLAIN;
	case 0x05: /* syscall */
	case 0x07: /* sysret */
	case 0x34: /* sysenter */
	case 0x35: /* sysexit */
		return FLOW_FAR;
	case 0x0b: /* ud2 */
	case 0xb9: /* ud1 */
	case 0xff: /* ud0 */
		return FLOW_TRAP;
	default:
		return FLOW_PLAIN;
	}
}

static bool decode_into(const uint8_t *bytes, size_t size, uint64_t address, struct memo *memo)
{
	struct x86_encoding encoding;
	struct x86_spelling spelling;
	enum flow flow = FLOW_PLAIN;

	if (!x86_measure(bytes, size, &encoding) || !x86_spell(bytes, address, &encoding, true, &spelling))
		return false;
	if (encoding.map == MAP_PLAIN)
		flow = plain_flow(&encoding);
	else if (encoding.map == MAP_0F)
		flow = escaped_flow(&encoding);
	memo->instruction = (struct instruction){ .address = address, .flow = flow, .size = encoding.size };
	if (flow == FLOW_JCC || flow == FLOW_REL_CALL || flow == FLOW_REL_JMP)
		memo->instruction.target = address + encoding.size + (uint64_t)encoding.immediate;
	memcpy(memo->bytes, bytes, encoding.size);
	return true;
}

static bool memo_holds(const struct memo *memo, const uint8_t *bytes, size_t size, uint64_t address)
{
	const struct instruction *known = &memo->instruction;

	return known->address == address && known->size && known->size <= size &&
	       !memcmp(memo->bytes, bytes, known->size);
}

bool x86_decode(const uint8_t *bytes, size_t size, uint64_t address, struct instruction *instruction)
{
	static _Thread_local struct memo *memos;
	struct memo *memo;

	if (!memos)
		memos = xcalloc(MEMO_SLOTS, sizeof(*memos));
	memo = &memos[(address ^ address / MEMO_SLOTS) % MEMO_SLOTS];
	if (!memo_holds(memo, bytes, size, address) && !decode_into(bytes, size, address, memo))
		return false;
	*instruction = memo->instruction;
	return true;
}

bool x86_is_filler(const uint8_t *bytes, const struct instruction *instruction)
{
	struct x86_encoding encoding;

	if (!x86_measure(bytes, instruction->size, &encoding))
		return false;
	if (encoding.map == MAP_0F)
		return encoding.opcode == 0x1f;
	return encoding.map == MAP_PLAIN &&
	       (encoding.opcode == 0xcc || (encoding.opcode == 0x90 && !encoding.rex && encoding.prefix != 0xf3));
}

/* Branch hints, notrack and bnd change nothing about where a branch goes. */
static const uint8_t *skip_hints(const uint8_t *bytes, const struct instruction *instruction)
{
	const uint8_t *last = bytes + instruction->size - 1;

	while (bytes < last && (*bytes == 0x2e || *bytes == 0x3e || *bytes == 0xf2))
		bytes++;
	return bytes;
}

bool x86_branch_condition(const uint8_t *bytes, const struct instruction *instruction, uint8_t *condition)
{
	const uint8_t *opcode = skip_hints(bytes, instruction);
	bool is_long = *opcode == 0x0f;

	*condition = opcode[is_long] & 0x0f;
	return (opcode[is_long] & 0xf0) == (is_long ? 0x80 : 0x70);
}

bool x86_branch_is_taken(uint8_t condition, uint64_t flags)
{
	bool carry = flags & 0x1, parity = flags & 0x4, zero = flags & 0x40, sign = flags & 0x80,
	     overflow = flags & 0x800;
	const bool tests[] = {
		overflow, carry, zero, carry || zero, sign, parity, sign != overflow, zero || sign != overflow
	};

	/* The lowest bit negates. */
	return tests[condition >> 1 & 7] != (condition & 1);
}

bool x86_flags_meet(enum condition condition, uint64_t flags)
{
	static const uint8_t codes[CONDITION_OTHER] = { 0x4, 0x5, 0x2, 0x3, 0x7, 0x6, 0xc, 0xd, 0xf, 0xe, 0x8, 0x9 };

	return x86_branch_is_taken(codes[condition], flags);
}

bool x86_branch_operand(const uint8_t *bytes, const struct instruction *instruction, struct target_operand *operand)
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

bool x86_fold_addition(const uint8_t *bytes, const struct instruction *instruction, struct target_operand *operand)
{
	bool adds_registers =
		instruction->size == 3 && (bytes[0] & 0xfa) == 0x48 && bytes[1] == 0x01 && bytes[2] >= 0xc0;

	if (!adds_registers || operand->in_memory || operand->base != ((bytes[2] & 7) | (bytes[0] & 1) << 3))
		return false;
	operand->index = (bytes[2] >> 3 & 7) | (bytes[0] & 4) << 1;
	operand->scale = 1;
	return true;
}
