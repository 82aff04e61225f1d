/* Builds BPF instructions, with labels for the jumps. A zeroed assembler is empty. */
#pragma once

#include <linux/bpf.h>

#include "base/vec.h"

typedef vec(struct bpf_insn) instruction_vec;
typedef unsigned int label_id;

struct jump_fixup {
	size_t at;
	label_id label;
};

struct assembler {
	instruction_vec code;
	vec(size_t) labels;
	vec(struct jump_fixup) jumps;
};

void asm_raw(struct assembler *out, uint8_t opcode, int dst, int src, int16_t offset, int32_t immediate);
/* `operation` is BPF_ADD, BPF_MOV and so on. These work on 64 bits. */
void asm_alu(struct assembler *out, uint8_t operation, int dst, int src);
void asm_alu_imm(struct assembler *out, uint8_t operation, int dst, int32_t immediate);
void asm_constant(struct assembler *out, int dst, uint64_t value);
/* dst = base + offset */
void asm_address(struct assembler *out, int dst, int base, int32_t offset);
void asm_map(struct assembler *out, int dst, int map_fd);
/* The address of the value of an array map that has one element. */
void asm_map_value(struct assembler *out, int dst, int map_fd, uint32_t offset);
/* `size` is 1, 2, 4 or 8 bytes. */
void asm_load(struct assembler *out, uint32_t size, int dst, int base, int32_t offset);
void asm_store(struct assembler *out, uint32_t size, int base, int32_t offset, int src);
void asm_store_imm(struct assembler *out, uint32_t size, int base, int32_t offset, int32_t immediate);
/* Keeps the low `size` bytes of a register, and extends them to 64 bits. */
void asm_extend(struct assembler *out, int reg, uint32_t size, bool is_signed);
/* Swaps the low `size` bytes of a register between network and host order, and clears the rest. */
void asm_byte_swap(struct assembler *out, int reg, uint32_t size);
void asm_call(struct assembler *out, enum bpf_func_id helper);
void asm_return(struct assembler *out, int32_t value);
void asm_exit(struct assembler *out);

label_id asm_label(struct assembler *out);
void asm_bind(struct assembler *out, label_id label);
/* `condition` is BPF_JEQ, BPF_JSLT and so on. */
void asm_jump_if(struct assembler *out, uint8_t condition, int left, int right, label_id label);
void asm_jump_if_imm(struct assembler *out, uint8_t condition, int left, int32_t right, label_id label);
void asm_jump(struct assembler *out, label_id label);

/* Resolves the jumps and drops the code that nothing reaches, which the verifier refuses. False if a jump is too long.
 */
must_check bool asm_finish(struct assembler *out);
void asm_free(struct assembler *out);
