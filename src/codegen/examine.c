/* What runs for each call that the task filters let through: gather, filter, then read what is to be shown. */
#include "abi/hook.h"
#include "codegen/gather.h"
#include "codegen/packet.h"
#include "codegen/stat.h"
#include "codegen/values.h"
#include "type/errno.h"

void generate_errno(const struct field *result, label_id drop, struct assembler *out)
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

	generate_errno(probe_result(&target->capture->probe), drop, out);
	vec_each (code, &errors->codes)
		asm_jump_if_imm(out, BPF_JEQ, BPF_REG_1, (int32_t)*code, keep);
	if (errors->codes.count)
		asm_jump(out, drop);
	asm_bind(out, keep);
}

static void capture_string(const struct field *field, bool only_if_unread, struct assembler *out)
{
	label_id done = asm_label(out);
	int32_t capture = in_payload(field->capture);

	if (only_if_unread) {
		asm_load(out, 8, BPF_REG_0, REG_CALL, capture);
		asm_jump_if_imm(out, BPF_JSGE, BPF_REG_0, 0, done);
	}
	asm_load(out, 8, BPF_REG_3, REG_CALL, in_payload(field->offset));
	emit_read(out, capture + (int32_t)sizeof(struct capture), field->capture_room, true);
	asm_store(out, 8, REG_CALL, capture, BPF_REG_0);
	asm_bind(out, done);
}

static void capture_strings(const struct probe *probe, enum stage stage, struct assembler *out)
{
	for (const struct field *field = probe->fields; field < probe->fields + probe->field_count; field++) {
		if (field->format != FORMAT_STRING || field->role > FIELD_RESULT ||
		    (field->role == FIELD_RESULT && !stage_is_exit(stage)))
			continue;
		/* A page that was not resident at the entry is by the exit, if the call has read the string. */
		capture_string(field, field->role == FIELD_ARGUMENT && stage == STAGE_PAIRED_EXIT, out);
	}
}

static void capture_values(const struct target *target, enum stage stage, struct emitter *emitter)
{
	for (const struct planned_value *value = target->capture->values;
	     value < target->capture->values + target->capture->value_count; value++) {
		const struct field *field = &target->capture->probe.fields[value->field];

		if (field_is_present(field, stage_is_exit(stage)))
			generate_value(&value->expression, field, emitter);
	}
}

void generate_count(struct assembler *out, size_t counter)
{
	asm_constant(out, BPF_REG_1, (uint64_t)MARK_DATA << 32 | MAP_STATE);
	asm_constant(out, BPF_REG_2, 1);
	asm_raw(out, BPF_STX | BPF_ATOMIC | BPF_DW, BPF_REG_1, BPF_REG_2, (int16_t)counter, BPF_ADD);
}

uint32_t generate_examine(const struct captures *captures, struct buffer *constants, const struct target *target,
			  enum stage stage, struct assembler *out)
{
	uint32_t end = in_payload(target->capture->probe.payload_size);
	struct emitter emitter = {
		.out = out, .constants = constants, .comm_in_task = captures->comm_in_task, .workspace = end, .end = end
	};
	label_id drop = asm_label(out);

	asm_alu(out, BPF_MOV, REG_CALL, BPF_REG_1);
	asm_alu(out, BPF_MOV, REG_CONTEXT, BPF_REG_2);
	if (stage_is_exit(stage))
		gather_result(target, out);
	if (stage_is_exit(stage) && captures->request->errors.enabled)
		filter_errors(&captures->request->errors, target, drop, out);
	if (stage != STAGE_PAIRED_EXIT && (capture_shows_calls(captures->request) || target->capture->needs_arguments))
		gather_arguments(target, out);
	generate_filters(target, stage, drop, &emitter);
	if (stage != STAGE_PAIRED_EXIT)
		generate_packet(captures, target, drop, &emitter);
	capture_strings(&target->capture->probe, stage, out);
	capture_values(target, stage, &emitter);
	if (captures->request->stat)
		generate_stat(captures, target, stage, &emitter);
	asm_return(out, (int32_t)target->capture->probe.payload_size);
	asm_bind(out, drop);
	asm_return(out, 0);
	return emitter.end;
}

uint32_t target_record_room(const struct captures *captures, struct buffer *constants, const struct target *target)
{
	cleanup(asm_free) struct assembler scrap = { 0 };
	uint32_t at_entry = generate_examine(captures, constants, target, STAGE_PAIRED_ENTRY, &scrap);
	uint32_t at_exit = generate_examine(captures, constants, target, STAGE_PAIRED_EXIT, &scrap);

	return MAX(at_entry, at_exit);
}
