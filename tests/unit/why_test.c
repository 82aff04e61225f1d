#include <errno.h>

#include "analyze/why/explore.h"
#include "analyze/why/unseen.h"
#include "render/event/why.h"
#include "unit.h"
#include "why_samples.h"

#define KERNEL UINT64_C(0xffffffff81000000)
#define why_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

struct bench {
	struct catalog *catalog;
	struct path path;
	executed_vec instructions;
	struct why why;
	const char *choices; /* 'y' or 'n' for each conditional jump */
	bool observes_callees;
};

static uint64_t at(const uint8_t *label)
{
	return KERNEL + ((uintptr_t)label - (uintptr_t)shared_return);
}

static int set_up(void **state)
{
	const struct {
		const char *name;
		const uint8_t *code;
	} functions[] = {
		{ "shared_return", shared_return },
		{ "early_constant", early_constant },
		{ "passes_on", passes_on },
		{ "tail_jumps", tail_jumps },
		{ "allowed", allowed },
		{ "denies", denies },
		{ "copies", copies },
		{ "selects", selects },
		{ "merges", merges },
		{ "loads", loads },
		{ "lends", lends },
		{ "ns_capable", ns_capable },
		{ "needs_admin", needs_admin },
		{ "needs_any", needs_any },
		{ "wraps_check", wraps_check },
		{ "uses_wrapper", uses_wrapper },
		{ "checks_mode", checks_mode },
		{ "walks", walks },
		{ "audits", audits },
		{ "picks_error", picks_error },
		{ "searches", searches },
		{ "complains", complains },
		{ "parses", parses },
		{ "needs_both", needs_both },
		{ "peels", peels },
		{ "exempts", exempts },
		{ "counts", counts },
		{ "helper", helper },
		{ "usercopy", usercopy },
		{ "__stack_chk_fail", protector_failure },
		{ NULL, samples_end },
	};
	struct bench *bench = *state = xcalloc(1, sizeof(*bench));

	bench->catalog = catalog_new();
	catalog_add_session(bench->catalog, &(struct session){ .filter.kinds = BRANCH_ALL });
	for (size_t i = 0; functions[i].name; i++) {
		struct symbol symbol = { .name = functions[i].name, .start = at(functions[i].code) };

		symbol.size = at(functions[i + 1].code) - symbol.start;
		catalog_add_symbol(bench->catalog, &symbol);
		catalog_add_code(bench->catalog, symbol.start, functions[i].code, symbol.size);
	}
	return 0;
}

static int tear_down(void **state)
{
	cleanup_free struct bench *bench = *state;

	catalog_free(bench->catalog);
	path_free(&bench->path);
	vec_free(&bench->instructions);
	why_free(&bench->why);
	return 0;
}

static void walk(struct bench *bench, uint64_t address, int depth, uint64_t caller)
{
	static const enum branch_kind kinds[] = { [FLOW_JCC] = BRANCH_JCC,
						  [FLOW_REL_CALL] = BRANCH_REL_CALL,
						  [FLOW_REL_JMP] = BRANCH_REL_JMP,
						  [FLOW_RETURN] = BRANCH_RETURN };
	struct instruction next = { 0 };

	while (next.flow != FLOW_RETURN) {
		const struct symbol *symbol = catalog_symbol(bench->catalog, address);
		const uint8_t *bytes = catalog_code(bench->catalog, symbol) + (address - symbol->start);
		bool opaque;

		assert_true(instruction_decode(bytes, symbol->start + symbol->size - address, address, &next));
		address += next.size;
		if (next.flow == FLOW_PLAIN || (next.flow == FLOW_JCC && *bench->choices++ == 'n'))
			continue;
		opaque = next.flow == FLOW_REL_CALL && !bench->observes_callees;
		vec_push(&bench->path.branches,
			 (struct branch){ next.address, next.target ?: caller, kinds[next.flow], .depth = depth,
					  .opaque = opaque, .comes_back_to = address });
		if (next.flow != FLOW_REL_CALL)
			address = next.target;
		else if (!opaque)
			walk(bench, next.target, depth + 1, address);
	}
}

static const struct why *ask(struct bench *bench, int64_t result)
{
	struct field field = { .type = type_integer(sizeof(int), true), .role = FIELD_RESULT };
	struct probe probe = { .fields = &field, .field_count = 1 };

	path_instructions(bench->catalog, &bench->path, &bench->instructions);
	why_find(bench->catalog,
		 &(struct event){ .probe = &probe,
				  .call = &(struct call_record){ .phase = PHASE_EXIT },
				  .payload = (const uint8_t *)&result },
		 &bench->path, &bench->instructions, &bench->why);
	return &bench->why;
}

static const struct why *run(struct bench *bench, const uint8_t *function, const char *choices, int64_t result)
{
	bench->choices = choices;
	bench->path.source = SOURCE_LBR;
	bench->path.start = at(function);
	bench->path.branches.count = 0;
	walk(bench, at(function), 0, 0);
	assert_string_equal(bench->choices, "");
	return ask(bench, result);
}

static void assert_answer(const struct why *why, const uint8_t *label, size_t steps, bool certain)
{
	assert_int_equal(why->steps.count, steps);
	assert_int_equal(vec_last(&why->steps)->place.address, at(label));
	assert_int_equal(why->certain, certain);
}

static void checks_that_share_a_return_are_told_apart(void **state)
{
	assert_answer(run(*state, shared_return, "y", -22), shared_first, 1, true);
	assert_answer(run(*state, shared_return, "ny", -22), shared_second, 1, true);
	assert_false(run(*state, shared_return, "nn", 0)->steps.items[0].taken);
}

static void branches_on_the_way_out_decide_nothing(void **state)
{
	assert_answer(run(*state, early_constant, "yyyn", -22), early_test, 1, true);
	assert_answer(run(*state, early_constant, "ynyn", -22), early_test, 1, true);
}

static void an_opaque_callee_is_named(void **state)
{
	const struct why *why = run(*state, passes_on, "y", -22);

	assert_answer(why, passing_call, 1, true);
	assert_string_equal(why->follow->name, "shared_return");
	why = run(*state, denies, "y", -13);
	assert_answer(why, denies_test, 1, true);
	assert_string_equal(why->follow->name, "allowed");
}

static void an_observed_callee_is_entered(void **state)
{
	struct bench *bench = *state;

	bench->observes_callees = true;
	assert_answer(run(bench, passes_on, "nyy", -22), shared_second, 2, true);
	assert_answer(run(bench, tail_jumps, "y", -22), shared_first, 2, true);
	assert_int_equal(bench->why.steps.items[0].place.address, at(tail_jump));
	assert_answer(run(bench, denies, "yy", -13), shared_first, 3, true);
	assert_int_equal(bench->why.steps.items[1].place.address, at(allowed_test));
	assert_null(bench->why.follow);
}

static void a_callee_that_takes_no_probes_is_not_suggested(void **state)
{
	const struct why *why = run(*state, copies, "y", -14);

	assert_answer(why, copies_test, 1, true);
	assert_string_equal(why->steps.items[0].call->name, "usercopy");
	assert_null(why->follow);
}

static void the_result_tells_what_a_conditional_move_chose(void **state)
{
	const struct why *why = run(*state, selects, "", -22);

	assert_false(why->steps.items[0].is_condition);
	assert_string_equal(why->follow->name, "shared_return");
	assert_answer(run(*state, allowed, "", 0), allowed_test, 1, true);
	assert_non_null(strstr(why_note_text(why), "no branch"));
	/* The callee may have returned -1 as well. */
	assert_answer(run(*state, selects, "", -1), selects_test, 1, false);
}

static void what_the_path_does_not_show_is_unsure(void **state)
{
	assert_answer(run(*state, merges, "y", -22), merges_test, 1, false);
	assert_answer(run(*state, loads, "", -5), the_load, 1, false);
	assert_answer(run(*state, lends, "", -5), lending_call, 1, false);
	assert_int_equal(run(*state, shared_return, "y", -5)->steps.count, 0);
}

static void a_gap_or_a_short_window_hides_the_answer(void **state)
{
	struct bench *bench = *state;
	struct branch *branches;

	run(bench, early_constant, "yyyn", -22);
	branches = bench->path.branches.items;
	branches[1].after_gap = true;
	assert_int_equal(ask(bench, -22)->steps.count, 0);
	assert_non_null(strstr(why_note_text(&bench->why), "gap"));
	memmove(branches, branches + 1, --bench->path.branches.count * sizeof(*branches));
	assert_int_equal(ask(bench, -22)->steps.count, 0);
	assert_non_null(strstr(why_note_text(&bench->why), "--branch-source soft"));
}

static void the_line_is_that_of_the_if_around_a_helper(void **state)
{
	static const struct inline_frame callers[] = { { "check", "a.c", 7, "if (IS_ERR(p))" },
						       { "f", "a.c", 30, NULL } };
	struct bench *bench = *state;
	cleanup_buffer struct buffer out = { 0 };

	catalog_add_line(bench->catalog, at(shared_first),
			 &(struct source_line){ "IS_ERR", "err.h", .line = 2, .inlined = callers, .inlined_count = 2 });
	bench->observes_callees = true;
	why_put_text(&out, &(struct style){ 0 }, run(bench, tail_jumps, "y", -22));
	put_char(&out, '{');
	why_put_json(&out, &bench->why);
	assert_non_null(
		strstr(buffer_text(&out), "  why   a.c:7   if (IS_ERR(p))\n  via   tail_jumps+0x5\n{\"why\":{"));
	assert_non_null(strstr(buffer_text(&out), "\"line\":30}],\"taken\":true,\"certain\":true,\"test\":"));
	assert_non_null(strstr(buffer_text(&out), "\"offset\":5,\"call\":\"shared_return\"}]}"));
}

static void put_line(struct bench *bench, const uint8_t *label, uint32_t line, const char *text)
{
	catalog_add_line(bench->catalog, at(label), &(struct source_line){ "f", "a.c", text, .line = line });
}

static void assert_only(const why_step_vec *steps, const uint8_t *label)
{
	assert_int_equal(steps->count, 1);
	assert_int_equal(steps->items[0].place.address, at(label));
}

static void assert_meaning(const struct why *why, const char *text)
{
	cleanup_buffer struct buffer scratch = { 0 };

	assert_string_equal(why_meaning_text(why, &scratch) ?: "", text);
}

static void a_stock_check_is_put_into_words_and_not_entered(void **state)
{
	struct bench *bench = *state;

	assert_null(run(bench, needs_admin, "y", -EPERM)->follow);
	bench->observes_callees = true;
	assert_answer(run(bench, needs_admin, "yy", -EPERM), admin_test, 1, true);
	assert_meaning(&bench->why, "the task lacks CAP_SYS_ADMIN");
	assert_meaning(run(bench, needs_any, "yy", -EPERM), "the task lacks a capability");
	assert_meaning(run(bench, needs_any, "nn", 0), "");
	assert_answer(run(bench, uses_wrapper, "yy", -EPERM), wrapper_test, 1, true);
	assert_meaning(&bench->why, "the task lacks CAP_NET_ADMIN");
}

static void a_capability_that_overrides_is_not_the_answer(void **state)
{
	const struct why *why = run(*state, checks_mode, "nnnn", -EACCES);

	assert_answer(why, mode_test, 1, true);
	assert_only(&why->also, override_test);
	assert_meaning(why, "");
}

static void a_step_on_the_way_to_a_failure_is_not_the_answer(void **state)
{
	assert_answer(run(*state, walks, "nny", -ENOTDIR), directory_test, 1, true);
	assert_answer(run(*state, walks, "ny", -ENOTDIR), directory_test, 1, true);
	assert_answer(run(*state, audits, "nn", -EINVAL), audits_test, 1, true);
}

static void a_branch_that_picks_among_errors_needs_an_earlier_one(void **state)
{
	const struct why *why = run(*state, picks_error, "nn", -ENOENT);

	assert_answer(why, case_test, 1, true);
	assert_only(&why->also, found_test);
}

static void a_switch_that_matched_gives_way_to_the_test_before_it(void **state)
{
	struct bench *bench = *state;

	put_line(bench, case_test, 5, "switch (op) {");
	assert_answer(run(bench, picks_error, "nn", -ENOENT), found_test, 1, false);
	assert_only(&bench->why.also, case_test);
	assert_answer(run(bench, picks_error, "ny", -EINVAL), case_test, 1, true);
}

static void the_end_of_a_loop_gives_way_to_the_furthest_turn(void **state)
{
	struct bench *bench = *state;

	put_line(bench, loop_test, 1, "list_for_each_entry(item, list, node) {");
	put_line(bench, kind_test, 2, "if (item->kind != kind)");
	put_line(bench, cover_test, 4, "if (!item->covered)");
	assert_answer(run(bench, searches, "nnyyn", -EPERM), cover_test, 1, false);
	assert_only(&bench->why.also, loop_test);
	assert_answer(run(bench, searches, "yyyn", -EPERM), loop_test, 1, false);
	assert_only(&bench->why.also, kind_test);
	assert_answer(run(bench, searches, "yyny", 0), cover_test, 1, true);
}

static void without_source_the_end_of_a_loop_is_unsure(void **state)
{
	assert_answer(run(*state, searches, "yyyn", -EPERM), loop_test, 1, false);
}

static void a_last_turn_with_code_of_its_own_ends_its_loop(void **state)
{
	struct bench *bench = *state;

	put_line(bench, peeled_end, 1, "for (; item; item = next) {");
	put_line(bench, turn_test, 2, "if (item->fits)");
	put_line(bench, last_turn_test, 2, "if (item->fits)");
	assert_answer(run(bench, peels, "nnyn", -EPERM), peeled_end, 1, false);
}

static void exemptions_from_a_capability_come_second(void **state)
{
	struct bench *bench = *state;

	put_line(bench, exemption_test, 2, "switch (signal) {");
	assert_answer(run(bench, exempts, "nn", -EPERM), exempts_test, 1, true);
	assert_meaning(&bench->why, "the task lacks CAP_KILL");
	assert_only(&bench->why.also, exemption_test);
}

static void an_earlier_jump_tells_that_a_move_chose_the_error(void **state)
{
	assert_answer(run(*state, counts, "y", -EINVAL), counted_call, 1, true);
}

static void an_int_in_a_whole_register_is_an_error(void **state)
{
	assert_int_equal(result_errno((struct result){ (uint32_t)-ENOTDIR, sizeof(long) }), ENOTDIR);
	assert_int_equal(result_errno((struct result){ -ENOTDIR, sizeof(long) }), ENOTDIR);
	assert_int_equal(result_errno((struct result){ UINT64_C(0xffff8880ffffffec), sizeof(long) }), 0);
}

static void a_callee_that_only_fails_is_not_the_answer(void **state)
{
	assert_answer(run(*state, parses, "ny", -EINVAL), parses_test, 1, true);
	assert_answer(run(*state, complains, "", -EINVAL), complaint, 1, true);
}

static void conditions_that_were_all_needed_are_named(void **state)
{
	struct bench *bench = *state;
	cleanup(why_free) struct why copy = { 0 };
	cleanup_buffer struct buffer out = { 0 };

	put_line(bench, both_first, 1, "if (a &&");
	put_line(bench, both_second, 2, "b)");
	why_copy(&copy, run(bench, needs_both, "nn", -EINVAL));
	assert_int_equal(run(bench, shared_return, "ny", -EINVAL)->also.count, 0);
	why_put_text(&out, &(struct style){ 0 }, &copy);
	assert_string_equal(buffer_text(&out), "  why   a.c:2   b)\n  also  a.c:1   if (a &&\n");
}

static const why_step_vec *candidates_of(struct bench *bench, const uint8_t *function, int code)
{
	why_candidates(bench->catalog, catalog_symbol(bench->catalog, at(function)), code, &bench->why);
	return &bench->why.candidates;
}

static void the_code_alone_gives_candidates(void **state)
{
	struct bench *bench = *state;
	cleanup_buffer struct buffer out = { 0 };

	put_line(bench, shared_first, 9, NULL);
	put_line(bench, shared_second, 3, NULL);
	assert_int_equal(candidates_of(bench, shared_return, EINVAL)->count, 2);
	assert_int_equal(bench->why.candidates.items[0].place.address, at(shared_second));
	assert_int_equal(candidates_of(bench, shared_return, EPERM)->count, 0);
	assert_only(candidates_of(bench, early_constant, EINVAL), early_test);
	assert_only(candidates_of(bench, selects, EPERM), selects_test);
	assert_only(candidates_of(bench, parses, EINVAL), parses_test);
	put_char(&out, '{');
	why_put_json(&out, &bench->why);
	assert_true(starts_with(buffer_text(&out), "{\"why\":{\"certain\":false,\"candidates\":[{"));
}

static void the_code_alone_shows_that_an_error_is_passed_on(void **state)
{
	struct bench *bench = *state;

	assert_true(always_fails_after(bench->catalog, at(passing_call) + arch.call_size, EINVAL, EINVAL));
	assert_false(always_fails_after(bench->catalog, at(passing_call) + arch.call_size, EINVAL, EPERM));
	assert_true(always_fails_after(bench->catalog, at(selects) + 2UL * arch.call_size, EINTR, EPERM));
	assert_false(always_fails_after(bench->catalog, at(lending_call) + arch.call_size, EINVAL, EINVAL));
	assert_false(always_fails_after(bench->catalog, at(protector_failure), EINVAL, EINVAL));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		why_test(checks_that_share_a_return_are_told_apart),
		why_test(branches_on_the_way_out_decide_nothing),
		why_test(an_opaque_callee_is_named),
		why_test(an_observed_callee_is_entered),
		why_test(a_callee_that_takes_no_probes_is_not_suggested),
		why_test(the_result_tells_what_a_conditional_move_chose),
		why_test(what_the_path_does_not_show_is_unsure),
		why_test(a_gap_or_a_short_window_hides_the_answer),
		why_test(the_line_is_that_of_the_if_around_a_helper),
		why_test(a_stock_check_is_put_into_words_and_not_entered),
		why_test(a_capability_that_overrides_is_not_the_answer),
		why_test(a_step_on_the_way_to_a_failure_is_not_the_answer),
		why_test(a_branch_that_picks_among_errors_needs_an_earlier_one),
		why_test(a_switch_that_matched_gives_way_to_the_test_before_it),
		why_test(the_end_of_a_loop_gives_way_to_the_furthest_turn),
		why_test(without_source_the_end_of_a_loop_is_unsure),
		why_test(a_last_turn_with_code_of_its_own_ends_its_loop),
		why_test(exemptions_from_a_capability_come_second),
		why_test(an_earlier_jump_tells_that_a_move_chose_the_error),
		why_test(an_int_in_a_whole_register_is_an_error),
		why_test(a_callee_that_only_fails_is_not_the_answer),
		why_test(conditions_that_were_all_needed_are_named),
		why_test(the_code_alone_gives_candidates),
		why_test(the_code_alone_shows_that_an_error_is_passed_on),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
