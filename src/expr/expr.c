#include "expr/expr.h"

#include "expr/compiler.h"
#include "expr/operand.h"
#include "expr/operators.h"
#include "expr/scope.h"

/* The grammar of expressions. */

/*
 * Recursive descent. Whatever makes it recurse counts as nesting, but for the few levels of precedence. A chain such as
 * a + b + c is a loop here, and the limit on length bounds the depth of its tree.
 */

typedef struct operand rule(struct compiler *compiler);

static rule parse_conditional, parse_unary;

static struct operand nested(struct compiler *compiler, rule *parse)
{
	struct operand operand;

	compiler_nest(compiler);
	operand = parse(compiler);
	compiler->nesting--;
	return operand;
}

static struct operand parse_until(struct compiler *compiler, const char *closing)
{
	struct operand operand = nested(compiler, parse_conditional);

	token_expect(compiler, closing);
	return operand;
}

static struct operand parse_call(struct compiler *compiler, const struct token *name)
{
	const struct builtin_function *function = find_builtin_function(compiler, name);
	struct operand argument, result;

	if (!function)
		return operand_invalid(compiler);
	argument = nested(compiler, parse_conditional);
	if (function->lower_sized && token_accept(compiler, ","))
		result = function->lower_sized(compiler, argument, nested(compiler, parse_conditional));
	else
		result = function->lower(compiler, argument);
	if (token_is(compiler, ","))
		compiler_fail(compiler, compiler->token.at, "too many arguments for %s()", function->name);
	token_expect(compiler, ")");
	result.at = name->at;
	return result;
}

static struct operand parse_primary(struct compiler *compiler)
{
	struct token token;

	if (compiler->token.kind == TOKEN_END || compiler->token.kind == TOKEN_OPERATOR) {
		token_refuse(compiler, "a value");
		return operand_invalid(compiler);
	}
	token = token_take(compiler);
	if (token.kind == TOKEN_NUMBER)
		return operand_of(token.at, node_constant(compiler->arena, token.type, token.value));
	if (token.kind == TOKEN_NAME)
		return token_accept(compiler, "(") ? parse_call(compiler, &token) : scope_value(compiler, &token);
	return (struct operand){ .kind = OPERAND_LITERAL,
				 .at = token.at,
				 .type = type_array_of(compiler->arena, &type_char, token.value + 1),
				 .literal = token.spelling,
				 .length = token.value };
}

static struct operand parse_postfix(struct compiler *compiler, struct operand operand)
{
	while (token_is(compiler, "[") || token_is(compiler, ".") || token_is(compiler, "->")) {
		struct token access = token_take(compiler), name;

		if (*access.spelling == '[') {
			operand = lower_index(compiler, access.at, operand, parse_until(compiler, "]"));
			continue;
		}
		if (compiler->token.kind != TOKEN_NAME)
			token_refuse(compiler, "the name of a member");
		name = token_take(compiler);
		operand = lower_member(compiler, operand, &access, &name);
	}
	return operand;
}

/* The next two start after the opening parenthesis. */
static const struct type *parse_enclosed_type(struct compiler *compiler)
{
	const struct type *type = parse_type_name(compiler);

	token_expect(compiler, ")");
	return type;
}

static struct operand parse_enclosed_value(struct compiler *compiler)
{
	return parse_postfix(compiler, parse_until(compiler, ")"));
}

static const struct type *parse_unevaluated(struct compiler *compiler, rule *parse)
{
	unsigned int needs = compiler->needs;
	bool was_unevaluated = compiler->is_unevaluated;
	struct operand operand;

	compiler->is_unevaluated = true;
	operand = nested(compiler, parse);
	compiler->is_unevaluated = was_unevaluated;
	compiler->needs = needs;
	if (operand.bit_size)
		compiler_fail(compiler, operand.at, "a bit-field has no size in bytes");
	return operand.type;
}

static struct operand parse_sizeof(struct compiler *compiler, const char *at)
{
	const struct type *type;

	if (!token_accept(compiler, "("))
		type = parse_unevaluated(compiler, parse_unary);
	else if (at_type_name(compiler))
		type = parse_enclosed_type(compiler);
	else
		type = parse_unevaluated(compiler, parse_enclosed_value);
	return operand_of(at, node_constant(compiler->arena, ULONG_TYPE, sizeof_type(compiler, at, type)));
}

static struct operand parse_unary(struct compiler *compiler)
{
	struct token token = compiler->token;
	const struct type *type;

	if (token_accept(compiler, "sizeof"))
		return parse_sizeof(compiler, token.at);
	if (token_accept(compiler, "!~"))
		return lower_unary(compiler, token.at,
				   lower_unary(compiler, token.at + 1, nested(compiler, parse_unary)));
	if (token.kind == TOKEN_OPERATOR && !token.spelling[1] && strchr("+-~!*&", *token.spelling)) {
		token_take(compiler);
		return lower_unary(compiler, token.at, nested(compiler, parse_unary));
	}
	if (!token_accept(compiler, "("))
		return parse_postfix(compiler, parse_primary(compiler));
	if (!at_type_name(compiler))
		return parse_enclosed_value(compiler);
	type = parse_enclosed_type(compiler);
	return lower_cast(compiler, token.at, type, nested(compiler, parse_unary));
}

static bool is_text(struct operand operand)
{
	return operand.type->target && operand.type->target->is_char;
}

/* Takes the operators that bind tighter than `precedence`. */
static struct operand parse_binary(struct compiler *compiler, unsigned int precedence)
{
	struct operand left = parse_unary(compiler);
	const struct binary_operator *binary;

	while ((binary = binary_operator(&compiler->token)) && binary->precedence > precedence) {
		const char *at = token_take(compiler).at;

		if (is_text(left) &&
		    (binary->op == EXPR_EQUAL || binary->op == EXPR_NOT_EQUAL || binary->op == EXPR_STRING_MATCH))
			compiler->likely_string = compiler->token.at;
		left = lower_binary(compiler, at, binary, left, parse_binary(compiler, binary->precedence));
	}
	return left;
}

static struct operand parse_conditional(struct compiler *compiler)
{
	struct operand condition = parse_binary(compiler, 0), yes;
	const char *at = compiler->token.at;

	if (!token_accept(compiler, "?"))
		return condition;
	yes = parse_until(compiler, ":");
	return lower_choice(compiler, at, condition, yes, nested(compiler, parse_conditional));
}

/* Reads all of the compiler's text. */
static struct operand parse_text(struct compiler *compiler)
{
	struct operand operand;

	compiler->token.end = compiler->text;
	token_take(compiler);
	operand = parse_conditional(compiler);
	if (compiler->token.kind != TOKEN_END)
		token_refuse(compiler, "an operator");
	return operand;
}

/* Fits a whole expression to its use. */

static bool is_object(struct operand operand)
{
	const struct type *type = operand.type;

	if (operand.kind != OPERAND_PLACE || is_scalar(type) || type->kind == TYPE_FUNCTION)
		return false;
	/* An array of unknown length can only decay. */
	return type->kind != TYPE_ARRAY || type->size;
}

static void check_object(struct compiler *compiler, struct operand object)
{
	if (object.bit_size)
		compiler_fail(compiler, object.at, "a bit-field of type '%s' cannot be read", object.type->name);
	else if (!object.type->size)
		compiler_fail(compiler, object.at, "'%s' is empty, or its size is not known", object.type->name);
	else if (object.type->size > EXPR_OBJECT_MAX)
		compiler_fail(compiler, object.at,
			      "'%s' has %u bytes, and at most %d can be printed; name a part of it", object.type->name,
			      object.type->size, EXPR_OBJECT_MAX);
	note_read(compiler, object.node);
}

static struct operand as_scalar(struct compiler *compiler, struct operand whole)
{
	struct operand value = operand_value(compiler, whole);

	if (whole.display == DISPLAY_SYMBOL && value.type->size < 8)
		return lower_cast(compiler, value.at, ULONG_TYPE, value);
	return value;
}

static struct operand as_number(struct compiler *compiler, struct operand whole)
{
	struct operand value = as_scalar(compiler, whole);

	if (value.type->kind != TYPE_POINTER)
		return value;
	if (whole.display == DISPLAY_BY_TYPE || whole.type->kind == TYPE_ARRAY)
		compiler_fail(compiler, whole.at, "expected an integer, not '%s'", whole.type->name);
	return lower_cast(compiler, value.at, ULONG_TYPE, value);
}

static struct operand as_printable(struct compiler *compiler, struct operand whole)
{
	struct operand value;

	if (whole.kind == OPERAND_STRING)
		return whole;
	if (is_object(whole)) {
		check_object(compiler, whole);
		return whole;
	}
	value = as_scalar(compiler, whole);
	if (whole.display != DISPLAY_BY_TYPE || value.type->kind != TYPE_POINTER || !value.type->target->is_char)
		return value;
	whole = operand_string(compiler, value);
	whole.type = value.type;
	return whole;
}

struct error *expr_compile(const char *text, const struct expr_scope *scope, enum expr_use use, struct arena *arena,
			   struct expression *expression)
{
	static const enum expr_shape shapes[] = {
		[OPERAND_VALUE] = SHAPE_SCALAR,
		[OPERAND_PLACE] = SHAPE_OBJECT,
		[OPERAND_STRING] = SHAPE_STRING,
	};
	struct compiler compiler = { .text = text, .scope = scope, .arena = arena };
	struct operand whole, fitted;

	if (strlen(text) > EXPR_LENGTH_MAX) {
		compiler_fail(&compiler, text + EXPR_LENGTH_MAX, "an expression may have at most %d bytes",
			      EXPR_LENGTH_MAX);
		return compiler.error;
	}
	whole = parse_text(&compiler);
	if (use == USE_CONDITION)
		fitted = operand_value(&compiler, whole);
	else
		fitted = use == USE_NUMBER ? as_number(&compiler, whole) : as_printable(&compiler, whole);
	if (compiler.error)
		return compiler.error;
	*expression = (struct expression){
		.text = arena_strdup(arena, text),
		.shape = shapes[fitted.kind],
		.display = use == USE_CONDITION ? DISPLAY_BY_TYPE : whole.display,
		.type = fitted.type,
		.root = fitted.node,
		.string_limit = fitted.length,
		.needs = compiler.needs,
	};
	return NULL;
}
