#include <math.h>

#include "type/codec.h"
#include "type/errno.h"
#include "type/print.h"
#include "type_sample.h"

static bool put_handler(void *context, struct buffer *out, uint64_t address)
{
	put_text(out, "on_event");
	return true;
}

/* Also asserts that the type prints the same after a trip through the codec. */
static void assert_prints(const struct type *type, const void *bytes, const char *text, const char *json)
{
	cleanup_buffer struct buffer encoded = { 0 };
	struct arena arena = { 0 };
	const struct type *forms[2] = { type };
	struct cursor cursor;

	type_encode(&encoded, type);
	cursor = cursor_over(encoded.bytes, encoded.size);
	forms[1] = type_decode(&cursor, &arena);
	assert_non_null(forms[1]);
	assert_int_equal(cursor.left, 0);
	for (size_t i = 0; i < COUNT_OF(forms); i++) {
		cleanup_buffer struct buffer out = { 0 };

		value_put_text(&out, forms[i], bytes, false, &(struct code_namer){ .put_name = put_handler });
		assert_string_equal(buffer_text(&out), text);
		out.size = 0;
		value_put_json(&out, forms[i], bytes);
		assert_string_equal(buffer_text(&out), json);
	}
	arena_free(&arena);
}

static void prints_a_struct(void **state)
{
	struct sample sample = { .a = -1,
				 .flags = 16,
				 .name = "eth\n",
				 .mode = 0644,
				 .color = RED,
				 .handler = (void *)0x1000,
				 .low = -3,
				 .high = 4000 };

	assert_prints(type_library_get(*state, ID_SAMPLE), &sample,
		      "{a=-1, flags=0x10, name=\"eth\\n\", mode=0644, raw=<a4 01>, color=RED, next=NULL, "
		      "handler=on_event, low=-3, high=4000}",
		      "{\"a\":-1,\"flags\":16,\"name\":\"eth\\n\",\"mode\":420,\"raw\":[164,1],\"color\":-1,"
		      "\"next\":\"0x0\",\"handler\":\"0x1000\",\"low\":-3,\"high\":4000}");
}

static void prints_scalars(void **state)
{
	const struct type wide = { .kind = TYPE_INT, .name = "__int128", .size = 16, .is_signed = true };
	const struct type real = { .kind = TYPE_FLOAT, .name = "double", .size = 8 };
	const struct type truth = { .kind = TYPE_BOOL, .name = "bool", .size = 1 };
	const char *big = "-1267650600228229401496703205376";

	assert_prints(type_library_get(*state, ID_ACCESS), &(int){ READ | RUN }, "READ|RUN", "9");
	assert_prints(type_library_get(*state, ID_ACCESS), &(int){ 5 }, "0x5", "5");
	assert_prints(type_library_get(*state, ID_COLOR), &(int){ 6 }, "6", "6");
	assert_prints(type_library_get(*state, ID_WIDE_ENUM), &(uint64_t){ UINT64_C(1) << 40 }, "FAR", "1099511627776");
	assert_prints(type_integer(8, false), &(uint64_t){ 0x7f2a41c3e001 }, "0x7f2a41c3e001", "139819468709889");
	assert_prints(type_integer(2, true), &(short){ -2 }, "-2", "-2");
	assert_prints(&type_register, &(uint64_t){ 16 }, "0x10", "\"0x10\"");
	assert_prints(&type_char, "a", "'a'", "97");
	assert_prints(&truth, &(bool){ true }, "true", "true");
	assert_prints(&wide, &(__int128){ -((__int128)1 << 100) }, big, big);
	assert_prints(&real, &(double){ 0.1 }, "0.1", "0.1");
	assert_prints(&real, &(double){ NAN }, "nan", "\"nan\"");
}

static void cuts_arrays_in_text_only(void **state)
{
	const int numbers[17] = { [16] = 7 };
	struct arena arena = { 0 };

	assert_prints(type_array_of(&arena, type_integer(4, true), 17), numbers,
		      "[0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, ...]", "[0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,7]");
	assert_prints(type_array_of(&arena, &type_char, 2), "abc", "\"ab\"", "\"ab\"");
	arena_free(&arena);
}

static void keeps_json_keys_apart(void **state)
{
	const struct member items[] = { { "a", &type_char, 0, 0 },
					{ "a", &type_char, 8, 0 },
					{ NULL, &type_char, 16, 0 },
					{ "outside", &type_char, 24, 0 } };
	const struct type odd = { .kind = TYPE_STRUCT, .name = "struct odd", .size = 3, .members = { items, 4 } };

	assert_prints(&odd, "abc", "{a='a', a='b', 'c'}", "{\"a\":97,\"a#1\":98,\"#2\":99}");
}

static bool decodes_and_prints(const char *encoded, size_t size)
{
	cleanup_buffer struct buffer out = { 0 };
	struct cursor cursor = cursor_over(encoded, size);
	struct arena arena = { 0 };
	const struct type *type = type_decode(&cursor, &arena);

	if (type) {
		cleanup_free void *bytes = xcalloc(1, MAX(type->size, 1));

		value_put_text(&out, type, bytes, false, NULL);
		value_put_json(&out, type, bytes);
		type_put_declaration(&out, type, "x");
	}
	arena_free(&arena);
	return type;
}

static void survives_damaged_encodings(void **state)
{
	cleanup_buffer struct buffer encoded = { 0 };
	size_t refused = 0;

	type_encode(&encoded, type_library_get(*state, ID_SAMPLE));
	for (size_t i = 0; i < encoded.size; i++) {
		char original = encoded.bytes[i];

		assert_false(decodes_and_prints(encoded.bytes, i));
		for (int value = 0; value < 256; value += value < 18 ? 1 : 79) {
			encoded.bytes[i] = (char)value;
			refused += !decodes_and_prints(encoded.bytes, encoded.size);
		}
		encoded.bytes[i] = original;
	}
	assert_true(refused > encoded.size);
}

static void refuses_types_that_print_for_too_long(void **state)
{
	cleanup_buffer struct buffer encoded = { 0 };
	struct member items[64];
	const struct type overlay = { .kind = TYPE_UNION, .name = "union u", .size = 1, .members = { items, 64 } };
	const struct type *deep = &type_char;
	struct arena arena = { 0 };

	for (size_t i = 0; i < COUNT_OF(items); i++) {
		items[i] = (struct member){ .name = "m", .type = &type_char };
		deep = type_array_of(&arena, deep, 1);
	}
	type_encode(&encoded, type_array_of(&arena, &overlay, 1 << 20));
	assert_false(decodes_and_prints(encoded.bytes, encoded.size));
	encoded.size = 0;
	type_encode(&encoded, deep);
	assert_false(decodes_and_prints(encoded.bytes, encoded.size));
	arena_free(&arena);
}

static void knows_errnos(void **state)
{
	assert_string_equal(errno_name(22), "EINVAL");
	assert_string_equal(errno_name(512), "ERESTARTSYS");
	assert_int_equal(errno_by_name("ENOTSUPP"), 524);
	assert_int_equal(errno_by_name("EWOULDBLOCK"), 11);
	assert_int_equal(errno_by_name("ENOPE"), 0);
	assert_null(errno_name(0));
	assert_null(errno_name(MAX_ERRNO));
	assert_int_equal(value_errno(type_integer(4, true), &(int){ -22 }), 22);
	assert_int_equal(value_errno(type_integer(4, false), &(int){ -22 }), 0);
	assert_int_equal(value_errno(type_library_get(*state, ID_NEXT), &(long){ -4095 }), 4095);
	assert_int_equal(value_errno(type_library_get(*state, ID_NEXT), &(long){ -4096 }), 0);
	assert_int_equal(value_errno(&type_register, &(uint64_t){ 0xffffffea }), 22);
	assert_int_equal(value_errno(&type_register, &(uint64_t){ 0xffff8880ffffffea }), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		sample_test(prints_a_struct),
		sample_test(prints_scalars),
		cmocka_unit_test(cuts_arrays_in_text_only),
		cmocka_unit_test(keeps_json_keys_apart),
		sample_test(survives_damaged_encodings),
		cmocka_unit_test(refuses_types_that_print_for_too_long),
		sample_test(knows_errnos),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
