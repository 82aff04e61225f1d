/* Fits a whole expression to its use. */
#include "expr/literal.h"
#include "expr/parser.h"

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
