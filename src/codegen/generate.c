#include "codegen/generate.h"

#include "abi/hook.h"
#include "abi/record.h"
#include "base/text.h"
#include "codegen/errno.h"
#include "codegen/gather.h"
#include "codegen/packet.h"
#include "codegen/stat.h"
#include "codegen/trail.h"
#include "codegen/values.h"
#include "expr/constants.h"
#include "expr/wildcard.h"
#include "type/errno.h"

static void finish_filter(struct assembler *out, label_id keep)
{
	asm_return(out, 0);
	asm_bind(out, keep);
	asm_return(out, 1);
}

void generate_pid_filter(const struct task_filter *tasks, struct assembler *out)
{
	label_id keep = asm_label(out);

	if (!tasks->pids.count)
		return;
	vec_each (pid, &tasks->pids) {
		asm_jump_if_imm(out, BPF_JEQ, BPF_REG_1, (int32_t)*pid, keep);
		asm_jump_if_imm(out, BPF_JEQ, BPF_REG_2, (int32_t)*pid, keep);
	}
	finish_filter(out, keep);
}

struct error *generate_comm_filter(const struct task_filter *tasks, struct buffer *constants, struct assembler *out)
{
	label_id keep = asm_label(out);

	if (!tasks->comms.count)
		return NULL;
	asm_address(out, BPF_REG_1, BPF_REG_10, -COMM_SIZE);
	asm_constant(out, BPF_REG_2, COMM_SIZE);
	asm_call(out, BPF_FUNC_get_current_comm);
	vec_each (comm, &tasks->comms) {
		/* The kernel cuts a task's name short, so the full one would match nothing. */
		cleanup_free char *pattern = xstrndup(*comm, has_wildcard(*comm) ? SIZE_MAX : COMM_SIZE - 1);
		struct wildcard wildcard;
		struct error *error = wildcard_compile(pattern, &wildcard);

		if (error)
			return error_wrap(error, "--comm");
		asm_address(out, BPF_REG_1, BPF_REG_10, -COMM_SIZE);
		wildcard_emit(&wildcard, COMM_SIZE, constants, out);
		asm_jump_if_imm(out, BPF_JNE, BPF_REG_0, 0, keep);
	}
	finish_filter(out, keep);
	return NULL;
}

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
	const struct field *result = probe_result(&target->capture->probe);
	const struct field *reason = probe_field(&target->capture->probe, FIELD_ERRNO);
	label_id keep = asm_label(out);

	if (errors_take_any_failure(errors, target) && result && result->type->size <= sizeof(uint64_t) &&
	    (result->type->kind == TYPE_BOOL || result->type->kind == TYPE_POINTER)) {
		asm_load(out, result->type->size, BPF_REG_1, REG_CALL, in_payload(result->offset));
		asm_jump_if_imm(out, BPF_JEQ, BPF_REG_1, 0, keep);
	}
	if (!result || !type_can_hold_errno(result->type)) {
		/* The verifier refuses code that no jump leads to. */
		asm_constant(out, BPF_REG_1, 0);
		asm_jump_if_imm(out, BPF_JEQ, BPF_REG_1, 0, drop);
		asm_bind(out, keep);
		return;
	}
	generate_errno(result, drop, out);
	if (reason && errors->codes.count) {
		label_id known = asm_label(out);

		asm_jump_if_imm(out, BPF_JNE, BPF_REG_1, 1, known);
		asm_load(out, 4, BPF_REG_1, REG_CALL,
			 in_payload(reason->offset + offsetof(struct captured_errno, after)));
		asm_bind(out, known);
	}
	vec_each (code, &errors->codes)
		asm_jump_if_imm(out, BPF_JEQ, BPF_REG_1, (int32_t)*code, keep);
	if (errors->codes.count)
		asm_jump(out, drop);
	asm_bind(out, keep);
}

/* r0 is a task. */
static void keep_if_timed(label_id keep, struct assembler *out)
{
	asm_store(out, 8, BPF_REG_10, -8, BPF_REG_0);
	asm_constant(out, BPF_REG_1, (uint64_t)MARK_MAP << 32 | MAP_TIMED);
	asm_address(out, BPF_REG_2, BPF_REG_10, -8);
	asm_call(out, BPF_FUNC_map_lookup_elem);
	asm_jump_if_imm(out, BPF_JNE, BPF_REG_0, 0, keep);
}

/* A tracepoint is about the tasks that it is given, and any other hook about the current one. */
static void filter_timed_tasks(const struct target *target, label_id drop, struct assembler *out)
{
	const struct probe *probe = &target->capture->probe;
	label_id keep = asm_label(out);
	bool has_tasks = false;

	for (size_t i = 0; target->match->is_hit && i < target->match->parameter_count; i++) {
		const struct type *type = probe->fields[i].type;

		if (type->kind != TYPE_POINTER || !text_equal(type->target->tag, "task_struct"))
			continue;
		has_tasks = true;
		asm_load(out, 8, BPF_REG_0, REG_CALL, in_payload(probe->fields[i].offset));
		keep_if_timed(keep, out);
	}
	if (!has_tasks) {
		asm_call(out, BPF_FUNC_get_current_task);
		keep_if_timed(keep, out);
	}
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

static void generate_drop(const struct target *target, enum stage stage, struct assembler *out)
{
	const struct probe *probe = &target->capture->probe;

	if (target->match->tree_role != TREE_ROOT) {
		asm_return(out, 0);
		return;
	}
	capture_strings(probe, stage, out);
	asm_return(out, (int32_t)(probe->payload_size | EXAMINED_UNWANTED));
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
	(stage_is_exit(stage) ? generate_errno_at_exit : generate_errno_at_entry)(target, out);
	if (stage_is_exit(stage) && captures->request->errors.enabled && !match_is_callee(target->match))
		filter_errors(&captures->request->errors, target, drop, out);
	if (stage == STAGE_PAIRED_EXIT && captures->request->needs_meeting)
		generate_meeting_filter(out, drop);
	if (stage != STAGE_PAIRED_EXIT && (capture_shows_calls(captures->request) || target->capture->needs_arguments))
		gather_arguments(target, out);
	if (stage != STAGE_PAIRED_EXIT && captures->request->needs_timed_task)
		filter_timed_tasks(target, drop, out);
	generate_filters(target, stage, drop, &emitter);
	if (stage != STAGE_PAIRED_EXIT)
		generate_packet(captures, target, drop, &emitter);
	capture_strings(&target->capture->probe, stage, out);
	capture_values(target, stage, &emitter);
	if (captures->request->stat)
		generate_stat(captures, target, stage, &emitter);
	asm_return(out, (int32_t)target->capture->probe.payload_size);
	asm_bind(out, drop);
	generate_drop(target, stage, out);
	return emitter.end;
}

uint32_t target_record_room(const struct captures *captures, struct buffer *constants, const struct target *target)
{
	cleanup(asm_free) struct assembler scrap = { 0 };
	uint32_t at_entry = generate_examine(captures, constants, target, STAGE_PAIRED_ENTRY, &scrap);
	uint32_t at_exit = generate_examine(captures, constants, target, STAGE_PAIRED_EXIT, &scrap);

	return MAX(at_entry, at_exit);
}

struct variant {
	instruction_vec code;
	const struct target *target;
	label_id label;
};

typedef vec(struct variant) variant_vec;

static size_t variant_for(const struct captures *captures, struct buffer *constants, const struct target *target,
			  enum stage stage, variant_vec *variants)
{
	cleanup(asm_free) struct assembler trial = { 0 };
	bool comparable;

	generate_examine(captures, constants, target, stage, &trial);
	comparable = asm_finish(&trial);
	vec_each (variant, variants)
		if (comparable && variant->code.count == trial.code.count &&
		    !memcmp(variant->code.items, trial.code.items, trial.code.count * sizeof(struct bpf_insn)))
			return variant - variants->items;
	vec_push(variants, { trial.code, target, 0 });
	trial.code.items = NULL;
	return variants->count - 1;
}

/* Halves the range, so that no call walks a long chain of tests. */
static void choose_between(const struct variant *variants, size_t first, size_t end, struct assembler *out)
{
	size_t middle = first + (end - first) / 2;
	label_id upper = asm_label(out);

	if (end - first == 1) {
		asm_jump(out, variants[first].label);
		return;
	}
	asm_jump_if_imm(out, BPF_JGE, BPF_REG_3, (int32_t)middle, upper);
	choose_between(variants, first, middle, out);
	asm_bind(out, upper);
	choose_between(variants, middle, end, out);
}

void generate_dispatch(const struct captures *captures, struct buffer *constants, const target_vec *targets,
		       enum mechanism mechanism, enum stage stage, struct assembler *out)
{
	const size_t last_id = (*vec_last(targets))->id;
	cleanup_free uint16_t *by_probe = xcalloc(last_id + 1, sizeof(*by_probe));
	cleanup_vec variant_vec variants = { 0 };
	label_id unknown = asm_label(out);

	vec_each (target, targets)
		if (!(*target)->skipped && (*target)->attachment->mechanism == mechanism)
			by_probe[(*target)->id] = variant_for(captures, constants, *target, stage, &variants);
	vec_each (variant, &variants)
		variant->label = asm_label(out);
	if (variants.count > 1) {
		asm_load(out, 4, BPF_REG_3, BPF_REG_1, offsetof(struct call_record, probe));
		asm_jump_if_imm(out, BPF_JGT, BPF_REG_3, (int32_t)last_id, unknown);
		asm_alu_imm(out, BPF_LSH, BPF_REG_3, 1);
		constants_load(constants, out, BPF_REG_4, by_probe, (last_id + 1) * sizeof(*by_probe));
		asm_alu(out, BPF_ADD, BPF_REG_4, BPF_REG_3);
		asm_load(out, 2, BPF_REG_3, BPF_REG_4, 0);
		choose_between(variants.items, 0, variants.count, out);
	}
	vec_each (variant, &variants) {
		asm_bind(out, variant->label);
		generate_examine(captures, constants, variant->target, stage, out);
		vec_free(&variant->code);
	}
	asm_bind(out, unknown);
	asm_return(out, 0);
}
