#include "expr/wildcard.h"

#include <fnmatch.h>

/* The length of the part of a pattern that matches one character. */
static size_t element_length(const char *pattern)
{
	const char *next = pattern + 1;

	if (*pattern == '\\')
		return *next ? 2 : 1;
	if (*pattern != '[')
		return 1;
	next += *next == '!' || *next == '^';
	for (next += *next == ']'; *next && *next != ']'; next++)
		if (next[0] == '[' && next[1] == ':' && strstr(next, ":]"))
			next = strstr(next, ":]") + 1;
	return *next ? (size_t)(next + 1 - pattern) : 1;
}

struct error *wildcard_compile(const char *pattern, struct wildcard *wildcard)
{
	*wildcard = (struct wildcard){ .accepts = 1 };
	for (const char *next = pattern; *next; next += element_length(next)) {
		cleanup_free char *element = xstrndup(next, element_length(next));

		if (*next == '*') {
			wildcard->stays |= wildcard->accepts;
			continue;
		}
		if (wildcard->accepts >> WILDCARD_ELEMENTS_MAX)
			return error_usage("a wildcard may have at most %d characters besides its stars",
					   WILDCARD_ELEMENTS_MAX);
		wildcard->accepts <<= 1;
		for (int character = 1; character < 256; character++)
			if (!fnmatch(element, (char[]){ (char)character, '\0' }, 0))
				wildcard->advances[character] |= wildcard->accepts;
	}
	return NULL;
}

void wildcard_emit(const struct wildcard *wildcard, uint32_t room, struct buffer *constants, struct assembler *out)
{
	enum {
		STATES = BPF_REG_0,
		TEXT,
		LEFT,
		TABLE,
		STAYS,
		STEP
	};
	label_id next = asm_label(out), done = asm_label(out);

	asm_constant(out, STATES, 1);
	asm_constant(out, LEFT, room);
	asm_bind(out, next);
	asm_load(out, 1, STEP, TEXT, 0);
	asm_jump_if_imm(out, BPF_JEQ, STEP, 0, done);
	asm_alu_imm(out, BPF_LSH, STEP, 3);
	constants_load(constants, out, TABLE, wildcard->advances, sizeof(wildcard->advances));
	asm_alu(out, BPF_ADD, TABLE, STEP);
	asm_load(out, 8, STEP, TABLE, 0);
	asm_constant(out, STAYS, wildcard->stays);
	asm_alu(out, BPF_AND, STAYS, STATES);
	asm_alu_imm(out, BPF_LSH, STATES, 1);
	asm_alu(out, BPF_AND, STATES, STEP);
	asm_alu(out, BPF_OR, STATES, STAYS);
	asm_alu_imm(out, BPF_ADD, TEXT, 1);
	asm_alu_imm(out, BPF_SUB, LEFT, 1);
	asm_jump_if_imm(out, BPF_JNE, LEFT, 0, next);
	asm_bind(out, done);
	asm_alu_imm(out, BPF_RSH, STATES, __builtin_ctzll(wildcard->accepts));
	asm_alu_imm(out, BPF_AND, STATES, 1);
}
