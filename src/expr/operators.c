#include "expr/operators.h"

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

static const struct expr *literal_match(struct compiler *compiler, struct operand probed, struct operand pattern)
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

/* `probed` is a string, or the result of ip4(), ip6() or mac(). */
static const struct expr *literal_equal(struct compiler *compiler, struct operand probed, struct operand literal)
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
