#include "render/event/path.h"
#include "toy_kernel.h"
#include "unit.h"

static struct branch branches[] = {
	{ TRACED + 0x10, TRACED + 0x40, BRANCH_JCC, MISPREDICTED, .cycles = 12, .after_gap = true },
	{ TRACED + 0x44, CALLEE, .kind = BRANCH_IND_CALL },
	{ CALLEE + 8, 0, BRANCH_RETURN, PREDICTED, .depth = 1 },
};
static const struct path path = {
	.source = SOURCE_LBR,
	.flaw = "cut",
	.branches = { .items = branches, .count = COUNT_OF(branches) },
};

static int set_up(void **state)
{
	static const struct inline_frame site = { "traced", "mm/a.c", 9, NULL };
	struct catalog *catalog = toy_kernel(NULL);

	catalog_add_line(catalog, TRACED, &(struct source_line){ .file = "mm/a.c", .line = 1 });
	catalog_add_line(catalog, TRACED + 0x10,
			 &(struct source_line){ .file = "mm/a.c", .line = 3, .text = "if (\033)" });
	catalog_add_line(catalog, TRACED + 0x40, &(struct source_line){ .file = "mm/a.c", .line = 7 });
	catalog_add_line(catalog, TRACED + 0x44,
			 &(struct source_line){ "lock", "b.h", .line = 2, .inlined = &site, .inlined_count = 1 });
	*state = catalog;
	return 0;
}

static int tear_down(void **state)
{
	catalog_free(*state);
	return 0;
}

static void text_is_aligned_and_escaped(void **state)
{
	cleanup_buffer struct buffer out = { 0 };

	path_put_text(&out, *state, &(struct style){ 0 }, &path);
	assert_string_equal(buffer_text(&out), "  path  LBR, cut\n"
					       "    ...   branches missing\n"
					       "    jcc   traced+0x10   mm/a.c:3 -> +0x40 :7  12 cyc miss  if (\\x1b)\n"
					       "    call* traced+0x44   mm/a.c:9 -> callee  in lock\n"
					       "      ret   callee+0x8           -> ?\n");
}

static void a_narrow_terminal_loses_directories(void **state)
{
	cleanup_buffer struct buffer out = { 0 };

	path_put_text(&out, *state, &(struct style){ .columns = 54 }, &path);
	assert_non_null(strstr(buffer_text(&out), "traced+0x10   a.c:3 -> +0x40 :7  12 cyc miss\n          if ("));
}

static void colour_moves_no_column(void **state)
{
	cleanup_buffer struct buffer plain = { 0 }, coloured = { 0 }, stripped = { 0 };

	path_put_text(&plain, *state, &(struct style){ 0 }, &path);
	path_put_text(&coloured, *state, &(struct style){ .colour = true }, &path);
	assert_true(coloured.size > plain.size);
	for (const char *next = buffer_text(&coloured); *next; next++) {
		if (*next == '\033')
			next += strcspn(next, "m");
		else
			put_char(&stripped, *next);
	}
	assert_string_equal(buffer_text(&stripped), buffer_text(&plain));
}

static void json_leaves_out_what_is_unknown(void **state)
{
	cleanup_buffer struct buffer out = { 0 };
	const char *json;

	path_put_json(&out, *state, &path);
	json = buffer_text(&out);
	assert_non_null(
		strstr(json, "{\"source\":\"lbr\",\"complete\":false,\"flaw\":\"cut\",\"entries\":[{\"from\":{"));
	assert_non_null(strstr(json, "\"kind\":\"jcc\",\"depth\":0,\"cycles\":12,\"mispredicted\":true,\"gap\":true}"));
	assert_non_null(strstr(json, "\"function\":\"lock\",\"file\":\"b.h\",\"line\":2,"
				     "\"inlined\":[{\"function\":\"traced\",\"file\":\"mm/a.c\",\"line\":9}]}"));
	assert_non_null(strstr(json, "{\"from\":{\"addr\":\"0xffffffff81006008\",\"symbol\":\"callee\",\"offset\":8},"
				     "\"kind\":\"return\",\"depth\":1,\"mispredicted\":false}]}"));
}

static void frames_show_the_line_of_the_call(void **state)
{
	static const uint64_t frames[] = { TRACED, TRACED + 0x45, NAMELESS };
	cleanup_buffer struct buffer out = { 0 };

	stack_put_text(&out, *state, &(struct style){ 0 }, "stack", frames, COUNT_OF(frames));
	assert_string_equal(buffer_text(&out), "  stack traced              mm/a.c:1\n"
					       "        traced+0x45         mm/a.c:9  in lock\n"
					       "        0xffffffff8101e000\n");
	out.size = 0;
	stack_put_json(&out, *state, frames, COUNT_OF(frames));
	assert_non_null(strstr(buffer_text(&out), "\"offset\":69,\"function\":\"lock\""));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(text_is_aligned_and_escaped),
		cmocka_unit_test(a_narrow_terminal_loses_directories),
		cmocka_unit_test(colour_moves_no_column),
		cmocka_unit_test(json_leaves_out_what_is_unknown),
		cmocka_unit_test(frames_show_the_line_of_the_call),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
