#include "expr/literal.h"

#include <arpa/inet.h>
#include <netinet/ether.h>

#include "abi/record.h"

/* The address of an IPv6 address is computed twice, so nesting such comparisons would double the code each time. */
#define REPEATED_NODES_MAX 256

static bool holds_string(const struct type *type)
{
	if (type->kind != TYPE_POINTER && type->kind != TYPE_ARRAY)
		return type->style == NUMBER_REGISTER;
	return type->target->kind == TYPE_VOID || (type->target->kind == TYPE_INT && type->target->size == 1);
}

struct operand operand_string(struct compiler *compiler, struct operand operand)
{
	struct operand string = { .kind = OPERAND_STRING, .at = operand.at };

	if (operand.kind == OPERAND_STRING)
		return operand;
	if (operand.kind == OPERAND_LITERAL)
		compiler_fail(compiler, operand.at, "expected a string of the traced call here, not a literal");
	else if (!holds_string(operand.type))
		compiler_fail(compiler, operand.at,
			      "'%s' is not a string, which is an array of char or a pointer to char",
			      operand.type->name);
	string.type = type_pointer_to(compiler->arena, &type_char);
	string.node = node_convert(compiler->arena, operand_value(compiler, operand).node, string.type);
	string.length = operand.type->kind == TYPE_ARRAY ? operand.type->count : 0;
	note_read(compiler, string.node);
	return string;
}

static const struct expr *string_test(struct compiler *compiler, struct operand string, struct expr test)
{
	test.type = INT_TYPE;
	test.operands[0] = string.node;
	test.value = string.length;
	return node_new(compiler->arena, test);
}

static const struct expr *string_equal(struct compiler *compiler, struct operand probed, struct operand literal)
{
	struct operand string = operand_string(compiler, probed);
	/* One char past the limit is enough for it never to be equal. */
	size_t length = string.length ? MIN(literal.length, (size_t)string.length + 1) : literal.length;
	const char *kept = arena_strndup(compiler->arena, literal.literal, length);

	if (length >= STRING_ROOM - 1)
		compiler_fail(compiler, literal.at, "a string to compare with may have at most %d bytes",
			      STRING_ROOM - 2);
	return string_test(compiler, string, (struct expr){ .op = EXPR_STRING_EQUAL, .literal = kept });
}

static size_t count_nodes(const struct expr *expr)
{
	size_t count = 1;

	for (size_t i = 0; i < COUNT_OF(expr->operands) && expr->operands[i]; i++)
		count += count_nodes(expr->operands[i]);
	return count;
}

static const struct expr *value_equal(struct compiler *compiler, struct operand probed, uint64_t wanted)
{
	const struct expr *value = operand_value(compiler, probed).node;

	return node_binary(compiler->arena, EXPR_EQUAL, INT_TYPE, value,
			   node_constant(compiler->arena, value->type, wanted));
}

static const struct expr *bits_equal(struct compiler *compiler, struct operand place, uint32_t offset, uint8_t bits,
				     uint64_t wanted)
{
	place = operand_at(place.at, node_offset(compiler->arena, place.node, offset), ULONG_TYPE);
	place.bit_size = bits % 64;
	return value_equal(compiler, place, wanted);
}

static const struct expr *ip6_equal(struct compiler *compiler, struct operand probed, const uint64_t halves[2])
{
	if (count_nodes(probed.node) > REPEATED_NODES_MAX) {
		compiler_fail(compiler, probed.at, "the argument of ip6() is too complex to compare");
		return operand_invalid(compiler).node;
	}
	return node_binary(compiler->arena, EXPR_AND, INT_TYPE, bits_equal(compiler, probed, 0, 64, halves[0]),
			   bits_equal(compiler, probed, 8, 64, halves[1]));
}

static const struct expr *refuse_address(struct compiler *compiler, struct operand literal, const char *example)
{
	compiler_fail(compiler, literal.at, "expected an address such as \"%s\"", example);
	return operand_invalid(compiler).node;
}

const struct expr *literal_equal(struct compiler *compiler, struct operand probed, struct operand literal)
{
	uint64_t address[2] = { 0 };

	switch (probed.display) {
	case DISPLAY_IP4:
		if (inet_pton(AF_INET, literal.literal, address) != 1)
			return refuse_address(compiler, literal, "192.0.2.1");
		return value_equal(compiler, probed, address[0]);
	case DISPLAY_IP6:
		if (inet_pton(AF_INET6, literal.literal, address) != 1)
			return refuse_address(compiler, literal, "2001:db8::1");
		return ip6_equal(compiler, probed, address);
	case DISPLAY_MAC:
		if (literal.length >= sizeof("00:00:00:00:00:00") ||
		    !ether_aton_r(literal.literal, (struct ether_addr *)address))
			return refuse_address(compiler, literal, "02:00:5e:10:00:01");
		return bits_equal(compiler, probed, 0, ETH_ALEN * 8, address[0]);
	case DISPLAY_BY_TYPE:
		return string_equal(compiler, probed, literal);
	default:
		return literal_match(compiler, probed, literal);
	}
}

const struct expr *literal_match(struct compiler *compiler, struct operand probed, struct operand pattern)
{
	struct wildcard *wildcard = arena_new(compiler->arena, struct wildcard);
	struct operand string;
	struct error *error;

	if (probed.display != DISPLAY_BY_TYPE)
		compiler_fail(compiler, probed.at, "this becomes text only when it is printed, so it is not a string");
	if (pattern.kind != OPERAND_LITERAL) {
		compiler_fail(compiler, pattern.at, "~ needs a wildcard in double quotes on its right");
		return operand_invalid(compiler).node;
	}
	string = operand_string(compiler, probed);
	error = wildcard_compile(pattern.literal, wildcard);
	if (error)
		compiler_fail(compiler, pattern.at, "%s", error_to_text(error, compiler->arena));
	return string_test(compiler, string, (struct expr){ .op = EXPR_STRING_MATCH, .wildcard = wildcard });
}
