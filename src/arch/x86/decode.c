/* x86-64. Capstone 4 gets some sizes wrong, so each instruction is measured here and Capstone has to agree. */
#include <string.h>

#include "arch/instruction.h"
#include "arch/x86/spelling.h"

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
	enum flow flow;

	if (!x86_measure(bytes, size, &encoding) || !x86_spell(bytes, address, &encoding, true, &spelling))
		return false;
	flow = encoding.map == MAP_PLAIN ? plain_flow(&encoding)
	       : encoding.map == MAP_0F	 ? escaped_flow(&encoding)
					 : FLOW_PLAIN;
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

bool instruction_decode(const uint8_t *bytes, size_t size, uint64_t address, struct instruction *instruction)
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

bool instruction_is_filler(const uint8_t *bytes, const struct instruction *instruction)
{
	struct x86_encoding encoding;

	if (!x86_measure(bytes, instruction->size, &encoding))
		return false;
	if (encoding.map == MAP_0F)
		return encoding.opcode == 0x1f;
	return encoding.map == MAP_PLAIN &&
	       (encoding.opcode == 0xcc || (encoding.opcode == 0x90 && !encoding.rex && encoding.prefix != 0xf3));
}
