/* The front end of expressions. This file's own compiler is the oracle for values and types. */
#include <errno.h>

#include "expr_sample.h"

#pragma GCC diagnostic ignored "-Wparentheses"
#pragma GCC diagnostic ignored "-Wsign-compare"
#pragma GCC diagnostic ignored "-Wtype-limits"

static struct type_library *library;
static struct arena arena;

static struct expression compiled(const char *text)
{
	struct expression expression;

	assert_ok(sample_compile(library, text, USE_VALUE, &arena, &expression));
	assert_true(sample_emit(&expression));
	return expression;
}

static struct error *failure(const char *text, enum expr_use use)
{
	struct expression expression;

	return sample_compile(library, text, use, &arena, &expression);
}

static void assert_type(const char *text, size_t size, bool is_signed)
{
	const struct type *type = compiled(text).type;

	if (type->size != size || type->is_signed != is_signed)
		fail_msg("%s has type %s", text, type->name);
}

static void assert_constant(const char *text, uint64_t value)
{
	const struct expr *root = compiled(text).root;

	if (root->op != EXPR_CONSTANT || root->value != value)
		fail_msg("%s is %#lx, not %#lx", text, root->value, value);
}

#define typed_as_c(...) assert_type(#__VA_ARGS__, sizeof(__VA_ARGS__), (__typeof__(__VA_ARGS__))-1 < 0)
#define same_as_c(...) (assert_constant(#__VA_ARGS__, (uint64_t)(__VA_ARGS__)), typed_as_c(__VA_ARGS__))

// NOLINTBEGIN(bugprone-*,misc-redundant-expression,performance-no-int-to-ptr,readability-*,clang-analyzer-*,cert-*)
static void computes_constants_as_c(void **state)
{
	same_as_c(2147483647);
	same_as_c(2147483648);
	same_as_c(0x80000000);
	same_as_c(0x100000000);
	same_as_c(0xffffffffffffffff);
	same_as_c(017u + 0b101 + 1LL);
	same_as_c('a' + '\n' + '\x41' + '\101' + '\'');
	same_as_c(1 + 2 * 3 << 2 > 5 == 1 & 3 ^ 4 | 8);
	same_as_c(10 - 3 - 2 || 0 && 0);
	same_as_c(-7 / 2 * 10 + -7 % 2);
	same_as_c(-7 / 2u);
	same_as_c(-1 < 1u);
	same_as_c(-1L < 1u);
	same_as_c(-16 >> 2UL);
	same_as_c(!~0 - ~(uint8_t)1);
	same_as_c((signed char)200 + (long unsigned int)(short)70000);
	same_as_c((_Bool)256);
	same_as_c(0 ? 1u : 0 ? 2 : -1);
	same_as_c(RED * PINK - ENOENT);
	same_as_c(sizeof(struct sample) + sizeof(int *[3]) + sizeof(int(*)[3]) + sizeof "abc" + sizeof(void));
	same_as_c((long)&((const struct sample *)0)[2].raw[1]);
	same_as_c((int *)16 - (3 + (int *)32));
	same_as_c((long)((void *)8 + 1));
}

static void types_variables_as_c(void **state)
{
	struct sample s, *p;
	unsigned short tid;
	int n;

	typed_as_c(tid);
	typed_as_c(-tid);
	typed_as_c(n + p->flags);
	typed_as_c(p->low << 1L);
	typed_as_c(n ? s.raw[0] : tid);
	typed_as_c(p->next - p);
	typed_as_c(+p->color);
	typed_as_c(+(enum access)n);
	same_as_c(sizeof p->name + sizeof(p->name + 0) + sizeof(p)->raw + sizeof *p);
}
// NOLINTEND(bugprone-*,misc-redundant-expression,performance-no-int-to-ptr,readability-*,clang-analyzer-*,cert-*)

static void extends_c(void **state)
{
	assert_constant("1.5s + 1ms + 10us + 10µs + 1ns", 1501020001);
	assert_type("1ms", 8, true);
	assert_constant("ntohs(0x11234) + ntohl(1)", 0x1003412);
	assert_constant("(void __user *)-2 == -ENOENT", 1);
	assert_constant("ip4(0x0100000a) == \"10.0.0.1\"", 1);
	assert_constant("FAR", UINT64_C(1) << 40);
	assert_constant("sizeof(1 / 0) + sizeof(*forward)", 4 + sizeof(struct sample));
	assert_type("$tid", 4, true);
	assert_int_equal(compiled("reg + 1").type->style, NUMBER_PLAIN);
}

static void knows_what_it_needs(void **state)
{
	assert_int_equal(compiled("s.raw[1] + pid + (comm == \"sh\") + sizeof(p->a + retval)").needs, 0);
	assert_int_equal(compiled("&p->a").needs, 0);
	assert_int_equal(compiled("retval < 0 && duration > 1ms").needs, NEEDS_EXIT | NEEDS_DURATION);
	assert_int_equal(compiled("p->a").needs, NEEDS_MEMORY);
	assert_int_equal(compiled("*p").needs, NEEDS_MEMORY);
	assert_int_equal(compiled("path").needs, NEEDS_MEMORY);
	assert_int_equal(compiled("\"x\" != path").needs, NEEDS_MEMORY);
}

static void gives_shapes(void **state)
{
	static const struct {
		const char *text;
		enum expr_shape shape;
		enum expr_display display;
		uint32_t size, limit;
	} cases[] = {
		{ "*forward", SHAPE_OBJECT, DISPLAY_BY_TYPE, sizeof(struct sample), 0 },
		{ "p->name", SHAPE_OBJECT, DISPLAY_BY_TYPE, 8, 0 },
		{ "wide", SHAPE_OBJECT, DISPLAY_BY_TYPE, 16, 0 },
		{ "path + 1", SHAPE_STRING, DISPLAY_BY_TYPE, 8, 0 },
		{ "rest", SHAPE_STRING, DISPLAY_BY_TYPE, 8, 0 },
		{ "str(reg, 2 * 3)", SHAPE_STRING, DISPLAY_BY_TYPE, 8, 6 },
		{ "str(p->name, 99)", SHAPE_STRING, DISPLAY_BY_TYPE, 8, 8 },
		{ "hex(path)", SHAPE_SCALAR, DISPLAY_HEX, 8, 0 },
		{ "hex(n) + 1", SHAPE_SCALAR, DISPLAY_BY_TYPE, 4, 0 },
		{ "hex(data, 20)", SHAPE_OBJECT, DISPLAY_HEX, 20, 0 },
		{ "ip4(&p->flags)", SHAPE_SCALAR, DISPLAY_IP4, 4, 0 },
		{ "ip6(wide)", SHAPE_OBJECT, DISPLAY_IP6, 16, 0 },
		{ "mac(p->name)", SHAPE_OBJECT, DISPLAY_MAC, 6, 0 },
		{ "sym(p->handler)", SHAPE_SCALAR, DISPLAY_SYMBOL, 8, 0 },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct expression got = compiled(cases[i].text);

		if (got.shape != cases[i].shape || got.display != cases[i].display || got.type->size != cases[i].size ||
		    got.string_limit != cases[i].limit)
			fail_msg("%s has the wrong shape", cases[i].text);
	}
}

static void says_what_is_wrong_in_the_first_line(void **state)
{
	static const char *const cases[][2] = {
		{ "", "expected a value" },
		{ "(n", "expected ')'" },
		{ "n = 1", "did you mean ==?" },
		{ "p.a", "use -> instead of ." },
		{ "s->a", "use . instead of ->" },
		{ "p->mod", "did you mean mode" },
		{ "retvl", "did you mean retval?" },
		{ "O_RDONLY", "macro" },
		{ "GREN", "did you mean GREEN" },
		{ "-ENOENTT", "did you mean ENOENT" },
		{ "comm == bash", "double quotes" },
		{ "comm == 'b'", "double quotes" },
		{ "(struct sampel *)p", "did you mean sample?" },
		{ "(sample *)p", "did you mean struct sample?" },
		{ "(umod_t)n", "did you mean umode_t?" },
		{ "(short long)n", "do not make a type" },
		{ "ntoh(n)", "did you mean ntohs" },
		{ "n % (1 - 1)", "division by zero" },
		{ "wide + 1", "can only be printed" },
		{ "*data", "cast it first" },
		{ "&p->low", "a bit-field has no address" },
		{ "p + p", "cannot add two pointers" },
		{ "n == \"x\"", "'int' is not a string" },
		{ "path ~ path", "needs a wildcard" },
		{ "str(path, n)", "must be a constant" },
		{ "ip4(p)", "address of 4 bytes" },
		{ "ip6(data) == \"1.2.3.4\"", "2001:db8::1" },
		{ "09", "octal" },
		{ "path == \u201cx\u201d", "type a plain \"" },
		{ "\u22121", "type a plain -" },
		{ "1.5", "not an integer" },
		{ "18446744073709551616", "64 bits" },
		{ "path == \"x", "never closed" },
		{ "*(char (*)[5000])data", "at most 4096" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_error(failure(cases[i][0], USE_VALUE), cases[i][1]);
	assert_error(failure("*p", USE_CONDITION), "name one of its members");
	assert_error(failure("path", USE_NUMBER), "expected an integer");
	assert_error(expr_compile("retval", &(struct expr_scope){ 0 }, USE_VALUE, &arena, &(struct expression){ 0 }),
		     "returns nothing");
}

static const char *repeated(const char *before, size_t count, const char *middle, const char *after)
{
	cleanup_buffer struct buffer text = { 0 };

	for (size_t i = 0; i <= 2 * count; i++)
		put_text(&text, i < count ? before : i == count ? middle : after);
	return arena_strdup(&arena, buffer_text(&text));
}

static void assert_excerpt(struct error *error, const char *part)
{
	assert_true(error && strstr(error->excerpt, part));
	error_free(error);
}

static void puts_the_caret_under_the_spot(void **state)
{
	assert_excerpt(failure("p->zzzzzz > 1", USE_VALUE), "  p->zzzzzz > 1\n     ^");
	assert_excerpt(failure("1µs\t+ @", USE_VALUE), "  1µs\\t+ @\n         ^");
	assert_excerpt(failure("path == \"日本\" @", USE_VALUE), "@\n                 ^");
	assert_excerpt(failure(repeated("n+", 99, "@", "+n"), USE_VALUE),
		       arena_printf(&arena, "  ...%s...\n%65s^", repeated("n+", 29, "n+@+", "n+"), ""));
}

static void enforces_its_limits(void **state)
{
	static const char *const nestings[][2] = {
		{ "(", ")" },	{ "!", "" },	 { "(int)", "" },  { "sizeof ", "" },
		{ "n?n:", "" }, { "hex(", ")" }, { "path[", "]" },
	};

	for (size_t i = 0; i < COUNT_OF(nestings); i++) {
		compiled(repeated(nestings[i][0], EXPR_NESTING_MAX, "n", nestings[i][1]));
		assert_error(failure(repeated(nestings[i][0], EXPR_NESTING_MAX + 1, "n", nestings[i][1]), USE_VALUE),
			     "at most 64 levels");
	}
	compiled(repeated("n<", EXPR_LENGTH_MAX / 2 - 1, "1L", ""));
	assert_error(failure(repeated("n<", EXPR_LENGTH_MAX / 2, "n", ""), USE_VALUE), "at most 4096 bytes");
	compiled(arena_printf(&arena, "comm == \"%300s\"", ""));
	assert_error(failure(arena_printf(&arena, "path == \"%300s\"", ""), USE_VALUE), "at most 254 bytes");
	assert_error(failure(repeated("ip6(data+(", 20, "n", "))==\"::1\""), USE_VALUE), "too complex");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(computes_constants_as_c),
		cmocka_unit_test(types_variables_as_c),
		cmocka_unit_test(extends_c),
		cmocka_unit_test(knows_what_it_needs),
		cmocka_unit_test(gives_shapes),
		cmocka_unit_test(says_what_is_wrong_in_the_first_line),
		cmocka_unit_test(puts_the_caret_under_the_spot),
		cmocka_unit_test(enforces_its_limits),
	};
	int failed;

	library = type_library_new(sample_btf(), NULL);
	failed = cmocka_run_group_tests(tests, NULL, NULL);
	arena_free(&arena);
	type_library_free(library);
	return failed;
}
