/* Any text gives either a usage error with an excerpt of two lines, or a well-typed tree that the emitter takes. */
#include <assert.h>

#include "expr_sample.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void check_error(const struct error *error)
{
	unsigned int lines = 1;

	for (const char *next = error->excerpt; *next; next++) {
		lines += *next == '\n';
		assert(*next == '\n' || (uint8_t)*next >= ' ');
	}
	assert(error->usage && lines == 2 && ends_with(error->excerpt, "^"));
}

static bool same_arithmetic(const struct expr *a, const struct expr *b)
{
	return a->type->size == b->type->size && a->type->is_signed == b->type->is_signed;
}

static void check_tree(const struct expr *expr)
{
	const struct expr *const *operands = expr->operands;

	assert(type_is_integer(expr->type) || expr->type->kind == TYPE_POINTER);
	assert(expr->type->size && expr->type->size <= 8);
	if (expr->op >= EXPR_ADD && expr->op <= EXPR_SHIFT_RIGHT)
		assert(same_arithmetic(expr, operands[0]));
	if ((expr->op >= EXPR_ADD && expr->op <= EXPR_BIT_XOR) || is_comparison(expr->op))
		assert(same_arithmetic(operands[0], operands[1]));
	if (expr->op == EXPR_CHOICE)
		assert(same_arithmetic(operands[1], operands[2]));
	if (expr->op == EXPR_LOAD)
		assert(operands[0]->type->size == 8 && expr->bit_offset + expr->bit_size <= 64);
	for (size_t i = 0; i < COUNT_OF(expr->operands) && operands[i]; i++)
		check_tree(operands[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static struct type_library *library;
	cleanup(arena_free) struct arena arena = { 0 };
	const char *text = arena_strndup(&arena, (const char *)bytes, size);

	library = library ?: type_library_new(sample_btf(), NULL);
	for (enum expr_use use = USE_CONDITION; use <= USE_VALUE; use++) {
		struct expression expression;
		struct error *error = sample_compile(library, text, use, &arena, &expression);

		if (error) {
			check_error(error);
			error_free(error);
			continue;
		}
		assert(use == USE_VALUE || expression.shape == SHAPE_SCALAR);
		assert(expression.type->size <= EXPR_OBJECT_MAX);
		check_tree(expression.root);
		sample_emit(&expression);
	}
	return 0;
}
