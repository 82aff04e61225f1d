#include "expr/operators.h"

#include "expr/literal.h"

static const struct binary_operator binary_operators[] = {
	{ "*", 10, EXPR_MULTIPLY },
	{ "/", 10, EXPR_DIVIDE },
	{ "%", 10, EXPR_REMAINDER },
	{ "+", 9, EXPR_ADD },
	{ "-", 9, EXPR_SUBTRACT },
	{ "<<", 8, EXPR_SHIFT_LEFT },
	{ ">>", 8, EXPR_SHIFT_RIGHT },
	{ "<", 7, EXPR_LESS },
	{ "<=", 7, EXPR_LESS_OR_EQUAL },
	{ ">", 7, EXPR_GREATER },
	{ ">=", 7, EXPR_GREATER_OR_EQUAL },
	{ "==", 6, EXPR_EQUAL },
	{ "!=", 6, EXPR_NOT_EQUAL },
	{ "~", 6, EXPR_STRING_MATCH },
	{ "!~", 6, EXPR_STRING_MATCH },
	{ "&", 5, EXPR_BIT_AND },
	{ "^", 4, EXPR_BIT_XOR },
	{ "|", 3, EXPR_BIT_OR },
	{ "&&", 2, EXPR_AND },
	{ "||", 1, EXPR_OR },
};

const struct binary_operator *binary_operator(const struct token *token)
{
	for (size_t i = 0; token->kind == TOKEN_OPERATOR && i < COUNT_OF(binary_operators); i++)
		if (text_equal(token->spelling, binary_operators[i].spelling))
			return &binary_operators[i];
	return NULL;
}

struct operand lower_unary(struct compiler *compiler, const char *at, struct operand operand)
{
	const struct expr *value;

	if (*at == '*')
		return lower_dereference(compiler, at, operand);
	if (*at == '&')
		return lower_address(compiler, at, operand);
	if (*at == '!')
		return operand_of(
			at, node_unary(compiler->arena, EXPR_NOT, INT_TYPE, operand_value(compiler, operand).node));
	value = operand_integer(compiler, operand, (char[]){ *at, '\0' });
	if (*at != '+')
		value = node_unary(compiler->arena, *at == '-' ? EXPR_NEGATE : EXPR_COMPLEMENT, value->type, value);
	return operand_of(at, value);
}

static bool is_pointer(struct operand value)
{
	return value.type->kind == TYPE_POINTER;
}

/* The usual arithmetic conversions, of promoted integers. */
static void balance(struct arena *arena, const struct expr **left, const struct expr **right)
{
	const struct type *a = (*left)->type, *b = (*right)->type;
	const struct type *common = a->size > b->size || (a->size == b->size && !a->is_signed) ? a : b;

	*left = node_convert(arena, *left, common);
	*right = node_convert(arena, *right, common);
}

static const struct expr *lower_integers(struct compiler *compiler, const char *at,
					 const struct binary_operator *binary, struct operand left,
					 struct operand right)
{
	const struct expr *a = operand_integer(compiler, left, binary->spelling);
	const struct expr *b = operand_integer(compiler, right, binary->spelling);
	enum expr_op op = binary->op;

	if (op != EXPR_SHIFT_LEFT && op != EXPR_SHIFT_RIGHT)
		balance(compiler->arena, &a, &b);
	if ((op == EXPR_DIVIDE || op == EXPR_REMAINDER) && node_is(b, 0) && !compiler->is_unevaluated)
		compiler_fail(compiler, at, "division by zero");
	return node_binary(compiler->arena, op, is_comparison(op) ? INT_TYPE : a->type, a, b);
}

/* A pointer as it is, or a number of elements in bytes. */
static const struct expr *in_bytes(struct arena *arena, struct operand value, uint32_t step)
{
	const struct expr *wide = node_convert(arena, value.node, ULONG_TYPE);

	if (is_pointer(value) || step == 1)
		return wide;
	return node_binary(arena, EXPR_MULTIPLY, ULONG_TYPE, wide, node_constant(arena, ULONG_TYPE, step));
}

static const struct expr *pointer_difference(struct compiler *compiler, const char *at, struct operand left,
					     struct operand right)
{
	struct arena *arena = compiler->arena;
	uint32_t step = sizeof_type(compiler, at, left.type->target);
	const struct expr *bytes =
		node_binary(arena, EXPR_SUBTRACT, LONG_TYPE, node_convert(arena, left.node, LONG_TYPE),
			    node_convert(arena, right.node, LONG_TYPE));

	if (step != sizeof_type(compiler, at, right.type->target))
		compiler_fail(compiler, at, "cannot subtract '%s' from '%s'; cast both to char *", right.type->name,
			      left.type->name);
	return step == 1 ? bytes
			 : node_binary(arena, EXPR_DIVIDE, LONG_TYPE, bytes, node_constant(arena, LONG_TYPE, step));
}

/* A sum or difference of values, at least one of which is a pointer. */
static const struct expr *pointer_arithmetic(struct compiler *compiler, const char *at, enum expr_op op,
					     struct operand left, struct operand right)
{
	const struct type *pointer = is_pointer(left) ? left.type : right.type;
	uint32_t step = sizeof_type(compiler, at, pointer->target);

	if (op == EXPR_SUBTRACT && is_pointer(left) && is_pointer(right))
		return pointer_difference(compiler, at, left, right);
	if (op == EXPR_SUBTRACT && is_pointer(right))
		compiler_fail(compiler, at, "cannot subtract a pointer from an integer");
	else if (is_pointer(left) && is_pointer(right))
		compiler_fail(compiler, at, "cannot add two pointers");
	return node_binary(compiler->arena, op, pointer, in_bytes(compiler->arena, left, step),
			   in_bytes(compiler->arena, right, step));
}

static const struct expr *lower_scalars(struct compiler *compiler, const char *at, const struct binary_operator *binary,
					struct operand left, struct operand right)
{
	struct arena *arena = compiler->arena;
	bool has_array = type_is_string(left.type) || type_is_string(right.type), has_pointer;
	enum expr_op op = binary->op;

	left = operand_value(compiler, left);
	right = operand_value(compiler, right);
	has_pointer = is_pointer(left) || is_pointer(right);
	if (op == EXPR_AND || op == EXPR_OR)
		return node_binary(arena, op, INT_TYPE, left.node, right.node);
	if (has_pointer && (op == EXPR_ADD || op == EXPR_SUBTRACT))
		return pointer_arithmetic(compiler, at, op, left, right);
	if (!has_pointer || !is_comparison(op))
		return lower_integers(compiler, at, binary, left, right);
	/* comm == 'x' would compare an address, and never hold. */
	if (has_array && is_pointer(left) != is_pointer(right) && !node_is(left.node, 0) && !node_is(right.node, 0))
		compiler_fail(compiler, at, "a char array is compared with a number; a string needs double quotes");
	return node_binary(arena, op, INT_TYPE, node_convert(arena, left.node, ULONG_TYPE),
			   node_convert(arena, right.node, ULONG_TYPE));
}

struct operand lower_binary(struct compiler *compiler, const char *at, const struct binary_operator *binary,
			    struct operand left, struct operand right)
{
	bool is_equality = binary->op == EXPR_EQUAL || binary->op == EXPR_NOT_EQUAL;
	const struct expr *result;

	if (binary->op == EXPR_STRING_MATCH)
		result = literal_match(compiler, left, right);
	else if (is_equality && right.kind == OPERAND_LITERAL)
		result = literal_equal(compiler, left, right);
	else if (is_equality && left.kind == OPERAND_LITERAL)
		result = literal_equal(compiler, right, left);
	else
		return operand_of(left.at, lower_scalars(compiler, at, binary, left, right));
	if (*binary->spelling == '!')
		result = node_unary(compiler->arena, EXPR_NOT, INT_TYPE, result);
	return operand_of(left.at, result);
}

struct operand lower_index(struct compiler *compiler, const char *at, struct operand left, struct operand right)
{
	left = operand_value(compiler, left);
	right = operand_value(compiler, right);
	if (is_pointer(left) != is_pointer(right))
		return lower_dereference(compiler, at,
					 operand_of(at, pointer_arithmetic(compiler, at, EXPR_ADD, left, right)));
	compiler_fail(compiler, at, "cannot index '%s' with '%s'", left.type->name, right.type->name);
	return operand_invalid(compiler);
}

static bool is_null(struct operand value)
{
	return !is_pointer(value) || (node_is(value.node, 0) && value.type->target->kind == TYPE_VOID);
}

/* Whether they differ at most in qualifiers and typedefs. */
static bool is_same_type(const struct type *a, const struct type *b)
{
	if (a->kind != b->kind || !text_equal(a->tag, b->tag))
		return false;
	if (type_is_aggregate(a))
		return a->tag || type_members(a).items == type_members(b).items;
	return a->size == b->size && a->is_signed == b->is_signed && (!a->target || is_same_type(a->target, b->target));
}

static const struct type *common_pointer(struct arena *arena, struct operand yes, struct operand no)
{
	if (!is_pointer(yes) || (is_null(yes) && is_pointer(no)))
		return no.type;
	return is_null(no) || is_same_type(yes.type, no.type) ? yes.type : type_pointer_to(arena, &type_void);
}

struct operand lower_choice(struct compiler *compiler, const char *at, struct operand condition, struct operand yes,
			    struct operand no)
{
	struct arena *arena = compiler->arena;
	const struct expr *test = operand_value(compiler, condition).node, *a, *b;

	if (type_is_aggregate(yes.type) && is_same_type(yes.type, no.type))
		return operand_at(at, node_choice(arena, test, yes.node, no.node), yes.type);
	yes = operand_value(compiler, yes);
	no = operand_value(compiler, no);
	if (is_pointer(yes) || is_pointer(no)) {
		a = node_convert(arena, yes.node, common_pointer(arena, yes, no));
		b = node_convert(arena, no.node, a->type);
	} else {
		a = operand_integer(compiler, yes, "?:");
		b = operand_integer(compiler, no, "?:");
		balance(arena, &a, &b);
	}
	return operand_of(condition.at, node_choice(arena, test, a, b));
}
