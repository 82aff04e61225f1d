/*
 * What a part of an expression stands for, the nodes that it is lowered to, and the ways from places to values and
 * back.
 */
#pragma once

#include "expr/compiler.h"
#include "expr/expr.h"

/* Makes the nodes of a lowered tree, and folds what is constant. */

#define INT_TYPE type_integer(4, true)
#define LONG_TYPE type_integer(8, true)
#define ULONG_TYPE type_integer(8, false)

const struct expr *node_new(struct arena *arena, struct expr fields);
const struct expr *node_constant(struct arena *arena, const struct type *type, uint64_t value);
const struct expr *node_convert(struct arena *arena, const struct expr *operand, const struct type *type);
const struct expr *node_unary(struct arena *arena, enum expr_op op, const struct type *type,
			      const struct expr *operand);
const struct expr *node_binary(struct arena *arena, enum expr_op op, const struct type *type, const struct expr *left,
			       const struct expr *right);
const struct expr *node_choice(struct arena *arena, const struct expr *condition, const struct expr *yes,
			       const struct expr *no);
/* An address some bytes further on. */
const struct expr *node_offset(struct arena *arena, const struct expr *address, uint64_t bytes);

static inline bool node_is(const struct expr *expr, uint64_t value)
{
	return expr->op == EXPR_CONSTANT && expr->value == value;
}

enum operand_kind {
	OPERAND_VALUE,	 /* `node` is the value */
	OPERAND_PLACE,	 /* `node` is the address of something of `type` */
	OPERAND_STRING,	 /* of str(): `node` is the address, and `length` the limit or 0 */
	OPERAND_LITERAL, /* `literal` and its `length` */
};

struct operand {
	enum operand_kind kind;
	const char *at; /* where errors about it point */
	const struct type *type;
	const struct expr *node;
	uint8_t bit_offset, bit_size;
	enum expr_display display;
	const char *literal;
	uint32_t length;
};

static inline struct operand operand_of(const char *at, const struct expr *value)
{
	return (struct operand){ .kind = OPERAND_VALUE, .at = at, .type = value->type, .node = value };
}

static inline struct operand operand_at(const char *at, const struct expr *address, const struct type *type)
{
	return (struct operand){ .kind = OPERAND_PLACE, .at = at, .type = type, .node = address };
}

/* Whether expressions can compute with it. */
static inline bool is_scalar(const struct type *type)
{
	return (type_is_integer(type) || type->kind == TYPE_POINTER) && type->size <= 8 &&
	       __builtin_popcount(type->size) == 1;
}

/* Stands in for the result of a failure. */
struct operand operand_invalid(struct compiler *compiler);
/* Notes that the expression reads at this address. */
void note_read(struct compiler *compiler, const struct expr *address);
/* What sizeof gives. */
uint32_t sizeof_type(struct compiler *compiler, const char *at, const struct type *type);

/* A scalar value: places are read, and arrays and functions decay. */
struct operand operand_value(struct compiler *compiler, struct operand operand);
/* An integer value, promoted. `user` names what needs it. */
const struct expr *operand_integer(struct compiler *compiler, struct operand operand, const char *user);
/* A constant from 1 to `limit`. `what` names it. */
uint32_t operand_count(struct compiler *compiler, struct operand operand, uint32_t limit, const char *what);

struct operand lower_dereference(struct compiler *compiler, const char *at, struct operand pointer);
struct operand lower_address(struct compiler *compiler, const char *at, struct operand place);
/* `access` is . or -> */
struct operand lower_member(struct compiler *compiler, struct operand base, const struct token *access,
			    const struct token *name);
struct operand lower_cast(struct compiler *compiler, const char *at, const struct type *type, struct operand operand);
