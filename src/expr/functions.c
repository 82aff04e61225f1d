#include "expr/functions.h"

#include "expr/operators.h"

/* A captured string needs room for its NUL, and one more to tell that it was not cut. */
#define STRING_LIMIT_MAX (EXPR_OBJECT_MAX - 2)

static struct operand shown_as(struct operand operand, enum expr_display display)
{
	operand.display = display;
	return operand;
}

/* System calls and tracepoints pass many addresses as longs. */
static struct operand long_as_pointer(struct compiler *compiler, struct operand argument)
{
	if (argument.type->kind != TYPE_INT || argument.type->size != 8)
		return argument;
	return lower_cast(compiler, argument.at, type_pointer_to(compiler->arena, &type_void), argument);
}

static struct operand call_str(struct compiler *compiler, struct operand argument)
{
	return operand_string(compiler, long_as_pointer(compiler, argument));
}

static struct operand call_sized_str(struct compiler *compiler, struct operand argument, struct operand length)
{
	struct operand string = call_str(compiler, argument);
	uint32_t limit = operand_count(compiler, length, STRING_LIMIT_MAX, "the length");

	string.length = string.length ? MIN(string.length, limit) : limit;
	return string;
}

/* The bytes of an object, or those behind a pointer. */
static struct operand bytes_of(struct compiler *compiler, struct operand argument, uint32_t size)
{
	argument = long_as_pointer(compiler, argument);
	if (!type_is_aggregate(argument.type)) {
		argument = operand_value(compiler, argument);
		if (argument.type->kind != TYPE_POINTER)
			compiler_fail(compiler, argument.at, "expected a pointer, an array or a struct, not '%s'",
				      argument.type->name);
	}
	return operand_at(argument.at, argument.node, type_array_of(compiler->arena, type_integer(1, false), size));
}

static struct operand call_hex(struct compiler *compiler, struct operand argument)
{
	return shown_as(argument.kind == OPERAND_PLACE ? argument : operand_value(compiler, argument), DISPLAY_HEX);
}

static struct operand call_sized_hex(struct compiler *compiler, struct operand argument, struct operand length)
{
	uint32_t size = operand_count(compiler, length, EXPR_OBJECT_MAX, "the length");

	return shown_as(bytes_of(compiler, argument, size), DISPLAY_HEX);
}

static struct operand swap_bytes(struct compiler *compiler, struct operand argument, const char *name, uint32_t size)
{
	const struct type *type = type_integer(size, false);
	const struct expr *value = node_convert(compiler->arena, operand_integer(compiler, argument, name), type);

	return operand_of(argument.at, node_unary(compiler->arena, EXPR_SWAP, type, value));
}

static struct operand call_ntohs(struct compiler *compiler, struct operand argument)
{
	return swap_bytes(compiler, argument, "ntohs()", 2);
}

static struct operand call_ntohl(struct compiler *compiler, struct operand argument)
{
	return swap_bytes(compiler, argument, "ntohl()", 4);
}

/* Refuses what is plainly something else, such as a struct that only contains an address. */
static bool can_hold_address(const struct type *type, uint32_t size)
{
	if (type->kind == TYPE_INT && type->size == 8)
		return true;
	if (type->kind == TYPE_POINTER) {
		type = type_complete(type->target);
		if (type->kind == TYPE_VOID || (type->kind == TYPE_INT && type->size < size))
			return true;
	}
	return type->kind == TYPE_ARRAY ? !type->size || type->size >= size : type->size == size;
}

static struct operand network_address(struct compiler *compiler, struct operand argument, uint32_t size)
{
	if (!can_hold_address(argument.type, size))
		compiler_fail(compiler, argument.at, "expected an address of %u bytes or a pointer to one, not '%s'",
			      size, argument.type->name);
	if (argument.kind == OPERAND_PLACE && argument.type->size == 16 && argument.type->kind == TYPE_INT)
		argument = lower_address(compiler, argument.at, argument);
	return bytes_of(compiler, argument, size);
}

static struct operand call_ip4(struct compiler *compiler, struct operand argument)
{
	const struct type *word = type_integer(4, false);

	if (!type_is_integer(argument.type) || argument.type->size < 4)
		argument = operand_at(argument.at, network_address(compiler, argument, 4).node, word);
	return shown_as(lower_cast(compiler, argument.at, word, argument), DISPLAY_IP4);
}

static struct operand call_ip6(struct compiler *compiler, struct operand argument)
{
	return shown_as(network_address(compiler, argument, 16), DISPLAY_IP6);
}

static struct operand call_mac(struct compiler *compiler, struct operand argument)
{
	return shown_as(network_address(compiler, argument, 6), DISPLAY_MAC);
}

static struct operand call_sym(struct compiler *compiler, struct operand argument)
{
	return shown_as(operand_value(compiler, argument), DISPLAY_SYMBOL);
}

static const struct builtin_function functions[] = {
	{ "str", call_str, call_sized_str }, { "hex", call_hex, call_sized_hex }, { "ntohs", call_ntohs, NULL },
	{ "ntohl", call_ntohl, NULL },	     { "ip4", call_ip4, NULL },		  { "ip6", call_ip6, NULL },
	{ "mac", call_mac, NULL },	     { "sym", call_sym, NULL },
};

const struct builtin_function *find_builtin_function(struct compiler *compiler, const struct token *name)
{
	cleanup_buffer struct buffer known = { 0 };
	struct nearest nearest = { .wanted = name->spelling };

	for (size_t i = 0; i < COUNT_OF(functions); i++) {
		if (text_equal(functions[i].name, name->spelling))
			return &functions[i];
		nearest_offer(&nearest, functions[i].name);
		put_format(&known, "%s%s", i ? ", " : "; macros and kernel functions cannot be called, only ",
			   functions[i].name);
	}
	compiler_fail(compiler, name->at, "unknown function '%s'%s", name->spelling,
		      nearest.count ? compiler_suggestion(compiler, &nearest) : buffer_text(&known));
	return NULL;
}
