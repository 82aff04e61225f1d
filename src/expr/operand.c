#include "expr/operand.h"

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

struct operand operand_invalid(struct compiler *compiler)
{
	return operand_of(compiler->text, node_constant(compiler->arena, INT_TYPE, 1));
}

void note_read(struct compiler *compiler, const struct expr *address)
{
	while (address->op == EXPR_ADD || address->op == EXPR_CONVERT)
		address = address->operands[0];
	if (address->op != EXPR_RECORD && address->op != EXPR_COMM)
		compiler->needs |= NEEDS_MEMORY;
}

uint32_t sizeof_type(struct compiler *compiler, const char *at, const struct type *type)
{
	if (type->kind == TYPE_VOID || type->kind == TYPE_FUNCTION)
		return 1;
	type = type_complete(type);
	if (!type->size)
		compiler_fail(compiler, at, "'%s' is empty, or its size is not known", type->name);
	return type->size ?: 1;
}

static struct operand load(struct compiler *compiler, struct operand place)
{
	struct expr read = { .op = EXPR_LOAD,
			     .type = place.type,
			     .operands = { place.node },
			     .bit_offset = place.bit_offset,
			     .bit_size = place.bit_size };
	struct operand value = operand_of(place.at, node_new(compiler->arena, read));

	if (place.bit_offset + place.bit_size > 64)
		compiler_fail(compiler, place.at, "this bit-field spans more than 8 bytes, which cannot be read");
	note_read(compiler, place.node);
	value.bit_size = place.bit_size;
	return value;
}

static struct operand pointer_to(struct compiler *compiler, struct operand place, const struct type *target)
{
	return operand_of(place.at,
			  node_convert(compiler->arena, place.node, type_pointer_to(compiler->arena, target)));
}

struct operand operand_value(struct compiler *compiler, struct operand operand)
{
	const struct type *type = operand.type;

	operand.display = DISPLAY_BY_TYPE;
	if (operand.kind == OPERAND_VALUE)
		return operand;
	if (operand.kind != OPERAND_PLACE)
		compiler_fail(compiler, operand.at,
			      "a string can only be compared, as in comm == \"sh\" or comm ~ \"*sh\"");
	else if (is_scalar(type))
		return load(compiler, operand);
	else if (type->kind == TYPE_ARRAY || type->kind == TYPE_FUNCTION)
		return pointer_to(compiler, operand, type->kind == TYPE_ARRAY ? type->target : type);
	else if (type_is_aggregate(type))
		compiler_fail(compiler, operand.at, "'%s' is not a number or a pointer; name one of its members",
			      type->name);
	else
		compiler_fail(compiler, operand.at, "a value of type '%s' can only be printed", type->name);
	return operand_invalid(compiler);
}

static const struct type *promoted_type(struct operand value)
{
	uint32_t bits = value.bit_size ?: value.type->size * 8;

	return bits < 32 ? INT_TYPE : type_integer(bits == 32 ? 4 : 8, value.type->is_signed);
}

const struct expr *operand_integer(struct compiler *compiler, struct operand operand, const char *user)
{
	struct operand value = operand_value(compiler, operand);

	if (!type_is_integer(value.type))
		compiler_fail(compiler, operand.at, "%s needs an integer, not '%s'; cast it to unsigned long", user,
			      operand.type->name);
	return node_convert(compiler->arena, value.node, promoted_type(value));
}

uint32_t operand_count(struct compiler *compiler, struct operand operand, uint32_t limit, const char *what)
{
	const struct expr *count = operand_integer(compiler, operand, what);

	if (count->op == EXPR_CONSTANT && count->value && count->value <= limit)
		return count->value;
	compiler_fail(compiler, operand.at, "%s must be a constant from 1 to %u", what, limit);
	return 1;
}

struct operand lower_dereference(struct compiler *compiler, const char *at, struct operand pointer)
{
	pointer = operand_value(compiler, pointer);
	if (pointer.type->kind != TYPE_POINTER)
		compiler_fail(compiler, at, "'%s' is not a pointer; cast it to one first", pointer.type->name);
	else if (pointer.type->target->kind == TYPE_VOID)
		compiler_fail(compiler, at, "'%s' does not say what it points to; cast it first", pointer.type->name);
	else
		return operand_at(at, pointer.node, type_complete(pointer.type->target));
	return operand_invalid(compiler);
}

struct operand lower_address(struct compiler *compiler, const char *at, struct operand place)
{
	if (place.kind != OPERAND_PLACE || place.bit_size) {
		compiler_fail(compiler, at, "%s has no address", place.bit_size ? "a bit-field" : "this value");
		return operand_invalid(compiler);
	}
	place.at = at;
	return pointer_to(compiler, place, place.type);
}

static void offer_members(struct nearest *nearest, const struct type *aggregate)
{
	struct members members = type_members(aggregate);

	for (size_t i = 0; i < members.count; i++) {
		if (members.items[i].name)
			nearest_offer(nearest, members.items[i].name);
		else if (type_is_aggregate(members.items[i].type))
			offer_members(nearest, members.items[i].type);
	}
}

/* The kernel gives many members of members a short name by a macro: sk_state for __sk_common.skc_state. */
static const char *suggest_inner_member(struct compiler *compiler, const struct type *aggregate, const char *name)
{
	const char *common = starts_with(name, "sk_") ? arena_printf(compiler->arena, "skc_%s", name + 3) : name;
	struct members members = type_members(aggregate);
	struct member inner;

	for (const struct member *outer = members.items; outer && outer < members.items + members.count; outer++) {
		if (outer->name && type_is_aggregate(outer->type) &&
		    (type_find_member(outer->type, name, &inner) || type_find_member(outer->type, common, &inner)))
			return arena_printf(compiler->arena, "; did you mean %s.%s?", outer->name, inner.name);
	}
	return NULL;
}

static void refuse_member(struct compiler *compiler, const struct type *aggregate, const struct token *name)
{
	struct nearest nearest = { .wanted = name->spelling };
	const char *inner = suggest_inner_member(compiler, aggregate, name->spelling);

	offer_members(&nearest, aggregate);
	if (type_members(aggregate).count)
		compiler_fail(compiler, name->at, "'%s' has no member '%s'%s", aggregate->name, name->spelling,
			      inner ?: compiler_suggestion(compiler, &nearest));
	else
		compiler_fail(compiler, name->at, "BTF knows no members of '%s'", aggregate->name);
}

/* The struct or union to the left of . or -> */
static struct operand aggregate_of(struct compiler *compiler, struct operand base, const struct token *access)
{
	const struct type *type = base.type;
	bool is_arrow = text_equal(access->spelling, "->");

	if (is_arrow && type_is_aggregate(type))
		compiler_fail(compiler, access->at, "'%s' is not a pointer; use . instead of ->", type->name);
	else if (!is_arrow && type->kind == TYPE_POINTER && type_is_aggregate(type->target))
		compiler_fail(compiler, access->at, "'%s' is a pointer; use -> instead of .", type->name);
	else if (is_arrow)
		base = lower_dereference(compiler, access->at, base);
	if (!type_is_aggregate(base.type))
		compiler_fail(compiler, access->at, "'%s' is not a struct or union, so it has no members",
			      base.type->name);
	return base;
}

struct operand lower_member(struct compiler *compiler, struct operand base, const struct token *access,
			    const struct token *name)
{
	struct member member;
	struct operand place;

	base = aggregate_of(compiler, base, access);
	if (compiler->error)
		return operand_invalid(compiler);
	if (!type_find_member(base.type, name->spelling, &member)) {
		refuse_member(compiler, base.type, name);
		return operand_invalid(compiler);
	}
	place = operand_at(name->at, node_offset(compiler->arena, base.node, member.bit_offset / 8), member.type);
	place.bit_offset = member.bit_offset % 8;
	place.bit_size = member.bit_size;
	return place;
}

struct operand lower_cast(struct compiler *compiler, const char *at, const struct type *type, struct operand operand)
{
	if (is_scalar(type))
		return operand_of(at, node_convert(compiler->arena, operand_value(compiler, operand).node, type));
	compiler_fail(compiler, at, "cannot cast to '%s', only to a pointer or an integer of at most 64 bits%s",
		      type->name, type_is_aggregate(type) ? "; is a * missing?" : "");
	return operand_invalid(compiler);
}
