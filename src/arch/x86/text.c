#include "arch/text.h"

#include "arch/x86/spelling.h"

#define MNEMONIC_WIDTH 7

void instruction_put_text(struct buffer *out, const uint8_t *bytes, const struct instruction *instruction,
			  bool intel_syntax)
{
	struct x86_encoding encoding;
	struct x86_spelling spelling;

	if (!x86_measure(bytes, instruction->size, &encoding) ||
	    !x86_spell(bytes, instruction->address, &encoding, intel_syntax, &spelling))
		spelling = (struct x86_spelling){ "(bad)", NULL };
	put_text(out, spelling.mnemonic);
	if (spelling.operands && !*spelling.operands)
		return;
	put_repeated(out, ' ', 1 + MNEMONIC_WIDTH - MIN(strlen(spelling.mnemonic), MNEMONIC_WIDTH));
	if (instruction->target)
		return;
	if (spelling.operands) {
		put_text(out, spelling.operands);
		return;
	}
	put_text(out, ".byte");
	for (size_t i = 0; i < instruction->size; i++)
		put_format(out, "%s 0x%02x", i ? "," : "", bytes[i]);
}
