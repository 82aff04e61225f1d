/*
 * evaluate BTF: compiles each line of standard input as an expression over the specimen's operands, and interprets
 * its BPF code. Prints a line for each: the value, "failed", or "refused: WHY".
 */
#include <bpf/btf.h>
#include <byteswap.h>
#include <errno.h>
#include <inttypes.h>

#include "../rig/specimen/operands.h"
#include "abi/record.h"
#include "expr/emit.h"

#define NULL_PAGE_END 4096
#define CLOBBERED 0xdeadbeefdeadbeef

struct record {
	struct call_record head;
	struct specimen_arguments arguments;
	uint64_t has_failed;
	uint8_t workspace[PAYLOAD_MAX];
};

static uint64_t calculate(const struct bpf_insn *instruction, uint64_t left, uint64_t right)
{
	switch (BPF_OP(instruction->code)) {
	case BPF_MOV:
		return right;
	case BPF_ADD:
		return left + right;
	case BPF_SUB:
		return left - right;
	case BPF_MUL:
		return left * right;
	case BPF_DIV:
		return right ? left / right : 0;
	case BPF_MOD:
		return right ? left % right : left;
	case BPF_AND:
		return left & right;
	case BPF_OR:
		return left | right;
	case BPF_XOR:
		return left ^ right;
	case BPF_LSH:
		return left << (right & 63);
	case BPF_RSH:
		return left >> (right & 63);
	case BPF_ARSH:
		return (int64_t)left >> (right & 63);
	case BPF_NEG:
		return -left;
	default:
		abort();
	}
}

static bool is_taken(const struct bpf_insn *instruction, uint64_t left, uint64_t right)
{
	switch (BPF_OP(instruction->code)) {
	case BPF_JA:
		return true;
	case BPF_JEQ:
		return left == right;
	case BPF_JNE:
		return left != right;
	case BPF_JLT:
		return left < right;
	case BPF_JLE:
		return left <= right;
	case BPF_JGT:
		return left > right;
	case BPF_JGE:
		return left >= right;
	case BPF_JSLT:
		return (int64_t)left < (int64_t)right;
	case BPF_JSLE:
		return (int64_t)left <= (int64_t)right;
	case BPF_JSGT:
		return (int64_t)left > (int64_t)right;
	case BPF_JSGE:
		return (int64_t)left >= (int64_t)right;
	default:
		abort();
	}
}

static void *memory_at(uint64_t address)
{
	return (void *)address; /* NOLINT(performance-no-int-to-ptr): registers hold addresses */
}

/* Every address of this process is a user's. */
static void call_helper(int32_t helper, uint64_t *registers)
{
	if (helper != BPF_FUNC_probe_read_user)
		abort();
	registers[0] = registers[3] < NULL_PAGE_END ? -EFAULT : 0;
	if (!registers[0])
		memmove(memory_at(registers[1]), memory_at(registers[3]), registers[2]);
	for (int i = BPF_REG_1; i <= BPF_REG_5; i++)
		registers[i] = CLOBBERED;
}

static uint64_t interpret(const struct bpf_insn *next, struct record *record)
{
	static const size_t sizes[] = { [BPF_B] = 1, [BPF_H] = 2, [BPF_W] = 4, [BPF_DW] = 8 };
	uint64_t registers[MAX_BPF_REG] = { [REG_CALL] = (uintptr_t)record };

	for (; next->code != (BPF_JMP | BPF_EXIT); next++) {
		uint64_t *target = &registers[next->dst_reg], source = registers[next->src_reg];
		uint64_t operand = BPF_SRC(next->code) == BPF_X ? source : (uint64_t)next->imm;

		if (next->code == (BPF_JMP | BPF_CALL)) {
			call_helper(next->imm, registers);
		} else if (next->code == (BPF_LD | BPF_DW)) {
			*target = (uint32_t)next[0].imm | (uint64_t)next[1].imm << 32;
			next++;
		} else if (next->code == (BPF_ALU | BPF_END | BPF_TO_BE)) {
			*target = bswap_64(*target) >> (64 - next->imm);
		} else if (BPF_CLASS(next->code) == BPF_ALU64) {
			*target = calculate(next, *target, operand);
		} else if (BPF_CLASS(next->code) == BPF_JMP) {
			next += is_taken(next, *target, operand) ? next->off : 0;
		} else if (BPF_CLASS(next->code) == BPF_LDX) {
			*target = 0;
			memcpy(target, memory_at(source + next->off), sizes[BPF_SIZE(next->code)]);
		} else if (BPF_CLASS(next->code) == BPF_STX) {
			memcpy(memory_at(*target + next->off), &source, sizes[BPF_SIZE(next->code)]);
		} else {
			abort();
		}
	}
	return registers[0];
}

static void print_value(const struct expression *expression)
{
	cleanup(asm_free) struct assembler out = { 0 };
	struct emitter emitter = { .out = &out, .workspace = offsetof(struct record, workspace) };
	struct record record = { .arguments = arguments };
	uint64_t value;

	emitter.failed = asm_label(&out);
	emit_value(&emitter, expression->root);
	asm_exit(&out);
	asm_bind(&out, emitter.failed);
	asm_store(&out, sizeof(record.has_failed), REG_CALL, offsetof(struct record, has_failed), REG_CALL);
	asm_exit(&out);
	if (!asm_finish(&out) || emitter.end > sizeof(record))
		abort();
	memset(record.workspace, 0xa5, sizeof(record.workspace));
	value = interpret(out.code.items, &record);
	if (record.has_failed)
		puts("failed");
	else
		printf(expression->type->is_signed ? "%" PRId64 "\n" : "%" PRIu64 "\n", value);
}

static void evaluate(const char *text, const struct expr_scope *scope)
{
	cleanup(arena_free) struct arena arena = { 0 };
	struct expression expression;
	struct error *error = expr_compile(text, scope, USE_NUMBER, &arena, &expression);

	if (error)
		printf("refused: %s\n", error->message);
	else
		print_value(&expression);
	error_free(error);
}

int main(int count, char **words)
{
	struct btf *btf = count == 2 ? btf__parse(words[1], NULL) : NULL;
	cleanup_vec vec(struct expr_variable) variables = { 0 };
	cleanup_free char *line = NULL;
	struct type_library *types;
	struct members members;

	if (!btf)
		return EXIT_FAILURE;
	types = type_library_new(btf, NULL);
	members = type_members(type_library_find(types, "struct specimen_arguments"));
	for (const struct member *each = members.items; each < members.items + members.count; each++)
		vec_push(&variables,
			 { each->name, each->type, offsetof(struct record, arguments) + each->bit_offset / 8, 0 });
	for (size_t room = 0; getline(&line, &room, stdin) > 0;) {
		line[strcspn(line, "\n")] = '\0';
		evaluate(line, &(struct expr_scope){ variables.items, variables.count, { types } });
	}
	type_library_free(types);
	return EXIT_SUCCESS;
}
