#include "expr/emit.h"

#include "abi/record.h"

enum {
	VALUE = BPF_REG_0,
	OTHER = BPF_REG_1,
};

int32_t emitter_reserve(struct emitter *emitter, uint32_t size)
{
	uint32_t offset = emitter->workspace;

	emitter->workspace += ROUND_UP(size, 8);
	emitter->end = MAX(emitter->end, emitter->workspace);
	return (int32_t)offset;
}

void emit_read(struct assembler *out, int32_t to, uint32_t size, bool is_string)
{
	label_id user = asm_label(out), done = asm_label(out);

	asm_address(out, BPF_REG_1, REG_CALL, to);
	asm_constant(out, BPF_REG_2, size);
	asm_jump_if_imm(out, BPF_JSGE, BPF_REG_3, 0, user);
	asm_call(out, is_string ? BPF_FUNC_probe_read_kernel_str : BPF_FUNC_probe_read_kernel);
	asm_jump(out, done);
	asm_bind(out, user);
	asm_call(out, is_string ? BPF_FUNC_probe_read_user_str : BPF_FUNC_probe_read_user);
	asm_bind(out, done);
}

static bool is_signed(const struct expr *expr)
{
	return expr->type->kind != TYPE_POINTER && expr->type->is_signed;
}

static void normalise(struct assembler *out, const struct expr *expr)
{
	asm_extend(out, VALUE, expr->type->size, is_signed(expr));
}

static void emit_record_address(struct assembler *out, int32_t offset)
{
	/* Two byte swaps make a number of the pointer, on which the verifier allows any arithmetic. */
	asm_address(out, VALUE, REG_CALL, offset);
	asm_byte_swap(out, VALUE, 8);
	asm_byte_swap(out, VALUE, 8);
}

/* The offset in the record that an address comes to whatever happens, or -1. */
static int64_t fixed_offset(const struct expr *address)
{
	int64_t offset = 0;

	for (; address->op != EXPR_RECORD; address = address->operands[0]) {
		if (address->op == EXPR_ADD && address->operands[1]->op == EXPR_CONSTANT &&
		    address->operands[1]->value < PAYLOAD_MAX)
			offset += (int64_t)address->operands[1]->value;
		else if (address->op != EXPR_CONVERT)
			return -1;
		if (address->type->size != sizeof(uint64_t))
			return -1;
	}
	return offset + (int64_t)address->value;
}

static void read_or_fail(struct emitter *emitter, const struct expr *address, int32_t to, uint32_t size, bool is_string)
{
	emit_value(emitter, address);
	asm_alu(emitter->out, BPF_MOV, BPF_REG_3, VALUE);
	emit_read(emitter->out, to, size, is_string);
	asm_jump_if_imm(emitter->out, BPF_JSLT, VALUE, 0, emitter->failed);
}

static void emit_load(struct emitter *emitter, const struct expr *load)
{
	struct assembler *out = emitter->out;
	uint32_t size = load->bit_size ? (load->bit_offset + load->bit_size + 7U) / 8 : load->type->size;
	uint32_t width = size <= 2 ? size : size <= 4 ? 4 : 8;
	int64_t offset = fixed_offset(load->operands[0]);

	if (offset < 0 || offset % width || offset + width > emitter->workspace) {
		/* The address is ready before the slot is written, so both can use the same space. */
		offset = emitter_reserve(emitter, width);
		emitter->workspace = offset;
		read_or_fail(emitter, load->operands[0], (int32_t)offset, size, false);
	}
	asm_load(out, width, VALUE, REG_CALL, (int32_t)offset);
	if (load->bit_size) {
		asm_alu_imm(out, BPF_LSH, VALUE, 64 - load->bit_offset - load->bit_size);
		asm_alu_imm(out, is_signed(load) ? BPF_ARSH : BPF_RSH, VALUE, 64 - load->bit_size);
	} else if (is_signed(load)) {
		normalise(out, load);
	}
}

/* Leaves the first operand in VALUE and the second in OTHER. */
static void emit_operands(struct emitter *emitter, const struct expr *expr)
{
	int32_t slot;

	emit_value(emitter, expr->operands[0]);
	if (expr->operands[1]->op == EXPR_CONSTANT) {
		asm_constant(emitter->out, OTHER, expr->operands[1]->value);
		return;
	}
	slot = emitter_reserve(emitter, sizeof(uint64_t));
	asm_store(emitter->out, 8, REG_CALL, slot, VALUE);
	emit_value(emitter, expr->operands[1]);
	asm_alu(emitter->out, BPF_MOV, OTHER, VALUE);
	asm_load(emitter->out, 8, VALUE, REG_CALL, slot);
	emitter->workspace = slot;
}

/* Negates `reg` if `mask` is all ones, without a branch for the verifier to follow. */
static void negate_by_mask(struct assembler *out, int reg, int mask)
{
	asm_alu(out, BPF_XOR, reg, mask);
	asm_alu(out, BPF_SUB, reg, mask);
}

static void take_magnitude(struct assembler *out, int reg, int sign)
{
	asm_alu(out, BPF_MOV, sign, reg);
	asm_alu_imm(out, BPF_ARSH, sign, 63);
	negate_by_mask(out, reg, sign);
}

/* BPF has signed division only from Linux 6.6. */
static void emit_division(struct emitter *emitter, const struct expr *expr)
{
	enum {
		SIGN = BPF_REG_2,
		OTHER_SIGN
	};
	struct assembler *out = emitter->out;

	asm_jump_if_imm(out, BPF_JEQ, OTHER, 0, emitter->failed);
	if (is_signed(expr)) {
		take_magnitude(out, VALUE, SIGN);
		take_magnitude(out, OTHER, OTHER_SIGN);
	}
	asm_alu(out, expr->op == EXPR_DIVIDE ? BPF_DIV : BPF_MOD, VALUE, OTHER);
	if (!is_signed(expr))
		return;
	if (expr->op == EXPR_DIVIDE)
		asm_alu(out, BPF_XOR, SIGN, OTHER_SIGN);
	negate_by_mask(out, VALUE, SIGN);
}

static void emit_arithmetic(struct emitter *emitter, const struct expr *expr)
{
	static const uint8_t operations[] = {
		[EXPR_ADD] = BPF_ADD,	     [EXPR_SUBTRACT] = BPF_SUB,	   [EXPR_MULTIPLY] = BPF_MUL,
		[EXPR_BIT_AND] = BPF_AND,    [EXPR_BIT_OR] = BPF_OR,	   [EXPR_BIT_XOR] = BPF_XOR,
		[EXPR_SHIFT_LEFT] = BPF_LSH, [EXPR_SHIFT_RIGHT] = BPF_RSH,
	};
	struct assembler *out = emitter->out;

	emit_operands(emitter, expr);
	/* C leaves a count that is too large undefined, and this is what x86 does with it. */
	if (expr->op == EXPR_SHIFT_LEFT || expr->op == EXPR_SHIFT_RIGHT)
		asm_alu_imm(out, BPF_AND, OTHER, expr->type->size == 8 ? 63 : 31);
	if (expr->op == EXPR_DIVIDE || expr->op == EXPR_REMAINDER)
		emit_division(emitter, expr);
	else
		asm_alu(out, expr->op == EXPR_SHIFT_RIGHT && is_signed(expr) ? BPF_ARSH : operations[expr->op], VALUE,
			OTHER);
	normalise(out, expr);
}

/* Jumps if the comparison's truth is `wanted`. */
static void branch_on_comparison(struct emitter *emitter, const struct expr *expr, bool wanted, label_id label)
{
	/* Unsigned, then signed; each the opposite first. */
	static const uint8_t conditions[][2][2] = {
		[EXPR_EQUAL] = { { BPF_JNE, BPF_JEQ }, { BPF_JNE, BPF_JEQ } },
		[EXPR_NOT_EQUAL] = { { BPF_JEQ, BPF_JNE }, { BPF_JEQ, BPF_JNE } },
		[EXPR_LESS] = { { BPF_JGE, BPF_JLT }, { BPF_JSGE, BPF_JSLT } },
		[EXPR_LESS_OR_EQUAL] = { { BPF_JGT, BPF_JLE }, { BPF_JSGT, BPF_JSLE } },
		[EXPR_GREATER] = { { BPF_JLE, BPF_JGT }, { BPF_JSLE, BPF_JSGT } },
		[EXPR_GREATER_OR_EQUAL] = { { BPF_JLT, BPF_JGE }, { BPF_JSLT, BPF_JSGE } },
	};

	emit_operands(emitter, expr);
	asm_jump_if(emitter->out, conditions[expr->op][is_signed(expr->operands[0])][wanted], VALUE, OTHER, label);
}

/* Leaves 0 in VALUE if the string at `text` starts with the `size` bytes of `literal`. */
static void emit_difference(struct assembler *out, int32_t text, const char *literal, uint32_t size)
{
	asm_constant(out, VALUE, 0);
	for (uint32_t done = 0, width; done < size; done += width) {
		uint64_t piece = 0;

		width = 8;
		while (width > size - done)
			width /= 2;
		memcpy(&piece, literal + done, width);
		asm_load(out, width, OTHER, REG_CALL, text + (int32_t)done);
		asm_constant(out, BPF_REG_2, piece);
		asm_alu(out, BPF_XOR, OTHER, BPF_REG_2);
		asm_alu(out, BPF_OR, VALUE, OTHER);
	}
}

static void branch_on_string(struct emitter *emitter, const struct expr *expr, bool wanted, label_id label)
{
	/* One char more than the literal tells a longer string from it. */
	uint32_t needed = expr->op == EXPR_STRING_EQUAL ? strlen(expr->literal) + 2 : STRING_ROOM;
	uint32_t room = expr->value ? MIN(needed, expr->value + 1) : needed;
	int32_t text = emitter_reserve(emitter, needed);

	read_or_fail(emitter, expr->operands[0], text, room, true);
	emitter->workspace = text;
	if (expr->op == EXPR_STRING_EQUAL) {
		emit_difference(emitter->out, text, expr->literal, needed - 1);
		wanted = !wanted;
	} else {
		asm_address(emitter->out, BPF_REG_1, REG_CALL, text);
		wildcard_emit(expr->wildcard, room, emitter->constants, emitter->out);
	}
	asm_jump_if_imm(emitter->out, wanted ? BPF_JNE : BPF_JEQ, VALUE, 0, label);
}

/* Jumps if the value's truth is `wanted`. */
static void branch_on(struct emitter *emitter, const struct expr *expr, bool wanted, label_id label)
{
	if (is_comparison(expr->op)) {
		branch_on_comparison(emitter, expr, wanted, label);
	} else if (expr->op == EXPR_STRING_EQUAL || expr->op == EXPR_STRING_MATCH) {
		branch_on_string(emitter, expr, wanted, label);
	} else if (expr->op == EXPR_NOT || (expr->op == EXPR_CONVERT && expr->type->kind == TYPE_BOOL)) {
		branch_on(emitter, expr->operands[0], wanted != (expr->op == EXPR_NOT), label);
	} else if (expr->op == EXPR_AND || expr->op == EXPR_OR) {
		bool settles = expr->op == EXPR_OR;
		label_id skip = asm_label(emitter->out);

		branch_on(emitter, expr->operands[0], settles, wanted == settles ? label : skip);
		branch_on(emitter, expr->operands[1], wanted, label);
		asm_bind(emitter->out, skip);
	} else {
		emit_value(emitter, expr);
		asm_jump_if_imm(emitter->out, wanted ? BPF_JNE : BPF_JEQ, VALUE, 0, label);
	}
}

void emit_unless(struct emitter *emitter, const struct expr *expr, label_id label)
{
	branch_on(emitter, expr, false, label);
}

static void emit_choice(struct emitter *emitter, const struct expr *condition, const struct expr *yes,
			const struct expr *no)
{
	label_id otherwise = asm_label(emitter->out), done = asm_label(emitter->out);

	emit_unless(emitter, condition, otherwise);
	emit_value(emitter, yes);
	asm_jump(emitter->out, done);
	asm_bind(emitter->out, otherwise);
	emit_value(emitter, no);
	asm_bind(emitter->out, done);
}

static void emit_truth(struct emitter *emitter, const struct expr *condition)
{
	emit_choice(emitter, condition, &(struct expr){ .op = EXPR_CONSTANT, .value = 1 },
		    &(struct expr){ .op = EXPR_CONSTANT });
}

static void emit_unary(struct emitter *emitter, const struct expr *expr)
{
	emit_value(emitter, expr->operands[0]);
	if (expr->op == EXPR_SWAP)
		asm_byte_swap(emitter->out, VALUE, expr->type->size);
	else if (expr->op == EXPR_NEGATE)
		asm_alu_imm(emitter->out, BPF_NEG, VALUE, 0);
	else if (expr->op == EXPR_COMPLEMENT)
		asm_alu_imm(emitter->out, BPF_XOR, VALUE, -1);
	normalise(emitter->out, expr);
}

static void copy_comm(const struct emitter *emitter, int32_t to)
{
	struct assembler *out = emitter->out;

	if (!emitter->comm_in_task) {
		asm_address(out, BPF_REG_1, REG_CALL, to);
		asm_constant(out, BPF_REG_2, COMM_SIZE);
		asm_call(out, BPF_FUNC_get_current_comm);
		return;
	}
	asm_call(out, BPF_FUNC_get_current_task_btf);
	for (int32_t at = 0; at < COMM_SIZE; at += 8) {
		asm_load(out, 8, OTHER, VALUE, emitter->comm_in_task + at);
		asm_store(out, 8, REG_CALL, to + at, OTHER);
	}
}

void emit_object(struct emitter *emitter, const struct expr *address, int32_t to, uint32_t size)
{
	if (address->op == EXPR_COMM && size == COMM_SIZE) {
		copy_comm(emitter, to);
		asm_constant(emitter->out, VALUE, 0);
		return;
	}
	emit_value(emitter, address);
	asm_alu(emitter->out, BPF_MOV, BPF_REG_3, VALUE);
	emit_read(emitter->out, to, size, false);
}

void emit_value(struct emitter *emitter, const struct expr *expr)
{
	switch (expr->op) {
	case EXPR_CONSTANT:
		asm_constant(emitter->out, VALUE, expr->value);
		break;
	case EXPR_RECORD:
		emit_record_address(emitter->out, (int32_t)expr->value);
		break;
	case EXPR_COMM:
		copy_comm(emitter, offsetof(struct call_record, comm));
		emit_record_address(emitter->out, offsetof(struct call_record, comm));
		break;
	case EXPR_UID:
	case EXPR_CPU:
		asm_call(emitter->out,
			 expr->op == EXPR_UID ? BPF_FUNC_get_current_uid_gid : BPF_FUNC_get_smp_processor_id);
		asm_extend(emitter->out, VALUE, 4, is_signed(expr));
		break;
	case EXPR_LOAD:
		emit_load(emitter, expr);
		break;
	case EXPR_CONVERT:
		(expr->type->kind == TYPE_BOOL ? emit_truth : emit_unary)(emitter, expr);
		break;
	case EXPR_SWAP:
	case EXPR_NEGATE:
	case EXPR_COMPLEMENT:
		emit_unary(emitter, expr);
		break;
	case EXPR_ADD ... EXPR_SHIFT_RIGHT:
		emit_arithmetic(emitter, expr);
		break;
	case EXPR_CHOICE:
		emit_choice(emitter, expr->operands[0], expr->operands[1], expr->operands[2]);
		break;
	default:
		emit_truth(emitter, expr);
	}
}
