/* x86-64, through Capstone. */
#include <capstone/capstone.h>
#include <string.h>

#include "isa/instruction.h"

#define MEMO_SLOTS 4096

/* A result depends only on the address and the bytes, so one that is remembered never goes out of date. */
struct memo {
	struct instruction instruction;
	uint8_t bytes[INSTRUCTION_MAX];
};

struct decoder {
	csh handle;
	cs_insn *scratch;
	struct memo memos[MEMO_SLOTS];
};

static struct decoder *thread_decoder(void)
{
	static _Thread_local struct decoder *decoder;

	if (decoder)
		return decoder;
	decoder = xcalloc(1, sizeof(*decoder));
	if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->handle) == CS_ERR_OK) {
		cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
		decoder->scratch = cs_malloc(decoder->handle);
	}
	return decoder;
}

static bool is_direct(const cs_insn *decoded)
{
	const cs_x86 *detail = &decoded->detail->x86;

	return detail->op_count == 1 && detail->operands[0].type == X86_OP_IMM;
}

static enum flow flow_of(csh handle, const cs_insn *decoded)
{
	switch (decoded->id) {
	case X86_INS_CALL:
		return is_direct(decoded) ? FLOW_REL_CALL : FLOW_IND_CALL;
	case X86_INS_JMP:
		return is_direct(decoded) ? FLOW_REL_JMP : FLOW_IND_JMP;
	case X86_INS_RET:
		return FLOW_RETURN;
	case X86_INS_LOOP:
	case X86_INS_LOOPE:
	case X86_INS_LOOPNE:
		return FLOW_JCC;
	case X86_INS_LCALL:
	case X86_INS_LJMP:
	case X86_INS_RETF:
	case X86_INS_RETFQ:
	case X86_INS_IRET:
	case X86_INS_IRETD:
	case X86_INS_IRETQ:
	case X86_INS_INT:
	case X86_INS_SYSCALL:
	case X86_INS_SYSRET:
	case X86_INS_SYSENTER:
	case X86_INS_SYSEXIT:
		return FLOW_FAR;
	case X86_INS_INT1:
	case X86_INS_INT3:
	case X86_INS_UD0:
	case X86_INS_UD2:
	case X86_INS_UD2B:
		return FLOW_TRAP;
	default:
		return cs_insn_group(handle, decoded, CS_GRP_JUMP) ? FLOW_JCC : FLOW_PLAIN;
	}
}

static bool decode_into(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address, struct memo *memo)
{
	cs_insn *decoded = decoder->scratch;
	const uint8_t *next = bytes;
	enum flow flow;

	if (!decoded || !cs_disasm_iter(decoder->handle, &next, &size, &address, decoded))
		return false;
	flow = flow_of(decoder->handle, decoded);
	memo->instruction = (struct instruction){ .address = decoded->address, .flow = flow, .size = decoded->size };
	if ((flow == FLOW_JCC || flow == FLOW_REL_CALL || flow == FLOW_REL_JMP) && is_direct(decoded))
		memo->instruction.target = decoded->detail->x86.operands[0].imm;
	memcpy(memo->bytes, bytes, decoded->size);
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
	struct decoder *decoder = thread_decoder();
	struct memo *memo = &decoder->memos[(address ^ address / MEMO_SLOTS) % MEMO_SLOTS];

	if (!memo_holds(memo, bytes, size, address) &&
	    !decode_into(decoder, bytes, MIN(size, INSTRUCTION_MAX), address, memo))
		return false;
	*instruction = memo->instruction;
	return true;
}
