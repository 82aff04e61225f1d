#include "analyze/path/fold.h"
#include "render/event/path.h"
#include "toy_kernel.h"
#include "unit.h"

static const struct hop hops[] = {
	{ PERF_BR_COND, TRACED + 0x04, TRACED + 0x40 },
	{ PERF_BR_CALL, TRACED + 0x10, CALLEE },
	{ PERF_BR_COND, TRACED + 0x15, TRACED + 0x0e },
	{ PERF_BR_COND, TRACED + 0x1b, TRACED + 0x40 },
	{ PERF_BR_RET, TRACED + 0x41, CALLER },
	{ PERF_BR_COND, TRACED + 0x28, TRACED + 0x40 },
	{ 0 },
};

static void add_lines(struct catalog *catalog)
{
	static const struct inline_frame loop = { "traced", "mm/a.c", 15, "while (more())" };
	static const struct inline_frame check = { "traced", "mm/a.c", 16, "return check();" };
	static const struct {
		uint64_t offset;
		struct source_line line;
	} lines[] = {
		{ 0x00, { "traced", "mm/a.c", "b = 2;", .line = 11 } },
		{ 0x01, { "traced", "mm/a.c", "a = 1;", .line = 10 } },
		{ 0x02, { "traced", "mm/a.c", "return 0;", .line = 13 } },
		{ 0x03, { "traced", "mm/a.c", "b = 2;", .line = 11 } },
		{ 0x04, { "traced", "mm/a.c", "if (a)", .line = 12 } },
		{ 0x0a, { "traced", "mm/a.c", "a = 1;", .line = 10 } },
		{ 0x10, { "traced", "mm/a.c", "do callee();", .line = 14 } },
		{ 0x15, { "more", "b.h", "return x;", .line = 2, .inlined = &loop, .inlined_count = 1 } },
		{ 0x1b, { "check", "mm/a.c", "if (b)", .line = 3, .inlined = &check, .inlined_count = 1 } },
		{ 0x41, { "traced", "mm/a.c", "}", .line = 17 } },
	};

	for (size_t i = 0; i < COUNT_OF(lines); i++)
		catalog_add_line(catalog, TRACED + lines[i].offset, &lines[i].line);
}

/* What runs of `skipped` and `partly` was hoisted or is shared. The jump at 0x1b passes the rest of them. */
static void add_stray_lines(struct catalog *catalog)
{
	static const struct inline_frame sites[] = {
		{ "traced", "mm/a.c", 10, "plain();" },
		{ "traced", "mm/a.c", 11, "partly();" },
		{ "traced", "mm/a.c", 12, "skipped();" },
	};
	static const struct {
		uint64_t offset;
		struct source_line line;
	} lines[] = {
		{ 0x00, { "plain", "mm/a.c", "a = 1;", .line = 1, .inlined = &sites[0], .inlined_count = 1 } },
		{ 0x01, { "plain", "mm/a.c", "b = 2;", .line = 2, .inlined = &sites[0], .inlined_count = 1 } },
		{ 0x02, { "partly", "mm/a.c", "c = 3;", .line = 4, .inlined = &sites[1], .inlined_count = 1 } },
		{ 0x03, { "skipped", "mm/a.c", "if (d)", .line = 7, .inlined = &sites[2], .inlined_count = 1 } },
		{ 0x04, { "traced", "mm/a.c", "if (a)", .line = 13 } },
		{ 0x24, { "partly", "mm/a.c", "d = 4;", .line = 5, .inlined = &sites[1], .inlined_count = 1 } },
		{ 0x28, { "skipped", "mm/a.c", "if (d)", .line = 7, .inlined = &sites[2], .inlined_count = 1 } },
		{ 0x40, { "skipped", "mm/a.c", "if (d)", .line = 7, .inlined = &sites[2], .inlined_count = 1 } },
		{ 0x41, { "traced", "mm/a.c", "}", .line = 17 } },
	};

	for (size_t i = 0; i < COUNT_OF(lines); i++)
		catalog_add_line(catalog, TRACED + lines[i].offset, &lines[i].line);
}

/* A call whose loop runs `turns` times, as text or JSON. `describe` may be NULL. */
static char *render(struct style style, size_t turns, void (*describe)(struct catalog *catalog), bool as_json)
{
	struct path path = { .source = SOURCE_SOFT, .complete = true, .start = TRACED };
	struct catalog *catalog = toy_kernel(hops);
	cleanup_vec executed_vec instructions = { 0 };
	struct buffer out = { 0 };

	if (describe)
		describe(catalog);
	for (size_t i = 1; i <= turns; i++) {
		vec_push(&path.branches, (struct branch){ TRACED + 0x10, CALLEE, BRANCH_REL_CALL, .opaque = true,
							  .comes_back_to = TRACED + 0x15 });
		if (i < turns)
			vec_push(&path.branches, (struct branch){ TRACED + 0x15, TRACED + 0x0e, .kind = BRANCH_JCC });
	}
	vec_push(&path.branches, (struct branch){ TRACED + 0x1b, TRACED + 0x40, .kind = BRANCH_JCC });
	vec_push(&path.branches, (struct branch){ TRACED + 0x41, CALLER + 5, .kind = BRANCH_RETURN });
	path_instructions(catalog, &path, &instructions);
	(as_json ? view_put_json : view_put_text)(&out, catalog, &style, &path, &instructions);
	path_free(&path);
	catalog_free(catalog);
	buffer_text(&out);
	return out.bytes;
}

static size_t occurrences(const char *text, const char *part)
{
	size_t count = 0;

	for (; (text = strstr(text, part)); text++)
		count++;
	return count;
}

static void source_reads_from_top_to_bottom(void **state)
{
	cleanup_free char *text = render((struct style){ .view = VIEW_SOURCE }, 5000, add_lines, false);

	assert_string_equal(text, "  path  software, complete\n"
				  "      traced  mm/a.c\n"
				  "          10  a = 1;\n"
				  "          11  b = 2;\n"
				  "          12  if (a)          not taken\n"
				  "    + repeated 4,999 times\n"
				  "    |     14  do callee();    calls callee\n"
				  "    |     15  while (more())  taken\n"
				  "          14  do callee();    calls callee\n"
				  "          15  while (more())  not taken\n"
				  "          16  return check();\n"
				  "        check  inlined\n"
				  "             3  if (b)        taken\n"
				  "          17  }\n");
}

static void source_leaves_out_inlined_functions_that_were_not_entered(void **state)
{
	cleanup_free char *text = render((struct style){ .view = VIEW_SOURCE }, 1, add_stray_lines, false);

	assert_int_equal(occurrences(text, "plain  inlined"), 1);
	assert_int_equal(occurrences(text, "b = 2;"), 1);
	assert_int_equal(occurrences(text, "partly"), 0);
	assert_int_equal(occurrences(text, "skipped"), 0);
	assert_int_equal(occurrences(text, "17  }"), 1);
}

static void source_without_lines_shows_the_branches(void **state)
{
	cleanup_free char *text = render((struct style){ .view = VIEW_SOURCE }, 1, NULL, false);

	assert_string_equal(text, "  path  software, complete\n"
				  "    traced\n"
				  "      traced+0x4   not taken\n"
				  "      traced+0x10  calls callee\n"
				  "      traced+0x15  not taken\n"
				  "      traced+0x1b  taken\n"
				  "      traced+0x41\n");
}

static void text_is_folded_and_json_is_not(void **state)
{
	for (enum path_view view = VIEW_BRANCHES; view <= VIEW_ASM; view++) {
		cleanup_free char *text = render((struct style){ .view = view }, 100, add_lines, false);
		cleanup_free char *json = render((struct style){ .view = view }, 100, add_lines, true);

		assert_int_equal(occurrences(text, "+ repeated 99 times\n"), 1);
		assert_in_range(occurrences(text, "\n"), 5, 50);
		assert_int_equal(occurrences(json, "\"kind\":\"rel_call\""), 100);
		assert_int_equal(occurrences(json, "\"taken\":true"), view == VIEW_BRANCHES ? 0 : 100);
		assert_int_equal(occurrences(json, "\"taken\":false"), view == VIEW_BRANCHES ? 0 : 2);
	}
}

static void a_deep_path_fits_a_terminal(void **state)
{
	struct catalog *catalog = toy_kernel(hops);
	struct path path = { .source = SOURCE_LBR };

	for (int depth = 0; depth < 60; depth++)
		vec_push(&path.branches,
			 (struct branch){ INTERRUPT + 8, HANDLER + 8, BRANCH_IND_CALL, .cycles = 9, .depth = depth });
	for (unsigned int columns = 80; columns <= 160; columns += 80) {
		cleanup_buffer struct buffer out = { 0 };

		view_put_text(&out, catalog, &(struct style){ .columns = columns }, &path, NULL);
		assert_int_equal(occurrences(buffer_text(&out), "-> rethook_trampoline_handler+0x8  9 cyc"), 60);
		for (const char *line = out.bytes; *line; line += strcspn(line, "\n") + 1)
			assert_in_range(strcspn(line, "\n"), 1, columns);
	}
	path_free(&path);
	catalog_free(catalog);
}

/* Appends what the rows at one level stand for, and returns the row after them. */
static size_t unfold(const struct folded *folded, size_t row, unsigned int level, const u64_vec *keys, u64_vec *out)
{
	while (row < folded->rows.count && folded->rows.items[row].level == level) {
		const struct fold_row *at = &folded->rows.items[row++];
		size_t body = row;

		if (!at->turns)
			vec_push(out, keys->items[at->step]);
		for (size_t i = 0; i < at->turns; i++)
			row = unfold(folded, body, level + 1, keys, out);
	}
	return row;
}

/* Returns the number of rows. */
static size_t assert_folds_losslessly(const u64_vec *keys)
{
	cleanup(folded_free) struct folded folded = fold_steps(keys);
	cleanup_vec u64_vec again = { 0 };

	unfold(&folded, 0, 0, keys, &again);
	assert_int_equal(again.count, keys->count);
	assert_memory_equal(again.items, keys->items, keys->count * sizeof(*keys->items));
	return folded.rows.count;
}

static void nested_loops_are_shown_once(void **state)
{
	cleanup_vec u64_vec keys = { 0 };

	for (int outer = 0; outer < 100; outer++) {
		for (uint64_t step = 0; step < 300; step++)
			vec_push(&keys, 100 + step);
		for (uint64_t step = 0; step < 5000 * 2; step++)
			vec_push(&keys, step % 2);
	}
	assert_int_equal(assert_folds_losslessly(&keys), 1 + 300 + 1 + 2);
}

static void folding_loses_nothing(void **state)
{
	for (uint64_t kinds = 1; kinds <= 4; kinds++) {
		cleanup_vec u64_vec keys = { 0 };

		for (uint64_t i = 0; i < 50000; i++)
			vec_push(&keys, (fold_key(i, kinds) >> 40) % kinds);
		assert_true(assert_folds_losslessly(&keys) < keys.count);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(source_reads_from_top_to_bottom),
		cmocka_unit_test(source_leaves_out_inlined_functions_that_were_not_entered),
		cmocka_unit_test(source_without_lines_shows_the_branches),
		cmocka_unit_test(text_is_folded_and_json_is_not),
		cmocka_unit_test(a_deep_path_fits_a_terminal),
		cmocka_unit_test(nested_loops_are_shown_once),
		cmocka_unit_test(folding_loses_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
