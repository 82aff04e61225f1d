/* Where a function's arguments and result are, by the x86-64 System V convention. */
#include "arch/x86/x86.h"

#define WORD 8
#define SSE_REGISTERS 8
#define MAX_REGISTER_BYTES 16

/* The classes of the psABI, ordered so that merging two gives the greater. */
enum word_class {
	CLASS_NONE,
	CLASS_SSE,
	CLASS_INTEGER,
	CLASS_MEMORY,
};

struct passing {
	uint32_t words, integer_words, sse_words;
	bool in_memory, starts_empty;
};

static void classify(const struct type *type, uint64_t offset, enum word_class classes[2]);

static void merge(enum word_class classes[2], uint64_t offset, uint32_t size, enum word_class class)
{
	for (uint64_t word = offset / WORD; word < 2 && word * WORD < offset + size; word++)
		classes[word] = MAX(classes[word], class);
}

static void classify_members(const struct type *type, uint64_t offset, enum word_class classes[2])
{
	struct members members = type_members(type);

	for (size_t i = 0; i < members.count; i++) {
		const struct member *member = &members.items[i];
		uint64_t start = offset + member->bit_offset / 8;

		if (member->bit_size)
			merge(classes, start, (member->bit_offset % 8 + member->bit_size + 7) / 8, CLASS_INTEGER);
		else
			classify(member->type, start, classes);
	}
}

static void classify(const struct type *type, uint64_t offset, enum word_class classes[2])
{
	if (!type->size)
		return;
	if (type_is_aggregate(type)) {
		classify_members(type, offset, classes);
	} else if (type->kind == TYPE_ARRAY) {
		for (uint64_t i = 0; i < type->count; i++)
			classify(type->target, offset + i * type->target->size, classes);
	} else if (offset % type->size || (type->kind == TYPE_FLOAT && type->size > WORD)) {
		classes[0] = CLASS_MEMORY;
	} else {
		merge(classes, offset, type->size, type->kind == TYPE_FLOAT ? CLASS_SSE : CLASS_INTEGER);
	}
}

static struct passing passing_of(const struct type *type)
{
	struct passing passing = { .words = ROUND_UP((uint64_t)type->size, WORD) / WORD, .in_memory = true };
	enum word_class classes[2] = { CLASS_NONE, CLASS_NONE };

	if (type->size > MAX_REGISTER_BYTES)
		return passing;
	classify(type, 0, classes);
	passing.in_memory = classes[0] == CLASS_MEMORY;
	passing.starts_empty = classes[0] == CLASS_NONE;
	passing.integer_words = (classes[0] == CLASS_INTEGER) + (classes[1] == CLASS_INTEGER);
	passing.sse_words = (classes[0] == CLASS_SSE) + (classes[1] == CLASS_SSE);
	return passing;
}

/* Whether the type holds a scalar of two words, which aligns it to two words on the stack. */
static bool has_wide_scalar(const struct type *type)
{
	struct members members;

	if (type->size <= WORD)
		return false;
	if (type->kind == TYPE_ARRAY)
		return has_wide_scalar(type->target);
	members = type_members(type);
	for (size_t i = 0; i < members.count; i++) {
		if (has_wide_scalar(members.items[i].type))
			return type->size % MAX_REGISTER_BYTES == 0;
	}
	return !type_is_aggregate(type);
}

static enum result_home locate_result(const struct type *type)
{
	struct passing passing = passing_of(type);

	if (!type->size)
		return RESULT_NONE;
	if (!passing.in_memory)
		return passing.sse_words ? RESULT_UNREACHABLE : RESULT_IN_REGISTERS;
	/* A long double, alone or wrapped, comes back in an x87 register. */
	return type->size == MAX_REGISTER_BYTES && has_wide_scalar(type) ? RESULT_UNREACHABLE : RESULT_IN_MEMORY;
}

enum result_home x86_locate_arguments(const struct type *function, struct argument_location *locations)
{
	struct members parameters = type_members(function);
	enum result_home result = locate_result(function->target);
	uint32_t registers = result == RESULT_IN_MEMORY, sse_registers = 0, stack = 0;
	bool lost = false;

	for (size_t i = 0; i < parameters.count; i++) {
		const struct type *type = parameters.items[i].type;
		struct passing passing = passing_of(type);

		/* An empty struct takes no room; nothing is known of the room that other sizeless types take. */
		lost |= !type->size && (!type_is_aggregate(type) || type_complete(type) != type);
		if (lost) {
			locations[i] = (struct argument_location){ UNREACHABLE, .words = passing.words };
		} else if (passing.in_memory || registers + passing.integer_words > ARGUMENT_REGISTERS ||
			   sse_registers + passing.sse_words > SSE_REGISTERS) {
			if (has_wide_scalar(type))
				stack = ROUND_UP(stack, 2);
			locations[i] = (struct argument_location){ ON_STACK, stack, .words = passing.words };
			stack += passing.words;
		} else {
			locations[i] = (struct argument_location){ passing.sse_words ? UNREACHABLE : IN_REGISTERS,
								   registers, passing.words, passing.starts_empty,
								   .registers = passing.integer_words };
			registers += passing.integer_words;
			sse_registers += passing.sse_words;
		}
	}
	return result;
}

static const char *parameter_obstacle(const struct type *type, struct passing passing)
{
	if (!type->size)
		return "it takes an argument that has no size";
	if (type->kind == TYPE_FLOAT || passing.sse_words)
		return "it takes a floating-point argument";
	if (type->kind == TYPE_UNION)
		return "it takes a union by value";
	if (type->size > MAX_REGISTER_BYTES)
		return "it takes a struct of more than 16 bytes by value";
	if (passing.in_memory)
		return "it takes a packed struct by value";
	if (type->kind != TYPE_STRUCT && type->size > WORD)
		return "it takes a 128-bit integer";
	return NULL;
}

const char *x86_trampoline_obstacle(const struct type *function, unsigned int max_words)
{
	struct members parameters = type_members(function);
	const struct type *result = function->target;
	uint32_t words = 0;

	if (function->is_variadic)
		return "it is variadic";
	if (type_is_aggregate(result))
		return result->kind == TYPE_UNION ? "it returns a union" : "it returns a struct";
	if (result->kind == TYPE_FLOAT)
		return "it returns a floating-point number";
	if (result->size > WORD)
		return "it returns a 128-bit integer";
	for (size_t i = 0; i < parameters.count; i++) {
		struct passing passing = passing_of(parameters.items[i].type);
		const char *obstacle = parameter_obstacle(parameters.items[i].type, passing);

		if (obstacle)
			return obstacle;
		words += passing.words;
	}
	return words > max_words ? "it has too many arguments" : NULL;
}
