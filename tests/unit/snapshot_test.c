#include "source/lbr/snapshot.h"
#include "toy_kernel.h"
#include "unit.h"

/* clang-format off */
#define JCC(from, to) { PERF_BR_COND, from, to }
#define JMP(from, to) { PERF_BR_UNCOND, from, to }
#define CALL(from, to) { PERF_BR_CALL, from, to }
#define RET(from, to) { PERF_BR_RET, from, to }
#define HOPS(...) ((const struct hop[]){ __VA_ARGS__, { 0 } })
#define WANT(...) ((const struct want[]){ __VA_ARGS__, { 0 } })

#define BACK (CALLER + 0x15)
#define CALL_IN CALL(CALLER + 0x10, TRACED)
#define FEXIT_ENTRY(function, hook) CALL(function, hook), RUN_BODY(function, hook)
#define RUN_BODY(function, hook) CALL((hook) + 0x10, LEAVE), JMP(LEAVE + 8, UNLOCK), \
	RET(UNLOCK + 8, (hook) + 0x15), CALL((hook) + 0x20, (function) + 5)
#define RUN_PROGRAM(hook) CALL((hook) + 0x30, ENTER), RET(ENTER + 8, (hook) + 0x35), CALL((hook) + 0x40, PROGRAM), \
	CALL(PROGRAM + 8, DRIVER)
#define FEXIT_EXIT(hook, back) RUN_PROGRAM(hook), RET(DRIVER + 8, PROGRAM + 13), RET(PROGRAM + 0x20, (hook) + 0x45), \
	CALL((hook) + 0x50, LEAVE), JMP(LEAVE + 8, UNLOCK), RET(UNLOCK + 8, (hook) + 0x55), RET((hook) + 0x60, back)
#define KPROBE_ENTRY(function) CALL(function, NAMELESS), CALL(NAMELESS + 0x10, ENTER), RET(ENTER + 8, NAMELESS + 0x15), \
	RET(NAMELESS + 0x20, (function) + 5)
#define KPROBE_PROGRAM CALL(RETHOOK + 8, HANDLER), CALL(HANDLER + 8, PROGRAM), CALL(PROGRAM + 8, DRIVER)
#define OPEN CALL_IN, FEXIT_ENTRY(TRACED, TRAMPOLINE)
#define CLOSE(from) RET(from, TRAMPOLINE + 0x25), RUN_PROGRAM(TRAMPOLINE)

#define WANT_CALL { CALLER + 0x10, TRACED, BRANCH_REL_CALL, -1 }
#define WANT_JCC { TRACED + 0x10, TRACED + 0x40, BRANCH_JCC, 0 }
#define WANT_RETURN(from) { from, BACK, BRANCH_RETURN, 0 }
#define PLAIN_CALL OPEN, JCC(TRACED + 0x10, TRACED + 0x40), CLOSE(TRACED + 0x50)
#define JUMPING_CALL CALL_IN, JMP(TRACED, TRAMPOLINE), RUN_BODY(TRACED, TRAMPOLINE), JCC(TRACED + 0x10, TRACED + 0x40), \
	CLOSE(TRACED + 0x50)
/* clang-format on */

struct want {
	uint64_t from, to;
	enum branch_kind kind;
	int depth;
};

struct run {
	struct catalog *catalog;
	struct session session;
	struct call_record call;
	struct perf_branch_entry snapshot[SNAPSHOT_MAX];
	size_t filled;
	struct path path;
};

static struct run run_new(const struct hop *hops)
{
	return (struct run){
		.catalog = toy_kernel(hops),
		.session = { .filter.kinds = BRANCH_ALL, .lbr.recorded.kinds = BRANCH_ALL },
		.call = { .phase = PHASE_EXIT, .caller = BACK },
	};
}

static void run_free(struct run *run)
{
	path_free(&run->path);
	catalog_free(run->catalog);
}

/* `types` has a bit for each PERF_BR_* that the hardware keeps. */
static void record(struct run *run, const struct hop *hops, size_t depth, bool typed, uint32_t types)
{
	const struct hop *hop = hops;

	while (hop->from)
		hop++;
	memset(run->snapshot, 0, sizeof(run->snapshot));
	for (run->filled = 0; hop-- > hops && run->filled < depth;)
		if (types & 1U << hop->type)
			run->snapshot[run->filled++] = (struct perf_branch_entry){
				.from = hop->from, .to = hop->to, .type = typed ? hop->type : 0, .cycles = 1
			};
}

static void analyze(struct run *run)
{
	struct probe probe = { .name = "traced", .address = TRACED };
	struct event event = { &probe, &run->call, .snapshot = run->snapshot, .snapshot_count = SNAPSHOT_MAX };

	catalog_add_session(run->catalog, &run->session);
	path_from_snapshot(run->catalog, &event, &run->path);
	assert_true(run->path.complete == !run->path.flaw);
}

/* Asserts that the path is the end of `wanted`, and returns how many of those it lacks. */
static size_t assert_ends(const struct path *path, const struct want *wanted)
{
	size_t count = 0;

	while (wanted[count].from)
		count++;
	assert_in_range(path->branches.count, 0, count);
	wanted += count - path->branches.count;
	vec_each (branch, &path->branches) {
		assert_int_equal(branch->from, wanted->from);
		assert_int_equal(branch->to, wanted->to);
		assert_int_equal(branch->kind, wanted->kind);
		assert_int_equal(branch->depth, wanted->depth);
		wanted++;
	}
	return count - path->branches.count;
}

/* At every depth, with and without types from the CPU, the path is the end of the truth and says if that is all. */
static void check(const struct hop *hops, const struct want *wanted)
{
	cleanup(run_free) struct run run = run_new(hops);

	for (size_t i = 0; i <= SNAPSHOT_MAX * 2 + 1; i++) {
		size_t lacking;

		record(&run, hops, i / 2, i % 2, ~0U);
		analyze(&run);
		lacking = assert_ends(&run.path, wanted);
		assert_true(run.path.complete ? lacking <= 1 : lacking > 0);
		if (run.path.branches.count)
			assert_true(run.path.branches.items[0].after_gap != run.path.complete);
		if (i / 2 == SNAPSHOT_MAX)
			assert_int_equal(lacking, 0);
	}
}

static void fexit(void **state)
{
	check(HOPS(JCC(CALLER, CALLER + 8), PLAIN_CALL), WANT(WANT_CALL, WANT_JCC, WANT_RETURN(TRACED + 0x50)));
}

static void fexit_behind_a_jump(void **state)
{
	cleanup(run_free) struct run run = run_new(HOPS(JUMPING_CALL));

	check(HOPS(JCC(CALLER, CALLER + 8), JUMPING_CALL), WANT(WANT_CALL, WANT_JCC, WANT_RETURN(TRACED + 0x50)));
	/* The jump is no way out of the function, so another function's exit is not taken for its own. */
	record(&run, HOPS(CLOSE(CALLEE + 0x50)), SNAPSHOT_MAX, true, ~0U);
	analyze(&run);
	assert_non_null(strstr(run.path.flaw, "did not record"));
}

static void kretprobe(void **state)
{
	check(HOPS(CALL_IN, KPROBE_ENTRY(TRACED), JCC(TRACED + 0x10, TRACED + 0x40), RET(TRACED + 0x50, RETHOOK),
		   KPROBE_PROGRAM),
	      WANT(WANT_CALL, WANT_JCC, WANT_RETURN(TRACED + 0x50)));
}

static void another_program_runs_first(void **state)
{
	check(HOPS(OPEN, RET(TRACED + 0x50, TRAMPOLINE + 0x25), CALL(TRAMPOLINE + 0x28, CALLEE),
		   RET(CALLEE + 8, TRAMPOLINE + 0x2d), CALL(TRAMPOLINE + 0x38, LEAVE), JMP(LEAVE + 8, UNLOCK),
		   RET(UNLOCK + 8, TRAMPOLINE + 0x3d), RUN_PROGRAM(TRAMPOLINE + 0x20)),
	      WANT(WANT_CALL, WANT_RETURN(TRACED + 0x50)));
}

static void cold_part_and_tail_jump(void **state)
{
	check(HOPS(OPEN, JCC(TRACED + 0x10, COLD), JMP(COLD + 8, UNLOCK), CLOSE(UNLOCK + 8)),
	      WANT(WANT_CALL, { TRACED + 0x10, COLD, BRANCH_JCC, 0 }, { COLD + 8, UNLOCK, BRANCH_REL_JMP, 0 },
		   WANT_RETURN(UNLOCK + 8)));
}

static void entered_by_a_tail_jump(void **state)
{
	check(HOPS(CALL(CALLER + 0x10, CALLEE), JMP(CALLEE + 8, TRACED), FEXIT_ENTRY(TRACED, TRAMPOLINE),
		   CLOSE(TRACED + 0x50)),
	      WANT({ CALLEE + 8, TRACED, BRANCH_REL_JMP, -1 }, WANT_RETURN(TRACED + 0x50)));
}

static void traced_callees(void **state)
{
	const struct want *wanted =
		WANT(WANT_CALL, { TRACED + 0x10, CALLEE, BRANCH_REL_CALL, 0 },
		     { CALLEE + 0x10, TRACED + 0x15, BRANCH_RETURN, 1 }, WANT_RETURN(TRACED + 0x50));

	check(HOPS(OPEN, CALL(TRACED + 0x10, CALLEE), FEXIT_ENTRY(CALLEE, NAMELESS),
		   RET(CALLEE + 0x10, NAMELESS + 0x25), FEXIT_EXIT(NAMELESS, TRACED + 0x15), CLOSE(TRACED + 0x50)),
	      wanted);
	check(HOPS(OPEN, CALL(TRACED + 0x10, CALLEE), KPROBE_ENTRY(CALLEE), RET(CALLEE + 0x10, RETHOOK),
		   CALL(RETHOOK + 8, HANDLER), RET(HANDLER + 8, RETHOOK + 13), RET(RETHOOK + 0x20, TRACED + 0x15),
		   CLOSE(TRACED + 0x50)),
	      wanted);
}

static void tail_jump_to_a_traced_function(void **state)
{
	check(HOPS(OPEN, JMP(TRACED + 0x10, CALLEE), FEXIT_ENTRY(CALLEE, NAMELESS), RET(CALLEE + 0x10, NAMELESS + 0x25),
		   FEXIT_EXIT(NAMELESS, TRAMPOLINE + 0x25), RUN_PROGRAM(TRAMPOLINE)),
	      WANT(WANT_CALL, { TRACED + 0x10, CALLEE, BRANCH_REL_JMP, 0 }, WANT_RETURN(CALLEE + 0x10)));
}

static void recursion(void **state)
{
	check(HOPS(OPEN, CALL(TRACED + 0x20, TRACED), FEXIT_ENTRY(TRACED, TRAMPOLINE),
		   JCC(TRACED + 0x10, TRACED + 0x40), RET(TRACED + 0x50, TRAMPOLINE + 0x25),
		   FEXIT_EXIT(TRAMPOLINE, TRACED + 0x25), CLOSE(TRACED + 0x50)),
	      WANT(WANT_CALL, { TRACED + 0x20, TRACED, BRANCH_REL_CALL, 0 },
		   { TRACED + 0x10, TRACED + 0x40, BRANCH_JCC, 1 }, { TRACED + 0x50, TRACED + 0x25, BRANCH_RETURN, 1 },
		   WANT_RETURN(TRACED + 0x50)));
}

static void thunks_are_folded(void **state)
{
	const struct hop *hops =
		HOPS(OPEN, CALL(TRACED + 0x10, RETPOLINE), CALL(RETPOLINE, RETPOLINE + 12),
		     JMP(RETPOLINE + 16, RETURN_THUNK), RET(RETURN_THUNK, CALLEE), JMP(CALLEE + 8, ITS_THUNK),
		     { PERF_BR_IND, ITS_THUNK, CALLEE + 0x40 }, JMP(CALLEE + 0x50, RETURN_THUNK),
		     RET(RETURN_THUNK, TRACED + 0x15), JMP(TRACED + 0x50, RETURN_THUNK), CLOSE(RETURN_THUNK));
	cleanup(run_free) struct run run = run_new(hops);

	check(hops, WANT(WANT_CALL, { TRACED + 0x10, CALLEE, BRANCH_IND_CALL, 0 },
			 { CALLEE + 8, CALLEE + 0x40, BRANCH_IND_JMP, 1 },
			 { CALLEE + 0x50, TRACED + 0x15, BRANCH_RETURN, 1 }, WANT_RETURN(TRACED + 0x50)));
	record(&run, hops, SNAPSHOT_MAX, false, ~0U);
	analyze(&run);
	assert_int_equal(run.path.branches.items[1].cycles, 4);
}

static void interrupts_are_cut_out(void **state)
{
	check(HOPS(OPEN, JCC(TRACED + 0x10, TRACED + 0x40), { PERF_BR_IRQ, TRACED + 0x50, INTERRUPT },
		   CALL(INTERRUPT + 8, CALLEE), RET(CALLEE + 8, INTERRUPT + 13),
		   { PERF_BR_ERET, INTERRUPT + 0x20, TRACED + 0x50 }, CLOSE(TRACED + 0x50)),
	      WANT(WANT_CALL, WANT_JCC, WANT_RETURN(TRACED + 0x50)));
}

static void stale_tails_and_wrong_paths_are_dropped(void **state)
{
	const struct hop *hops =
		HOPS(OPEN, JCC(TRACED + 0x10, TRACED + 0x40), JMP(TRACED + 0x48, TRACED + 0x60), CLOSE(TRACED + 0x70));
	cleanup(run_free) struct run run = run_new(hops);

	/* The code after the jcc's target jumps away before it gets to the return. */
	record(&run, hops, SNAPSHOT_MAX, false, ~(1U << PERF_BR_UNCOND));
	analyze(&run);
	assert_int_equal(assert_ends(&run.path, WANT(WANT_RETURN(TRACED + 0x70))), 0);
	assert_false(run.path.complete);

	record(&run, hops, 6, false, ~0U);
	run.snapshot[6] = (struct perf_branch_entry){ .from = CALLEE, .to = COLD, .spec = PERF_BR_SPEC_WRONG_PATH };
	for (size_t i = 7; i < SNAPSHOT_MAX; i++)
		run.snapshot[i] =
			(struct perf_branch_entry){ .from = TRACED + 0x10, .to = TRACED + 0x40, .mispred = 1 };
	analyze(&run);
	assert_int_equal(run.path.branches.count, 3);
	assert_int_equal(run.path.branches.items[0].prediction, MISPREDICTED);
}

static void no_path_without_a_snapshot_of_this_call(void **state)
{
	const struct hop *earlier = HOPS(OPEN, RET(TRACED + 0x50, TRAMPOLINE + 0x25), FEXIT_EXIT(TRAMPOLINE, BACK));
	cleanup(run_free) struct run run = run_new(earlier);

	record(&run, earlier, SNAPSHOT_MAX, true, ~0U);
	analyze(&run);
	assert_int_equal(run.path.branches.count, 0);
	assert_non_null(strstr(run.path.flaw, "did not record"));

	record(&run, HOPS(CLOSE(CALLEE + 0x50)), SNAPSHOT_MAX, true, ~0U);
	analyze(&run);
	assert_int_equal(run.path.branches.count, 0);
	assert_non_null(strstr(run.path.flaw, "did not record"));

	record(&run, HOPS(OPEN, CLOSE(TRACED + 0x50)), SNAPSHOT_MAX, true, ~0U);
	run.call.flags = CALL_SNAPSHOT_OVERWRITTEN;
	analyze(&run);
	assert_int_equal(run.path.branches.count, 0);
	assert_non_null(strstr(run.path.flaw, "overwrote"));
}

static void entry_shows_what_led_to_the_call(void **state)
{
	const struct hop *hops = HOPS(CALL(CALLER, CALLEE), RET(CALLEE + 8, CALLER + 5), CALL_IN,
				      CALL(TRACED, TRAMPOLINE), RUN_PROGRAM(TRAMPOLINE));
	cleanup(run_free) struct run run = run_new(hops);

	run.call.phase = PHASE_ENTRY;
	record(&run, hops, SNAPSHOT_MAX, false, ~0U);
	analyze(&run);
	assert_int_equal(assert_ends(&run.path, WANT({ CALLER, CALLEE, BRANCH_REL_CALL, -1 },
						     { CALLEE + 8, CALLER + 5, BRANCH_RETURN, 0 }, WANT_CALL)),
			 0);
	assert_false(run.path.complete);
}

static void check_filters(const struct hop *hops)
{
	const struct {
		uint32_t kinds, recorded, types;
		const struct want *wanted;
	} cases[] = {
		{ BRANCH_BIT(BRANCH_JCC), BRANCH_ALL, ~0U, WANT(WANT_JCC) },
		{ BRANCH_BIT(BRANCH_JCC), BRANCH_BIT(BRANCH_JCC), 1U << PERF_BR_COND, WANT(WANT_JCC) },
		{ BRANCH_BIT(BRANCH_REL_CALL), BRANCH_BIT(BRANCH_REL_CALL), 1U << PERF_BR_CALL, WANT(WANT_CALL) },
		{ BRANCH_BIT(BRANCH_RETURN), BRANCH_BIT(BRANCH_RETURN), 1U << PERF_BR_RET,
		  WANT(WANT_RETURN(TRACED + 0x50)) },
	};
	cleanup(run_free) struct run run = run_new(hops);

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		run.session.filter.kinds = cases[i].kinds;
		run.session.lbr.recorded.kinds = cases[i].recorded;
		record(&run, hops, SNAPSHOT_MAX, false, cases[i].types);
		analyze(&run);
		assert_int_equal(assert_ends(&run.path, cases[i].wanted), 0);
		assert_false(run.path.complete);
	}
}

static void filters(void **state)
{
	check_filters(HOPS(PLAIN_CALL));
	check_filters(HOPS(JUMPING_CALL));
}

static void check_call_stack(struct hop into_hook)
{
	const struct hop *hops = HOPS(CALL(COLD, UNLOCK), CALL(CALLEE + 8, CALLER), CALL_IN, into_hook,
				      CALL(TRAMPOLINE + 0x40, PROGRAM), CALL(PROGRAM + 8, DRIVER));
	cleanup(run_free) struct run run = run_new(hops);

	run.session.filter.call_stack = run.session.lbr.recorded.call_stack = true;
	record(&run, hops, SNAPSHOT_MAX, false, 1U << PERF_BR_CALL);
	analyze(&run);
	assert_int_equal(assert_ends(&run.path, WANT({ CALLEE + 8, CALLER, BRANCH_REL_CALL, -2 }, WANT_CALL)), 0);
}

static void call_stack_mode(void **state)
{
	check_call_stack((struct hop)CALL(TRACED, TRAMPOLINE));
	check_call_stack((struct hop)JMP(TRACED, TRAMPOLINE));
}

static void rebuild(struct run *run, const struct hop *hops, uint16_t cycles)
{
	run->session.lbr.recorded.kinds = BRANCH_UNTOLD;
	record(run, hops, SNAPSHOT_MAX, true, 1 << PERF_BR_COND);
	for (size_t i = 0; i < run->filled; i++)
		run->snapshot[i].cycles = cycles + i;
	analyze(run);
}

static void calls_and_returns_are_rebuilt_and_have_no_cycles(void **state)
{
	const struct hop *hops =
		HOPS(JCC(TRACED + 0x10, TRACED + 0x20), CALL(TRACED + 0x30, CALLEE), JCC(CALLEE + 0x10, CALLEE + 0x20),
		     RET(CALLEE + 0x28, TRACED + 0x35), RET(TRACED + 0x50, TRAMPOLINE));
	cleanup(run_free) struct run run = run_new(hops);

	/* The second time, the path is remembered and only its cycles are new. */
	for (uint16_t cycles = 10; cycles <= 20; cycles += 10) {
		const uint32_t wanted_cycles[] = { cycles + 1, 0, cycles, 0, 0 };

		rebuild(&run, hops, cycles);
		assert_int_equal(assert_ends(&run.path, WANT({ TRACED + 0x10, TRACED + 0x20, BRANCH_JCC, 0 },
							     { TRACED + 0x30, CALLEE, BRANCH_REL_CALL, 0 },
							     { CALLEE + 0x10, CALLEE + 0x20, BRANCH_JCC, 1 },
							     { CALLEE + 0x28, TRACED + 0x35, BRANCH_RETURN, 1 },
							     WANT_RETURN(TRACED + 0x50))),
				 0);
		for (size_t i = 0; i < COUNT_OF(wanted_cycles); i++) {
			assert_int_equal(run.path.branches.items[i].cycles, wanted_cycles[i]);
			assert_int_equal(run.path.branches.items[i].rebuilt, !wanted_cycles[i]);
		}
	}
}

static void two_calls_that_fit_one_entry_leave_a_gap(void **state)
{
	const struct hop *hops =
		HOPS(JCC(TRACED + 0x10, TRACED + 0x20), CALL(TRACED + 0x30, CALLEE), JCC(CALLEE + 0x10, CALLEE + 0x20),
		     RET(CALLEE + 0x28, TRACED + 0x35), CALL(TRACED + 0x40, CALLEE), RET(TRACED + 0x50, TRAMPOLINE));
	cleanup(run_free) struct run run = run_new(hops);
	size_t gaps = 0;

	rebuild(&run, hops, 1);
	vec_each (branch, &run.path.branches)
		gaps += branch->after_gap && branch > run.path.branches.items;
	assert_true(gaps);
	assert_int_equal(vec_last(&run.path.branches)->from, TRACED + 0x50);
}

/* A recording can hold anything. */
static void random_snapshots_are_survived(void **state)
{
	cleanup(run_free) struct run run = run_new(HOPS(PLAIN_CALL));
	unsigned int seed = 1;

	for (int round = 0; round < 20000; round++) {
		uint64_t next = TRAMPOLINE;

		run.call.phase = round % 2;
		run.session.lbr.recorded = (struct branch_filter){ round % 3 ? BRANCH_ALL : 1, round % 7 == 0 };
		for (size_t i = 0; i < SNAPSHOT_MAX; i++) {
			run.snapshot[i] = (struct perf_branch_entry){ .to = next, .type = rand_r(&seed) % 13 };
			next = run.snapshot[i].from = TOY(rand_r(&seed) % 17) + (rand_r(&seed) % 2 ? 5 : 0);
		}
		analyze(&run);
		vec_each (branch, &run.path.branches)
			assert_in_range(branch->depth + SNAPSHOT_MAX, 0, 2 * SNAPSHOT_MAX);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(fexit),
		cmocka_unit_test(fexit_behind_a_jump),
		cmocka_unit_test(kretprobe),
		cmocka_unit_test(another_program_runs_first),
		cmocka_unit_test(cold_part_and_tail_jump),
		cmocka_unit_test(entered_by_a_tail_jump),
		cmocka_unit_test(traced_callees),
		cmocka_unit_test(tail_jump_to_a_traced_function),
		cmocka_unit_test(recursion),
		cmocka_unit_test(thunks_are_folded),
		cmocka_unit_test(interrupts_are_cut_out),
		cmocka_unit_test(stale_tails_and_wrong_paths_are_dropped),
		cmocka_unit_test(no_path_without_a_snapshot_of_this_call),
		cmocka_unit_test(entry_shows_what_led_to_the_call),
		cmocka_unit_test(filters),
		cmocka_unit_test(call_stack_mode),
		cmocka_unit_test(calls_and_returns_are_rebuilt_and_have_no_cycles),
		cmocka_unit_test(two_calls_that_fit_one_entry_leave_a_gap),
		cmocka_unit_test(random_snapshots_are_survived),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
