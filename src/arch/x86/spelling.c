/* The names of x86-64 instructions: Capstone's, and those that Capstone 4 lacks or takes for others. */
#include "arch/x86/x86.h"

#include <capstone/capstone.h>
#include <string.h>

/* How much of the ModRM byte belongs to the opcode, and what the rest means. */
enum shape {
	EXACT,	     /* all of it */
	REGISTER,    /* its middle field; the operand is a register of 32 bits, or with REX.W of 64 */
	REGISTER_64, /* the same, always of 64 bits */
	MEMORY,	     /* its middle field; the operand is in memory */
	ANY,	     /* none of it */
};

static const struct newer_instruction {
	const char *mnemonic;
	enum x86_map map;
	uint8_t prefix, opcode, modrm;
	enum shape shape;
} newer_instructions[] = {
	{ "pconfig", MAP_0F, 0, 0x01, 0xc5, EXACT },
	{ "wrmsrns", MAP_0F, 0, 0x01, 0xc6, EXACT },
	{ "eretu", MAP_0F, 0xf3, 0x01, 0xca, EXACT },
	{ "erets", MAP_0F, 0xf2, 0x01, 0xca, EXACT },
	{ "tdcall", MAP_0F, 0x66, 0x01, 0xcc, EXACT },
	{ "seamcall", MAP_0F, 0x66, 0x01, 0xcf, EXACT },
	{ "vmgexit", MAP_0F, 0xf3, 0x01, 0xd9, EXACT },
	{ "serialize", MAP_0F, 0, 0x01, 0xe8, EXACT },
	{ "setssbsy", MAP_0F, 0xf3, 0x01, 0xe8, EXACT },
	{ "saveprevssp", MAP_0F, 0xf3, 0x01, 0xea, EXACT },
	{ "rdpkru", MAP_0F, 0, 0x01, 0xee, EXACT },
	{ "wrpkru", MAP_0F, 0, 0x01, 0xef, EXACT },
	{ "monitorx", MAP_0F, 0, 0x01, 0xfa, EXACT },
	{ "mwaitx", MAP_0F, 0, 0x01, 0xfb, EXACT },
	{ "clzero", MAP_0F, 0, 0x01, 0xfc, EXACT },
	{ "rdpru", MAP_0F, 0, 0x01, 0xfd, EXACT },
	{ "invlpgb", MAP_0F, 0, 0x01, 0xfe, EXACT },
	{ "rmpadjust", MAP_0F, 0xf3, 0x01, 0xfe, EXACT },
	{ "rmpupdate", MAP_0F, 0xf2, 0x01, 0xfe, EXACT },
	{ "tlbsync", MAP_0F, 0, 0x01, 0xff, EXACT },
	{ "psmash", MAP_0F, 0xf3, 0x01, 0xff, EXACT },
	{ "pvalidate", MAP_0F, 0xf2, 0x01, 0xff, EXACT },
	{ "rstorssp", MAP_0F, 0xf3, 0x01, 5 << 3, MEMORY },
	{ "wbnoinvd", MAP_0F, 0xf3, 0x09, 0, EXACT },
	{ "endbr64", MAP_0F, 0xf3, 0x1e, 0xfa, EXACT },
	{ "endbr32", MAP_0F, 0xf3, 0x1e, 0xfb, EXACT },
	{ "rdssp", MAP_0F, 0xf3, 0x1e, 1 << 3, REGISTER },
	{ "ptwrite", MAP_0F, 0xf3, 0xae, 4 << 3, REGISTER },
	{ "incssp", MAP_0F, 0xf3, 0xae, 5 << 3, REGISTER },
	{ "tpause", MAP_0F, 0x66, 0xae, 6 << 3, REGISTER },
	{ "umwait", MAP_0F, 0xf2, 0xae, 6 << 3, REGISTER },
	{ "umonitor", MAP_0F, 0xf3, 0xae, 6 << 3, REGISTER_64 },
	{ "clrssbsy", MAP_0F, 0xf3, 0xae, 6 << 3, MEMORY },
	{ "ud1", MAP_0F, 0, 0xb9, 0, ANY },
	{ "rdpid", MAP_0F, 0xf3, 0xc7, 7 << 3, REGISTER_64 },
	{ "ud0", MAP_0F, 0, 0xff, 0, ANY },
	{ "gf2p8mulb", MAP_0F38, 0x66, 0xcf, 0, ANY },
	{ "wruss", MAP_0F38, 0x66, 0xf5, 0, ANY },
	{ "wrss", MAP_0F38, 0, 0xf6, 0, ANY },
	{ "movdir64b", MAP_0F38, 0x66, 0xf8, 0, ANY },
	{ "enqcmd", MAP_0F38, 0xf2, 0xf8, 0, ANY },
	{ "enqcmds", MAP_0F38, 0xf3, 0xf8, 0, ANY },
	{ "movdiri", MAP_0F38, 0, 0xf9, 0, ANY },
	{ "gf2p8affineqb", MAP_0F3A, 0x66, 0xce, 0, ANY },
	{ "gf2p8affineinvqb", MAP_0F3A, 0x66, 0xcf, 0, ANY },
};

static bool is_instance(const struct newer_instruction *known, const struct x86_encoding *encoding)
{
	if (known->opcode != encoding->opcode || known->map != encoding->map || known->prefix != encoding->prefix)
		return false;
	if (known->shape == EXACT || known->shape == ANY)
		return known->shape == ANY || known->modrm == encoding->modrm;
	return (encoding->modrm & 0x38) == known->modrm && (encoding->modrm < 0xc0) == (known->shape == MEMORY);
}

static const char *newer_operands(enum shape shape, const struct x86_encoding *encoding, bool intel_syntax)
{
	static const char *const registers[2][16] = {
		{ "%eax", "%ecx", "%edx", "%ebx", "%esp", "%ebp", "%esi", "%edi", "%r8d", "%r9d", "%r10d", "%r11d",
		  "%r12d", "%r13d", "%r14d", "%r15d" },
		{ "%rax", "%rcx", "%rdx", "%rbx", "%rsp", "%rbp", "%rsi", "%rdi", "%r8", "%r9", "%r10", "%r11", "%r12",
		  "%r13", "%r14", "%r15" },
	};
	bool is_wide = shape == REGISTER_64 || encoding->rex & 8;

	if (shape == REGISTER || shape == REGISTER_64)
		return registers[is_wide][(encoding->rex & 1) << 3 | (encoding->modrm & 7)] + intel_syntax;
	return shape == EXACT ? "" : NULL;
}

static const cs_insn *ask_capstone(const uint8_t *bytes, size_t size, uint64_t address, bool intel_syntax)
{
	static _Thread_local struct {
		csh handle;
		cs_insn *scratch;
	} engines[2];
	csh *handle = &engines[intel_syntax].handle;
	cs_insn **scratch = &engines[intel_syntax].scratch;

	if (!*scratch) {
		if (cs_open(CS_ARCH_X86, CS_MODE_64, handle) != CS_ERR_OK)
			return NULL;
		cs_option(*handle, CS_OPT_SYNTAX, intel_syntax ? CS_OPT_SYNTAX_INTEL : CS_OPT_SYNTAX_ATT);
		*scratch = cs_malloc(*handle);
	}
	return cs_disasm_iter(*handle, &bytes, &size, &address, *scratch) && !size ? *scratch : NULL;
}

/* Next to a vector register above 15, Capstone 4 takes a plain index register for a vector. */
static bool has_false_index(const cs_insn *decoded)
{
	const char *memory = strpbrk(decoded->op_str, "([");

	return memory && memmem(memory, strcspn(memory, ")]"), "mm", 2) && !strstr(decoded->mnemonic, "gather") &&
	       !strstr(decoded->mnemonic, "scatter");
}

bool x86_spell(const uint8_t *bytes, uint64_t address, const struct x86_encoding *encoding, bool intel_syntax,
	       struct x86_spelling *spelling)
{
	const cs_insn *decoded;

	for (size_t i = 0; encoding->map != MAP_PLAIN && i < COUNT_OF(newer_instructions); i++) {
		const struct newer_instruction *known = &newer_instructions[i];

		if (is_instance(known, encoding)) {
			spelling->mnemonic = known->mnemonic;
			spelling->operands = newer_operands(known->shape, encoding, intel_syntax);
			return true;
		}
	}
	decoded = ask_capstone(bytes, encoding->size, address, intel_syntax);
	if (decoded)
		*spelling =
			(struct x86_spelling){ decoded->mnemonic, has_false_index(decoded) ? NULL : decoded->op_str };
	else
		*spelling = (struct x86_spelling){ encoding->map == MAP_VEX ? "(vex)" : "(evex)", NULL };
	/* New vector instructions keep coming, but all are laid out alike and none branches. */
	return decoded || encoding->map == MAP_VEX || encoding->map == MAP_EVEX;
}

#define MNEMONIC_WIDTH 7

void x86_put_text(struct buffer *out, const uint8_t *bytes, const struct instruction *instruction, bool intel_syntax)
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
