#include "expr/node.h"

#include "base/bits.h"

const struct expr *node_new(struct arena *arena, struct expr fields)
{
	return arena_memdup(arena, &fields, sizeof(fields));
}

const struct expr *node_constant(struct arena *arena, const struct type *type, uint64_t value)
{
	if (type->kind == TYPE_BOOL)
		value = value != 0;
	else
		value = type->is_signed ? (uint64_t)sign_extended(value, type->size) : low_bytes(value, type->size);
	return node_new(arena, (struct expr){ .op = EXPR_CONSTANT, .type = type, .value = value });
}

static bool same_representation(const struct type *a, const struct type *b)
{
	return a->size == b->size && a->is_signed == b->is_signed && (a->kind == TYPE_BOOL) == (b->kind == TYPE_BOOL);
}

const struct expr *node_convert(struct arena *arena, const struct expr *operand, const struct type *type)
{
	struct expr renamed = *operand;

	if (!same_representation(operand->type, type))
		return node_unary(arena, EXPR_CONVERT, type, operand);
	renamed.type = type;
	return node_new(arena, renamed);
}

static uint64_t fold_unary(enum expr_op op, const struct type *type, uint64_t value)
{
	switch (op) {
	case EXPR_SWAP:
		return __builtin_bswap64(value) >> (64 - type->size * 8);
	case EXPR_NEGATE:
		return -value;
	case EXPR_COMPLEMENT:
		return ~value;
	case EXPR_NOT:
		return !value;
	default:
		return value;
	}
}

const struct expr *node_unary(struct arena *arena, enum expr_op op, const struct type *type, const struct expr *operand)
{
	if (operand->op == EXPR_CONSTANT)
		return node_constant(arena, type, fold_unary(op, type, operand->value));
	return node_new(arena, (struct expr){ .op = op, .type = type, .operands = { operand } });
}

/* 128 bits hold the signed and the unsigned values alike, and the quotient of LONG_MIN and -1. */
static __int128 exact_value(const struct expr *constant)
{
	return constant->type->is_signed ? (__int128)(int64_t)constant->value : (__int128)constant->value;
}

static uint64_t fold_binary(enum expr_op op, const struct expr *left, const struct expr *right)
{
	__int128 a = exact_value(left), b = exact_value(right);
	unsigned int count = right->value & (left->type->size * 8 - 1);

	switch (op) {
	case EXPR_ADD:
		return a + b;
	case EXPR_SUBTRACT:
		return a - b;
	case EXPR_MULTIPLY:
		return left->value * right->value;
	case EXPR_DIVIDE:
		return b ? a / b : 0;
	case EXPR_REMAINDER:
		return b ? a % b : 0;
	case EXPR_BIT_AND:
		return a & b;
	case EXPR_BIT_OR:
		return a | b;
	case EXPR_BIT_XOR:
		return a ^ b;
	case EXPR_SHIFT_LEFT:
		return left->value << count;
	case EXPR_SHIFT_RIGHT:
		return a >> count;
	case EXPR_EQUAL:
		return a == b;
	case EXPR_NOT_EQUAL:
		return a != b;
	case EXPR_LESS:
		return a < b;
	case EXPR_LESS_OR_EQUAL:
		return a <= b;
	case EXPR_GREATER:
		return a > b;
	case EXPR_GREATER_OR_EQUAL:
		return a >= b;
	case EXPR_AND:
		return a && b;
	default:
		return a || b;
	}
}

const struct expr *node_binary(struct arena *arena, enum expr_op op, const struct type *type, const struct expr *left,
			       const struct expr *right)
{
	if (left->op == EXPR_CONSTANT && right->op == EXPR_CONSTANT)
		return node_constant(arena, type, fold_binary(op, left, right));
	return node_new(arena, (struct expr){ .op = op, .type = type, .operands = { left, right } });
}

const struct expr *node_choice(struct arena *arena, const struct expr *condition, const struct expr *yes,
			       const struct expr *no)
{
	if (condition->op == EXPR_CONSTANT)
		return condition->value ? yes : no;
	return node_new(arena,
			(struct expr){ .op = EXPR_CHOICE, .type = yes->type, .operands = { condition, yes, no } });
}

const struct expr *node_offset(struct arena *arena, const struct expr *address, uint64_t bytes)
{
	if (address->op == EXPR_ADD && address->operands[1]->op == EXPR_CONSTANT) {
		bytes += address->operands[1]->value;
		address = address->operands[0];
	}
	if (!bytes)
		return address;
	return node_binary(arena, EXPR_ADD, ULONG_TYPE, address, node_constant(arena, ULONG_TYPE, bytes));
}
