#include "base/assembler.h"

static uint8_t size_bits(uint32_t size)
{
	return size == 1 ? BPF_B : size == 2 ? BPF_H : size == 4 ? BPF_W : BPF_DW;
}

void asm_raw(struct assembler *out, uint8_t opcode, int dst, int src, int16_t offset, int32_t immediate)
{
	vec_push(&out->code, { .code = opcode, .dst_reg = dst, .src_reg = src, .off = offset, .imm = immediate });
}

void asm_alu(struct assembler *out, uint8_t operation, int dst, int src)
{
	asm_raw(out, BPF_ALU64 | operation | BPF_X, dst, src, 0, 0);
}

void asm_alu_imm(struct assembler *out, uint8_t operation, int dst, int32_t immediate)
{
	asm_raw(out, BPF_ALU64 | operation, dst, 0, 0, immediate);
}

static void asm_wide(struct assembler *out, int dst, int meaning, uint32_t low, uint32_t high)
{
	asm_raw(out, BPF_LD | BPF_DW, dst, meaning, 0, (int32_t)low);
	asm_raw(out, 0, 0, 0, 0, (int32_t)high);
}

void asm_constant(struct assembler *out, int dst, uint64_t value)
{
	if ((int64_t)value == (int32_t)value)
		asm_alu_imm(out, BPF_MOV, dst, (int32_t)value);
	else
		asm_wide(out, dst, 0, value, value >> 32);
}

void asm_address(struct assembler *out, int dst, int base, int32_t offset)
{
	if (dst != base)
		asm_alu(out, BPF_MOV, dst, base);
	if (offset)
		asm_alu_imm(out, BPF_ADD, dst, offset);
}

void asm_map(struct assembler *out, int dst, int map_fd)
{
	asm_wide(out, dst, BPF_PSEUDO_MAP_FD, map_fd, 0);
}

void asm_map_value(struct assembler *out, int dst, int map_fd, uint32_t offset)
{
	asm_wide(out, dst, BPF_PSEUDO_MAP_VALUE, map_fd, offset);
}

void asm_load(struct assembler *out, uint32_t size, int dst, int base, int32_t offset)
{
	asm_raw(out, BPF_LDX | BPF_MEM | size_bits(size), dst, base, (int16_t)offset, 0);
}

void asm_store(struct assembler *out, uint32_t size, int base, int32_t offset, int src)
{
	asm_raw(out, BPF_STX | BPF_MEM | size_bits(size), base, src, (int16_t)offset, 0);
}

void asm_store_imm(struct assembler *out, uint32_t size, int base, int32_t offset, int32_t immediate)
{
	asm_raw(out, BPF_ST | BPF_MEM | size_bits(size), base, 0, (int16_t)offset, immediate);
}

void asm_extend(struct assembler *out, int reg, uint32_t size, bool is_signed)
{
	int32_t unused_bits = 64 - 8 * (int32_t)size;

	if (unused_bits <= 0)
		return;
	asm_alu_imm(out, BPF_LSH, reg, unused_bits);
	asm_alu_imm(out, is_signed ? BPF_ARSH : BPF_RSH, reg, unused_bits);
}

void asm_byte_swap(struct assembler *out, int reg, uint32_t size)
{
	if (size > 1)
		asm_raw(out, BPF_ALU | BPF_END | BPF_TO_BE, reg, 0, 0, (int32_t)(8 * size));
}

void asm_call(struct assembler *out, enum bpf_func_id helper)
{
	asm_raw(out, BPF_JMP | BPF_CALL, 0, 0, 0, helper);
}

void asm_exit(struct assembler *out)
{
	asm_raw(out, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

void asm_return(struct assembler *out, int32_t value)
{
	asm_alu_imm(out, BPF_MOV, BPF_REG_0, value);
	asm_exit(out);
}

label_id asm_label(struct assembler *out)
{
	vec_push(&out->labels, SIZE_MAX);
	return out->labels.count - 1;
}

void asm_bind(struct assembler *out, label_id label)
{
	out->labels.items[label] = out->code.count;
}

static void asm_branch(struct assembler *out, uint8_t opcode, int left, int right, int32_t immediate, label_id label)
{
	vec_push(&out->jumps, { out->code.count, label });
	asm_raw(out, BPF_JMP | opcode, left, right, 0, immediate);
}

void asm_jump_if(struct assembler *out, uint8_t condition, int left, int right, label_id label)
{
	asm_branch(out, condition | BPF_X, left, right, 0, label);
}

void asm_jump_if_imm(struct assembler *out, uint8_t condition, int left, int32_t right, label_id label)
{
	asm_branch(out, condition, left, 0, right, label);
}

void asm_jump(struct assembler *out, label_id label)
{
	asm_branch(out, BPF_JA, 0, 0, 0, label);
}

/* `targets` holds, per instruction, where it jumps to plus one, or 0. */
static void mark_reachable(const instruction_vec *code, const size_t *targets, bool *reachable)
{
	cleanup_vec u64_vec pending = { 0 };

	vec_push(&pending, 0);
	while (pending.count) {
		for (size_t at = pending.items[--pending.count]; at < code->count && !reachable[at]; at++) {
			uint8_t opcode = code->items[at].code;

			reachable[at] = true;
			if (targets[at])
				vec_push(&pending, targets[at] - 1);
			if (opcode == (BPF_JMP | BPF_JA) || opcode == (BPF_JMP | BPF_EXIT))
				break;
		}
	}
}

bool asm_finish(struct assembler *out)
{
	size_t count = out->code.count, kept = 0;
	cleanup_free size_t *targets = xcalloc(count, sizeof(*targets));
	cleanup_free size_t *moved_to = xcalloc(count + 1, sizeof(*moved_to));
	cleanup_free bool *reachable = xcalloc(count, sizeof(*reachable));

	vec_each (jump, &out->jumps)
		targets[jump->at] = out->labels.items[jump->label] + 1;
	out->jumps.count = 0;
	mark_reachable(&out->code, targets, reachable);
	for (size_t at = 0; at < count; at++)
		moved_to[at + 1] = moved_to[at] + reachable[at];
	for (size_t at = 0; at < count; at++) {
		int64_t distance = targets[at] ? (int64_t)(moved_to[targets[at] - 1] - kept - 1) : 0;

		if (!reachable[at])
			continue;
		if (distance != (int16_t)distance)
			return false;
		if (targets[at])
			out->code.items[at].off = (int16_t)distance;
		out->code.items[kept++] = out->code.items[at];
	}
	out->code.count = kept;
	return true;
}

void asm_free(struct assembler *out)
{
	vec_free(&out->code);
	vec_free(&out->labels);
	vec_free(&out->jumps);
}
