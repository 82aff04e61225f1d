/* What the files of x86-64 share: its registers, the layout of an instruction, and their entries in `struct arch`. */
#pragma once

#include "arch/arch.h"

/* In the order of their encoding. */
enum x86_register {
	CPU_AX,
	CPU_CX,
	CPU_DX,
	CPU_BX,
	CPU_SP,
	CPU_BP,
	CPU_SI,
	CPU_DI,
	CPU_R8,
	CPU_R9,
	CPU_R10,
	CPU_R11,
	CPU_R14 = 14,
	INSTRUCTION_POINTER = 16,
};

/* What selects the table of opcodes. */
enum x86_map {
	MAP_PLAIN,
	MAP_0F,
	MAP_0F38,
	MAP_0F3A,
	MAP_VEX,
	MAP_EVEX,
};

struct x86_encoding {
	enum x86_map map;
	uint8_t size, opcode;
	uint8_t modrm;	/* 0 if it has none */
	uint8_t prefix; /* the one that chooses among instructions: 0xf2, 0xf3, 0x66 or 0 */
	uint8_t rex;
	int64_t immediate; /* sign-extended */
};

/* False if it is cut short, invalid in 64-bit mode, or of a size that depends on who made the processor. */
must_check bool x86_measure(const uint8_t *bytes, size_t size, struct x86_encoding *encoding);

static inline unsigned int x86_modrm_reg(const struct x86_encoding *encoding)
{
	return encoding->modrm >> 3 & 7;
}

/* Valid until this thread's next call. */
struct x86_spelling {
	const char *mnemonic;
	const char *operands; /* NULL if they are unknown */
};

/* False if the instruction is unknown, or if Capstone disagrees about its size. */
must_check bool x86_spell(const uint8_t *bytes, uint64_t address, const struct x86_encoding *encoding,
			  bool intel_syntax, struct x86_spelling *spelling);

bool x86_decode(const uint8_t *bytes, size_t size, uint64_t address, struct instruction *instruction);
struct effects x86_effects(const uint8_t *bytes, size_t size);
struct computation x86_computation(const uint8_t *bytes, size_t size);
void x86_put_text(struct buffer *out, const uint8_t *bytes, const struct instruction *instruction, bool intel_syntax);
bool x86_is_filler(const uint8_t *bytes, const struct instruction *instruction);
bool x86_branch_condition(const uint8_t *bytes, const struct instruction *instruction, uint8_t *condition);
bool x86_branch_is_taken(uint8_t condition, uint64_t flags);
bool x86_flags_meet(enum condition condition, uint64_t flags);
bool x86_branch_operand(const uint8_t *bytes, const struct instruction *instruction, struct target_operand *operand);
bool x86_fold_addition(const uint8_t *bytes, const struct instruction *instruction, struct target_operand *operand);
struct piece x86_operand_piece(const char *text);
enum result_home x86_locate_arguments(const struct type *function, struct argument_location *locations);
const char *x86_trampoline_obstacle(const struct type *function, unsigned int max_words);

extern const struct syscall syscall_table[];
extern const size_t syscall_table_count;
