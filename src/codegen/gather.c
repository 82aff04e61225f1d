#include "codegen/gather.h"

#include "match/syscalls.h"
#include "match/tracepoints.h"

void gather_word(struct assembler *out, int32_t from_context, uint32_t to_payload)
{
	asm_load(out, 8, BPF_REG_1, REG_CONTEXT, from_context);
	asm_store(out, 8, REG_CALL, in_payload(to_payload), BPF_REG_1);
}

void gather_memory(struct assembler *out, uint32_t size, uint32_t to_payload)
{
	asm_address(out, BPF_REG_1, REG_CALL, in_payload(to_payload));
	asm_constant(out, BPF_REG_2, size);
	asm_call(out, BPF_FUNC_probe_read_kernel);
}

/* A raw tracepoint and the call's function both get them as their first argument. */
void gather_saved_registers(const struct target *target, struct assembler *out)
{
	if (!target->takes_syscall_record) {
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
	if (target->program || target->probe.mechanism == VIA_FENTRY_MULTI || type->size > 8)
		return false;
	if (type->kind == TYPE_POINTER)
		return type->target->kind == TYPE_VOID || (type->target->kind == TYPE_STRUCT && type->target->size);
	return type_is_integer(type);
}

uint64_t trampoline_loadable_words(const struct target *target)
{
	uint64_t mask = 0;

	for (size_t i = 0; i < target->parameter_count && target->probe.kind == PROBE_KERNEL_FUNCTION; i++) {
		const struct field *field = &target->probe.fields[i];

		if (loads_directly(target, field->type))
			mask |= 1ULL << (field->offset - ARGUMENTS_OFFSET) / 8;
	}
	return mask;
}

static void gather_from_trampoline(const struct target *target, size_t index, struct assembler *out)
{
	const struct field *field = &target->probe.fields[index];

	for (uint32_t word = 0; word < target->locations[index].words; word++) {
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
	if (target->probe.kind == PROBE_USER_FUNCTION)
		emit_read(out, in_payload(to_payload), size, false);
	else
		gather_memory(out, size, to_payload);
}

static void gather_from_registers(const struct target *target, size_t index, struct assembler *out)
{
	static const int32_t registers[ARGUMENT_REGISTERS] = { SAVED(rdi), SAVED(rsi), SAVED(rdx),
							       SAVED(rcx), SAVED(r8),  SAVED(r9) };
	const struct argument_location *location = &target->locations[index];
	uint32_t offset = target->probe.fields[index].offset;

	if (location->home == IN_REGISTERS) {
		for (uint32_t word = 0; word < location->words; word++)
			gather_word(out, registers[location->index + word], offset + 8 * word);
		return;
	}
	asm_load(out, 8, BPF_REG_3, REG_CONTEXT, SAVED(rsp));
	asm_alu_imm(out, BPF_ADD, BPF_REG_3, (int32_t)(8 * (location->index + 1)));
	gather_own_memory(target, out, 8 * location->words, offset);
}

static void gather_function_arguments(const struct target *target, struct assembler *out)
{
	for (size_t i = 0; i < target->parameter_count; i++)
		(mechanism_is_trampoline(target->probe.mechanism) ? gather_from_trampoline
								  : gather_from_registers)(target, i, out);
}

static void gather_function_result(const struct target *target, struct assembler *out)
{
	const struct field *result = probe_result(&target->probe);

	if (mechanism_is_trampoline(target->probe.mechanism)) {
		if (!result)
			return;
		asm_alu(out, BPF_MOV, BPF_REG_1, REG_CONTEXT);
		asm_address(out, BPF_REG_2, REG_CALL, in_payload(RESULT_OFFSET));
		asm_call(out, BPF_FUNC_get_func_ret);
	} else if (result && target->result_home == RESULT_IN_MEMORY) {
		asm_load(out, 8, BPF_REG_3, REG_CONTEXT, SAVED(rax));
		gather_own_memory(target, out, result->type->size, result->offset);
	} else {
		/* For a void function too, so that more functions share one program. */
		gather_word(out, SAVED(rax), RESULT_OFFSET);
		if (result && result->type->size > 8)
			gather_word(out, SAVED(rdx), RESULT_OFFSET + 8);
	}
}

static void gather_hit(const struct target *target, struct assembler *out)
{
	(target->probe.mechanism == VIA_TRACEPOINT ? gather_tracepoint_record : gather_raw_tracepoint_arguments)(target,
														 out);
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

	by_kind[target->probe.kind](target, out);
}

void gather_result(const struct target *target, struct assembler *out)
{
	if (target->probe.mechanism == VIA_SYSCALL)
		gather_word(out, target->takes_syscall_record ? SYSCALL_RECORD_RESULT : sizeof(uint64_t),
			    RESULT_OFFSET);
	else if (target->probe.kind != PROBE_WAIT)
		gather_function_result(target, out);
}
