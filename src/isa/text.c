#include "isa/text.h"

#include <capstone/capstone.h>

#define MNEMONIC_WIDTH 7

struct speller {
	csh handle;
	cs_insn *scratch;
};

/* NULL if Capstone does not know the instruction, or takes it for one of another size. */
static const cs_insn *spell(const uint8_t *bytes, const struct instruction *instruction, bool intel_syntax)
{
	static _Thread_local struct speller spellers[2];
	struct speller *speller = &spellers[intel_syntax];
	uint64_t address = instruction->address;
	size_t left = instruction->size;

	if (!speller->scratch) {
		if (cs_open(CS_ARCH_X86, CS_MODE_64, &speller->handle) != CS_ERR_OK)
			return NULL;
		cs_option(speller->handle, CS_OPT_SYNTAX, intel_syntax ? CS_OPT_SYNTAX_INTEL : CS_OPT_SYNTAX_ATT);
		speller->scratch = cs_malloc(speller->handle);
	}
	return cs_disasm_iter(speller->handle, &bytes, &left, &address, speller->scratch) && !left ? speller->scratch
												   : NULL;
}

static void put_padded(struct buffer *out, const char *mnemonic)
{
	put_text(out, mnemonic);
	put_repeated(out, ' ', 1 + MNEMONIC_WIDTH - MIN(strlen(mnemonic), MNEMONIC_WIDTH));
}

void instruction_put_text(struct buffer *out, const uint8_t *bytes, const struct instruction *instruction,
			  bool intel_syntax)
{
	const cs_insn *spelled = spell(bytes, instruction, intel_syntax);

	if (!spelled) {
		put_padded(out, ".byte");
		for (size_t i = 0; i < instruction->size; i++)
			put_format(out, "%s0x%02x", i ? ", " : "", bytes[i]);
	} else if (instruction->target || *spelled->op_str) {
		put_padded(out, spelled->mnemonic);
		put_text(out, instruction->target ? "" : spelled->op_str);
	} else {
		put_text(out, spelled->mnemonic);
	}
}
