/* What runs for each call that the task filters let through: gather, filter, then read what is to be shown. */
#include "abi/hook.h"
#include "plan/gather.h"
#include "type/errno.h"

/* Leaves the positive errno in r1, or jumps to `drop`. */
static void load_errno(const struct field *result, label_id drop, struct assembler *out)
{
	asm_load(out, result->type->size, BPF_REG_1, REG_CALL, in_payload(result->offset));
	asm_extend(out, BPF_REG_1, result->type->size, true);
	if (result->type == &type_register) {
		/* An int leaves the upper half of the register zero. */
		label_id wide = asm_label(out);

		asm_alu(out, BPF_MOV, BPF_REG_2, BPF_REG_1);
		asm_alu_imm(out, BPF_RSH, BPF_REG_2, 32);
		asm_jump_if_imm(out, BPF_JNE, BPF_REG_2, 0, wide);
		asm_extend(out, BPF_REG_1, 4, true);
		asm_bind(out, wide);
	}
	asm_jump_if_imm(out, BPF_JLT, BPF_REG_1, -MAX_ERRNO, drop);
	asm_alu_imm(out, BPF_NEG, BPF_REG_1, 0);
}

static void filter_errors(const struct errno_filter *errors, const struct target *target, label_id drop,
			  struct assembler *out)
{
	label_id keep = asm_label(out);

	load_errno(probe_result(&target->probe), drop, out);
	vec_each (code, &errors->codes)
		asm_jump_if_imm(out, BPF_JEQ, BPF_REG_1, (int32_t)*code, keep);
	if (errors->codes.count)
		asm_jump(out, drop);
	asm_bind(out, keep);
}

/* BTF does not say which pointers are the user's, but the address does. */
static void capture_string(const struct field *field, bool only_if_unread, struct assembler *out)
{
	label_id user = asm_label(out), store = asm_label(out), done = asm_label(out);
	int32_t capture = in_payload(field->capture);

	if (only_if_unread) {
		asm_load(out, 8, BPF_REG_0, REG_CALL, capture);
		asm_jump_if_imm(out, BPF_JSGE, BPF_REG_0, 0, done);
	}
	asm_address(out, BPF_REG_1, REG_CALL, capture + (int32_t)sizeof(struct capture));
	asm_constant(out, BPF_REG_2, field->capture_room);
	asm_load(out, 8, BPF_REG_3, REG_CALL, in_payload(field->offset));
	asm_jump_if_imm(out, BPF_JSGE, BPF_REG_3, 0, user);
	asm_call(out, BPF_FUNC_probe_read_kernel_str);
	asm_jump(out, store);
	asm_bind(out, user);
	asm_call(out, BPF_FUNC_probe_read_user_str);
	asm_bind(out, store);
	asm_store(out, 8, REG_CALL, capture, BPF_REG_0);
	asm_bind(out, done);
}

static void capture_strings(const struct probe *probe, enum stage stage, struct assembler *out)
{
	for (const struct field *field = probe->fields; field < probe->fields + probe->field_count; field++) {
		if (field->format != FORMAT_STRING || (field->role == FIELD_RESULT && !stage_is_exit(stage)))
			continue;
		/* A page that was not resident at the entry is by the exit, if the call has read the string. */
		capture_string(field, field->role == FIELD_ARGUMENT && stage == STAGE_PAIRED_EXIT, out);
	}
}

void generate_examine(const struct plan *plan, const struct target *target, enum stage stage, struct assembler *out)
{
	label_id drop = asm_label(out);

	asm_alu(out, BPF_MOV, REG_CALL, BPF_REG_1);
	asm_alu(out, BPF_MOV, REG_CONTEXT, BPF_REG_2);
	if (stage_is_exit(stage))
		gather_result(target, out);
	if (stage_is_exit(stage) && plan->request->errors.enabled)
		filter_errors(&plan->request->errors, target, drop, out);
	if (stage != STAGE_PAIRED_EXIT)
		gather_arguments(target, out);
	capture_strings(&target->probe, stage, out);
	asm_return(out, VERDICT_KEEP);
	asm_bind(out, drop);
	asm_return(out, VERDICT_DROP);
}
