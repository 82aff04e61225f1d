/* Makes the nodes of a lowered tree, and folds what is constant. */
#pragma once

#include "expr/expr.h"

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
