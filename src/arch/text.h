/* Instructions as people read them. */
#pragma once

#include "arch/instruction.h"
#include "base/buffer.h"

/*
 * The mnemonic, padded if anything follows, and the operands. A direct branch ends after the padding: the caller
 * names its target. `bytes` are those that `instruction` was decoded from.
 */
void instruction_put_text(struct buffer *out, const uint8_t *bytes, const struct instruction *instruction,
			  bool intel_syntax);
