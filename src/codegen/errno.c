#include "codegen/errno.h"

#include "codegen/gather.h"

/* Thread variables lie just below the thread pointer. Any other distance shows that the process has another library. */
#define THREAD_VARIABLES_MAX (64 << 20)

#define AT(field, member) in_payload((field)->offset + offsetof(struct captured_errno, member))

/* Replaces r3 with the word that is stored `distance` from it. */
static void follow(const struct field *field, uint64_t distance, struct assembler *out)
{
	asm_constant(out, BPF_REG_1, distance);
	asm_alu(out, BPF_ADD, BPF_REG_3, BPF_REG_1);
	emit_read(out, AT(field, address), sizeof(uint64_t), false);
	asm_load(out, 8, BPF_REG_3, REG_CALL, AT(field, address));
}

void generate_errno_at_entry(const struct target *target, struct assembler *out)
{
	const struct field *field = probe_field(&target->capture->probe, FIELD_ERRNO);
	const struct errno_way *way = &target->match->errno_way;
	label_id found, done;

	if (!field)
		return;
	found = asm_label(out), done = asm_label(out);
	asm_constant(out, BPF_REG_3, (uint64_t)way->offset);
	if (way->offset_slot) {
		asm_load(out, 8, BPF_REG_3, REG_CONTEXT, arch.saved_instruction_pointer);
		follow(field, (way->libc_slot ?: way->offset_slot) - location_address(target->attachment->address),
		       out);
	}
	if (way->libc_slot)
		follow(field, way->offset_slot, out);
	asm_jump_if_imm(out, BPF_JGE, BPF_REG_3, -THREAD_VARIABLES_MAX, found);
	asm_store_imm(out, 8, REG_CALL, AT(field, address), 0);
	asm_jump(out, done);
	asm_bind(out, found);
	asm_store(out, 4, REG_CALL, AT(field, after), BPF_REG_3);
	asm_call(out, BPF_FUNC_get_current_task);
	asm_alu(out, BPF_MOV, BPF_REG_3, BPF_REG_0);
	follow(field, target->match->thread_pointer_in_task, out);
	asm_load(out, 4, BPF_REG_1, REG_CALL, AT(field, after));
	asm_extend(out, BPF_REG_1, 4, true);
	asm_alu(out, BPF_ADD, BPF_REG_3, BPF_REG_1);
	asm_store(out, 8, REG_CALL, AT(field, address), BPF_REG_3);
	emit_read(out, AT(field, before), sizeof(int), false);
	asm_bind(out, done);
}

void generate_errno_at_exit(const struct target *target, struct assembler *out)
{
	const struct field *field = probe_field(&target->capture->probe, FIELD_ERRNO);

	if (!field)
		return;
	asm_load(out, 8, BPF_REG_3, REG_CALL, AT(field, address));
	emit_read(out, AT(field, after), sizeof(int), false);
}
