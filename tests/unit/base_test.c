#include <inttypes.h>

#include "base/cursor.h"
#include "base/escape.h"
#include "base/table.h"
#include "base/text.h"
#include "base/wrap.h"
#include "unit.h"

#define assert_writes(expected, function, ...)                                                                         \
	do {                                                                                                           \
		cleanup_buffer struct buffer out_ = { 0 };                                                             \
		function(&out_, __VA_ARGS__);                                                                          \
		assert_string_equal(buffer_text(&out_), expected);                                                     \
	} while (0)

static void numbers_match_printf(void **state)
{
	char expected[32];

	for (uint64_t power = 1, i = 0; i < 64 + 20; i++, power = i < 64 ? 1ULL << i : i == 64 ? 1 : power * 10) {
		for (uint64_t value = power - 1; value != power + 2; value++) {
			(void)snprintf(expected, sizeof(expected), "%" PRIu64, value);
			assert_writes(expected, put_unsigned, value);
			(void)snprintf(expected, sizeof(expected), "%" PRId64, (int64_t)-value);
			assert_writes(expected, put_signed, (int64_t)-value);
			(void)snprintf(expected, sizeof(expected), "0x%" PRIx64, value);
			assert_writes(expected, put_hex, value);
		}
	}
}

static void durations_have_three_digits(void **state)
{
	assert_writes("999ns", put_duration, 999);
	assert_writes("1.05us", put_duration, 1050);
	assert_writes("12.3ms", put_duration, 12345678);
	assert_writes("5000s", put_duration, 5000000000000);
}

static void hostile_text_is_escaped(void **state)
{
	assert_writes("a\\n\\x1b[0m\\xff\xc3\xa9\"\\xc2\\x9b", put_safe, "a\n\x1b[0m\xff\xc3\xa9\"\xc2\x9b");
	assert_writes("\"a\\n\\u001b\\\\xff\xc3\xa9\\\"\\u202e\"", put_json, "a\n\x1b\xff\xc3\xa9\"\xe2\x80\xae");
	assert_writes("\\xc0\\x80\\xed\\xa0\\x80\\xe2\\x82", put_safe, "\xc0\x80\xed\xa0\x80\xe2\x82");
	assert_writes("\"\\\\\\\"\"", put_quoted, "\\\"", 2);
}

static void cursor_reads_back_and_stops_at_the_end(void **state)
{
	cleanup_buffer struct buffer out = { 0 };

	put_varint(&out, UINT64_MAX);
	put_string(&out, NULL);
	put_string(&out, "text");
	for (size_t size = 0; size <= out.size; size++) {
		struct cursor cursor = cursor_over(out.bytes, size);
		uint64_t number = cursor_varint(&cursor);
		const char *none = cursor_string(&cursor), *text = cursor_string(&cursor);

		assert_null(none);
		assert_int_equal(cursor.failed, size < out.size);
		assert_true(cursor.failed ? !text : number == UINT64_MAX && text_equal(text, "text"));
	}
}

static void table_keeps_entries_across_removals(void **state)
{
	cleanup(table_free) struct table table = { 0 };
	static char values[1000];

	for (uint64_t key = 0; key < 1000; key++)
		table_put(&table, key << 20, &values[key]);
	for (uint64_t key = 0; key < 1000; key += 3)
		assert_ptr_equal(table_remove(&table, key << 20), &values[key]);
	for (uint64_t key = 0; key < 1000; key++)
		assert_ptr_equal(table_get(&table, key << 20), key % 3 ? &values[key] : NULL);
	assert_int_equal(table.count, 666);
}

static void globs_and_lists(void **state)
{
	cleanup(arena_free) struct arena arena = { 0 };
	cleanup_vec string_vec items = { 0 };

	split_list(" tcp_* , udp_rc?,,", &arena, &items);
	assert_int_equal(items.count, 2);
	assert_true(glob_match_any(&items, "tcp_"));
	assert_true(glob_match_any(&items, "udp_rcv"));
	assert_false(glob_match_any(&items, "udp_rcv2"));
	assert_false(glob_match("tcp", "tcp_rcv"));
}

static void nearest_names_come_first(void **state)
{
	static const char *const names[] = { "vfs_readv", "schedule", "vfs_read", "vfs_write" };
	struct nearest nearest = { .wanted = "vfs_red" };
	cleanup_free char *question = NULL;

	for (size_t i = 0; i < COUNT_OF(names); i++)
		nearest_offer(&nearest, names[i]);
	question = nearest_question(&nearest);
	assert_string_equal(question, "did you mean vfs_read or vfs_readv?");
}

static void put_in_20_columns(struct buffer *out, const char *text)
{
	put_text(out, text);
	wrap_lines(out, 0, 20, 2);
}

static void lines_break_between_words(void **state)
{
	assert_writes("exactly twenty wide.\n\nnext\n", put_in_20_columns, "exactly twenty wide.\n\nnext\n");
	assert_writes("f(first=1, b=2,\n  c=3 + 4) = 0\n", put_in_20_columns, "f(first=1, b=2, c=3 + 4) = 0\n");
	assert_writes("open(a=1,\n  name=\"a b, c d e f g h\")", put_in_20_columns,
		      "open(a=1, name=\"a b, c d e f g h\")");
	assert_writes("a_word_that_is_longer_than_that\n  b", put_in_20_columns, "a_word_that_is_longer_than_that b");
	assert_writes("\033[1mbold\033[0m µµµµµµµµµµ fits\n  not", put_in_20_columns,
		      "\033[1mbold\033[0m µµµµµµµµµµ fits not");
	assert_writes("日本語日本語日本 two\n  each", put_in_20_columns, "日本語日本語日本 two each");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_match_printf),
		cmocka_unit_test(durations_have_three_digits),
		cmocka_unit_test(hostile_text_is_escaped),
		cmocka_unit_test(cursor_reads_back_and_stops_at_the_end),
		cmocka_unit_test(table_keeps_entries_across_removals),
		cmocka_unit_test(lines_break_between_words),
		cmocka_unit_test(globs_and_lists),
		cmocka_unit_test(nearest_names_come_first),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
