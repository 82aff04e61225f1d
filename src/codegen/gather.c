#include "codegen/gather.h"

#include "host/kernel/syscalls.h"
#include "match/tracepoints.h"

/* A hit has no result, so that room holds the record's address, where the verifier sees a plain number. */
#define RECORD_ADDRESS RESULT_OFFSET

static void gather_word(struct assembler *out, int32_t from_context, uint32_t to_payload)
{
	asm_load(out, 8, BPF_REG_1, REG_CONTEXT, from_context);
	asm_store(out, 8, REG_CALL, in_payload(to_payload), BPF_REG_1);
}

/* Copies `size` bytes from the kernel address in r3. */
static void gather_memory(struct assembler *out, uint32_t size, uint32_t to_payload)
{
	asm_address(out, BPF_REG_1, REG_CALL, in_payload(to_payload));
	asm_constant(out, BPF_REG_2, size);
	asm_call(out, BPF_FUNC_probe_read_kernel);
}

/* A raw tracepoint and the call's function both get them as their first argument. */
static void gather_saved_registers(const struct target *target, struct assembler *out)
{
	if (!target->attachment->takes_syscall_record) {
		asm_load(out, 8, BPF_REG_3, REG_CONTEXT, 0);
		return;
	}
	asm_call(out, BPF_FUNC_get_current_task_btf);
	asm_alu(out, BPF_MOV, BPF_REG_1, BPF_REG_0);
	asm_call(out, BPF_FUNC_task_pt_regs);
	asm_alu(out, BPF_MOV, BPF_REG_3, BPF_REG_0);
}

/* Whether the verifier lets a program load such a value straight from a trampoline's context. */
static bool loads_directly(const struct target *target, const struct type *type)
{
	if (target->match->program || target->attachment->mechanism == VIA_FENTRY_MULTI || type->size > 8)
		return false;
	if (type->kind == TYPE_POINTER)
		return type->target->kind == TYPE_VOID || (type->target->kind == TYPE_STRUCT && type->target->size);
	return type_is_integer(type);
}

uint64_t trampoline_loadable_words(const struct target *target)
{
	uint64_t mask = 0;

	for (size_t i = 0; i < target->match->parameter_count && target->match->probe.kind == PROBE_KERNEL_FUNCTION;
	     i++) {
		const struct field *field = &target->capture->probe.fields[i];

		if (loads_directly(target, field->type))
			mask |= 1ULL << (field->offset - ARGUMENTS_OFFSET) / 8;
	}
	return mask;
}

static void gather_from_trampoline(const struct target *target, size_t index, struct assembler *out)
{
	const struct field *field = &target->capture->probe.fields[index];

	for (uint32_t word = 0; word < target->match->locations[index].words; word++) {
		uint32_t offset = field->offset + 8 * word, slot = (offset - ARGUMENTS_OFFSET) / 8;

		if (loads_directly(target, field->type)) {
			gather_word(out, (int32_t)(8 * slot), offset);
			continue;
		}
		asm_alu(out, BPF_MOV, BPF_REG_1, REG_CONTEXT);
		asm_constant(out, BPF_REG_2, slot);
		asm_address(out, BPF_REG_3, REG_CALL, in_payload(offset));
		asm_call(out, BPF_FUNC_get_func_arg);
	}
}

/* As gather_memory(), for an address on the function's own side. */
static void gather_own_memory(const struct target *target, struct assembler *out, uint32_t size, uint32_t to_payload)
{
	if (target->match->probe.kind == PROBE_USER_FUNCTION)
		emit_read(out, in_payload(to_payload), size, false);
	else
		gather_memory(out, size, to_payload);
}

/* Stores the low bytes of r1. Within an aligned word, what lies beyond them is padding or is stored later. */
static void store_piece(struct assembler *out, const struct piece *piece, uint32_t to_payload)
{
	if (piece->offset % 8 == 0) {
		asm_store(out, 8, REG_CALL, in_payload(to_payload), BPF_REG_1);
		return;
	}
	for (uint32_t i = 0; i < piece->size; i++) {
		asm_store(out, 1, REG_CALL, in_payload(to_payload + i), BPF_REG_1);
		asm_alu_imm(out, BPF_RSH, BPF_REG_1, 8);
	}
}

static void gather_piece(const struct target *target, const struct piece *piece, uint32_t to_payload,
			 struct assembler *out)
{
	int holder = piece->home >= PIECE_MEMORY ? BPF_REG_3 : BPF_REG_1;

	if (piece->home == PIECE_CONSTANT)
		asm_constant(out, holder, (uint64_t)piece->number);
	else
		asm_load(out, 8, holder, REG_CONTEXT, arch.saved_at(piece->base));
	if (piece->home != PIECE_CONSTANT && piece->number) {
		asm_constant(out, BPF_REG_2, (uint64_t)piece->number);
		asm_alu(out, BPF_ADD, holder, BPF_REG_2);
	}
	if (piece->home == PIECE_POINTED) {
		gather_own_memory(target, out, 8, to_payload);
		asm_load(out, 8, BPF_REG_3, REG_CALL, in_payload(to_payload));
	}
	if (piece->home >= PIECE_MEMORY)
		gather_own_memory(target, out, piece->size, to_payload);
	else
		store_piece(out, piece, to_payload);
}

static void gather_pieces(const struct target *target, const struct pieces *pieces, const struct field *field,
			  struct assembler *out)
{
	for (size_t i = 0; i < pieces->count && pieces->items[i].home >= PIECE_CONSTANT; i++)
		gather_piece(target, &pieces->items[i], field->offset + pieces->items[i].offset, out);
}

static void gather_from_registers(const struct target *target, size_t index, struct assembler *out)
{
	gather_pieces(target, &target->match->locations[index].pieces, &target->capture->probe.fields[index], out);
}

/* At an exit, the instruction pointer is the return address. */
static void gather_survey(const struct probe *probe, struct assembler *out)
{
	asm_alu(out, BPF_MOV, BPF_REG_1, REG_CONTEXT);
	asm_call(out, BPF_FUNC_get_func_ip);
	asm_store(out, 8, REG_CALL, in_payload(probe->fields[0].offset), BPF_REG_0);
	gather_word(out, arch.saved_instruction_pointer, probe->fields[1].offset);
}

static void gather_function_arguments(const struct target *target, struct assembler *out)
{
	if (target->match->members)
		gather_survey(&target->capture->probe, out);
	for (size_t i = 0; i < target->match->parameter_count; i++)
		(mechanism_is_trampoline(target->attachment->mechanism) ? gather_from_trampoline
									: gather_from_registers)(target, i, out);
}

static void gather_function_result(const struct target *target, struct assembler *out)
{
	const struct field *result = probe_result(&target->capture->probe);

	if (mechanism_is_trampoline(target->attachment->mechanism)) {
		if (!result)
			return;
		asm_alu(out, BPF_MOV, BPF_REG_1, REG_CONTEXT);
		asm_address(out, BPF_REG_2, REG_CALL, in_payload(RESULT_OFFSET));
		asm_call(out, BPF_FUNC_get_func_ret);
	} else if (result && target->match->result_home == RESULT_IN_PIECES) {
		gather_pieces(target, &target->match->result_pieces, result, out);
	} else if (result && target->match->result_home == RESULT_IN_MEMORY) {
		asm_load(out, 8, BPF_REG_3, REG_CONTEXT, arch.saved_at(arch.results[0]));
		gather_own_memory(target, out, result->type->size, result->offset);
	} else {
		/* For a void function too, so that more functions share one program. */
		gather_word(out, arch.saved_at(arch.results[0]), RESULT_OFFSET);
		if (result && result->type->size > 8)
			gather_word(out, arch.saved_at(arch.results[1]), RESULT_OFFSET + 8);
	}
}

static void locate(const struct dynamic_field *dynamic, struct assembler *out)
{
	asm_load(out, 8, BPF_REG_3, REG_CALL, in_payload(RECORD_ADDRESS));
	asm_load(out, 2, BPF_REG_1, REG_CALL, in_payload(payload_offset(dynamic->locator)));
	asm_alu(out, BPF_ADD, BPF_REG_3, BPF_REG_1);
	asm_alu_imm(out, BPF_ADD, BPF_REG_3, (int32_t)dynamic->base);
}

static void load_length(const struct dynamic_field *dynamic, struct assembler *out)
{
	asm_load(out, 2, BPF_REG_2, REG_CALL, in_payload(payload_offset(dynamic->locator) + 2));
}

static void gather_string(const struct dynamic_field *dynamic, const struct field *field, struct assembler *out)
{
	label_id has_text = asm_label(out);

	locate(dynamic, out);
	load_length(dynamic, out);
	asm_jump_if_imm(out, BPF_JNE, BPF_REG_2, 0, has_text);
	/* Without even a NUL it would read as the next field's text. Its length of zero is an empty string. */
	asm_load(out, 8, BPF_REG_3, REG_CALL, in_payload(RECORD_ADDRESS));
	asm_alu_imm(out, BPF_ADD, BPF_REG_3, (int32_t)dynamic->locator + 2);
	asm_bind(out, has_text);
	asm_store(out, 8, REG_CALL, in_payload(field->offset), BPF_REG_3);
}

static void gather_array(const struct dynamic_field *dynamic, const struct field *field, struct assembler *out)
{
	label_id fits = asm_label(out);

	/* A read that fails clears the room, so a filter sees zeros past the end, not an earlier event. */
	asm_constant(out, BPF_REG_3, 0);
	gather_memory(out, field->capture_room, field->offset);
	locate(dynamic, out);
	load_length(dynamic, out);
	asm_store(out, 8, REG_CALL, in_payload(field->capture), BPF_REG_2);
	asm_jump_if_imm(out, BPF_JLE, BPF_REG_2, (int32_t)field->capture_room, fits);
	asm_constant(out, BPF_REG_2, field->capture_room);
	asm_bind(out, fits);
	asm_address(out, BPF_REG_1, REG_CALL, in_payload(field->offset));
	asm_call(out, BPF_FUNC_probe_read_kernel);
}

static void gather_tracepoint_record(const struct target *target, struct assembler *out)
{
	const struct tracepoint_record *record = target->match->detail;

	asm_store(out, 8, REG_CALL, in_payload(RECORD_ADDRESS), REG_CONTEXT);
	asm_address(out, BPF_REG_3, REG_CONTEXT, COMMON_SIZE);
	gather_memory(out, record->size - COMMON_SIZE, ARGUMENTS_OFFSET);
	for (size_t i = 0; i < record->dynamic_count; i++) {
		const struct field *field = &target->capture->probe.fields[record->dynamic[i].field];

		(field->format == FORMAT_STRING ? gather_string : gather_array)(&record->dynamic[i], field, out);
	}
}

static void gather_hit(const struct target *target, struct assembler *out)
{
	const struct match *match = target->match;

	if (match->probe.mechanism == VIA_TRACEPOINT) {
		gather_tracepoint_record(target, out);
		return;
	}
	for (size_t i = 0; i < match->parameter_count; i++)
		gather_word(out, (int32_t)(i * sizeof(uint64_t)), match->probe.fields[i].offset);
}

static void gather_syscall_arguments(const struct target *target, struct assembler *out)
{
	gather_saved_registers(target, out);
	asm_alu_imm(out, BPF_ADD, BPF_REG_3, (int32_t)target->match->block.offset);
	gather_memory(out, target->match->block.size, ARGUMENTS_OFFSET);
}

static void gather_wait(const struct target *target, struct assembler *out)
{
	asm_alu(out, BPF_MOV, BPF_REG_3, REG_CONTEXT);
	gather_memory(out, target->match->block.size, ARGUMENTS_OFFSET);
}

void gather_arguments(const struct target *target, struct assembler *out)
{
	static void (*const by_kind[PROBE_KIND_COUNT])(const struct target *target, struct assembler *out) = {
		[PROBE_KERNEL_FUNCTION] = gather_function_arguments,
		[PROBE_BPF_FUNCTION] = gather_function_arguments,
		[PROBE_SYSCALL] = gather_syscall_arguments,
		[PROBE_TRACEPOINT] = gather_hit,
		[PROBE_WAIT] = gather_wait,
		[PROBE_USER_FUNCTION] = gather_function_arguments,
	};

	by_kind[target->match->probe.kind](target, out);
}

void gather_result(const struct target *target, struct assembler *out)
{
	if (target->attachment->mechanism == VIA_SYSCALL)
		gather_word(out, target->attachment->takes_syscall_record ? SYSCALL_RECORD_RESULT : sizeof(uint64_t),
			    RESULT_OFFSET);
	else if (target->match->probe.kind != PROBE_WAIT)
		gather_function_result(target, out);
}
