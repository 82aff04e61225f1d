#include "analyze/cause/chain.h"
#include "analyze/slow/ledger.h"
#include "base/clock.h"
#include "event/function.h"
#include "toy_kernel.h"
#include "unit.h"

#define LIMIT_MS 5

static const struct probe timed = { 1, .name = "timed" }, tick = { 2, .name = TICK_PROBE };

/* How many calls count as fast after one of that length, among probes, with a tick in each of its first ms. */
static uint64_t fast_calls_after(uint64_t duration_ms, uint64_t ticks)
{
	const struct milestone milestones[] = {
		{ MILESTONE_ROLE, ROLE_TIMED, timed.id },   { MILESTONE_ROLE, ROLE_SCHEDULING, tick.id },
		{ MILESTONE_SAMPLING, .value = NS_PER_MS }, milestone_at(MILESTONE_LIMIT, LIMIT_MS * NS_PER_MS),
		milestone_at(MILESTONE_PROBING, 1),	    milestone_at(MILESTONE_PROBED, 2),
	};
	const struct findings nothing = { 0 };
	struct call_record call = { .tid = 1, .flags = CALL_IS_OUTERMOST };
	struct ledger ledger = { 0 };
	const struct findings_sink sink = ledger_sink(&ledger);
	uint64_t fast;

	for (size_t i = 0; i < sizeof(milestones) / sizeof(*milestones); i++)
		assert_ok(sink.milestone(&ledger, &milestones[i]));
	for (uint64_t i = 0; i < ticks; i++) {
		call.time_ns = NS_PER_SECOND + i * NS_PER_MS;
		assert_ok(sink.event(&ledger, &(struct event){ &tick, .call = &call }, &nothing));
	}
	call.duration_ns = duration_ms * NS_PER_MS;
	call.time_ns = NS_PER_SECOND + call.duration_ns;
	assert_ok(sink.event(&ledger, &(struct event){ &timed, &call, .payload = (const uint8_t *)"" }, &nothing));
	assert_int_equal(ledger.slow_calls, 0);
	fast = ledger.fast.calls;
	ledger_free(&ledger);
	return fast;
}

static void a_call_under_the_limit_is_fast_without_samples(void **state)
{
	assert_int_equal(fast_calls_after(LIMIT_MS - 1, 0), 1);
}

static void a_call_that_samples_show_among_probes_is_fast(void **state)
{
	assert_int_equal(fast_calls_after(12, 11), 1);
}

static void a_call_whose_unsampled_time_passes_the_limit_is_in_neither_count(void **state)
{
	assert_int_equal(fast_calls_after(12, 2), 0);
}

#define FIRST_LOOP (TRACED + 0x10)
#define SECOND_LOOP (TRACED + 0x40)

static const struct probe traced = { 1, .name = "traced", .address = TRACED },
			  stop = { 3, .name = "traced", .address = TRACED };

struct scene {
	struct ledger ledger;
	struct findings_sink sink;
	uint64_t now_ns;
};

static void tell(struct scene *scene, struct milestone milestone)
{
	assert_ok(scene->sink.milestone(&scene->ledger, &milestone));
}

/* A call with a tick at each of the places, which end with 0. `path` is what the probes saw of it, if there are any. */
static void make_call(struct scene *scene, const uint64_t *places, const struct path *path)
{
	struct call_record call = { .tid = 1, .flags = CALL_IS_OUTERMOST, .time_ns = scene->now_ns += NS_PER_SECOND };
	struct event event = { &tick, &call, .payload = (const uint8_t *)"" };

	for (; *places; places++, call.time_ns += NS_PER_MS) {
		uint64_t place = *places;
		const struct findings sample = { .has_stack = true, .stack = { &place, .count = 1 } };

		assert_ok(scene->sink.event(&scene->ledger, &event, &sample));
	}
	call.duration_ns = call.time_ns - scene->now_ns;
	event.probe = &stop;
	if (path)
		assert_ok(scene->sink.event(&scene->ledger, &event,
					    &(struct findings){ .has_path = true, .path = *path }));
	event.probe = &traced;
	assert_ok(scene->sink.event(&scene->ledger, &event, &(struct findings){ 0 }));
}

static const uint64_t slow_places[] = { TRACED,	     FIRST_LOOP,  SECOND_LOOP, SECOND_LOOP,
					SECOND_LOOP, SECOND_LOOP, SECOND_LOOP, 0 };

static int begin_with_slow_call(void **state)
{
	struct scene *scene = *state = xcalloc(1, sizeof(*scene));

	scene->ledger.catalog = toy_kernel(NULL);
	scene->sink = ledger_sink(&scene->ledger);
	tell(scene, (struct milestone){ MILESTONE_ROLE, ROLE_TIMED, traced.id });
	tell(scene, (struct milestone){ MILESTONE_ROLE, ROLE_SCHEDULING, tick.id });
	tell(scene, (struct milestone){ MILESTONE_ROLE, ROLE_INSIDE, stop.id });
	tell(scene, (struct milestone){ MILESTONE_SAMPLING, .value = NS_PER_MS });
	tell(scene, milestone_at(MILESTONE_LIMIT, LIMIT_MS * NS_PER_MS));
	make_call(scene, slow_places, NULL);
	return 0;
}

static int end_scene(void **state)
{
	struct scene *scene = *state;

	ledger_free(&scene->ledger);
	catalog_free(scene->ledger.catalog);
	free(scene);
	return 0;
}

static void a_first_sample_at_the_entry_leaves_no_sampled_loop_to_the_probes(void **state)
{
	const struct scene *scene = *state;
	const struct delay *delay = scene->ledger.delays.items[0];

	assert_int_equal(delay->stops.items[0].site, SECOND_LOOP);
	assert_true(addresses_hold(&delay->spared, FIRST_LOOP));
	assert_true(addresses_hold(&delay->spared, SECOND_LOOP));
}

static void the_main_loop_is_spared_after_very_many_other_places(void **state)
{
	struct scene *scene = *state;
	cleanup_vec u64_vec places = { 0 };

	for (uint64_t i = 0; i < 600; i++)
		vec_push(&places, TOY(4 + i / 200) + i % 200);
	for (int i = 0; i < 300; i++)
		vec_push(&places, CALLEE + 0x10);
	vec_push(&places, 0);
	make_call(scene, places.items, NULL);
	assert_int_equal(scene->ledger.delays.count, 2);
	assert_true(addresses_hold(&scene->ledger.delays.items[1]->spared, CALLEE + 0x10));
}

/* Of enough fast calls with a whole path, and then a slow one with that path. */
static enum inquest inquest_after(struct scene *scene, const struct path *slow_path)
{
	tell(scene, milestone_at(MILESTONE_PROBING, scene->now_ns + 100 * NS_PER_MS));
	tell(scene, milestone_at(MILESTONE_PROBED, scene->now_ns + 200 * NS_PER_MS));
	for (int i = 0; i < 30; i++)
		make_call(scene, (const uint64_t[]){ TRACED, 0 }, &(struct path){ .start = TRACED });
	make_call(scene, slow_places, slow_path);
	return scene->ledger.delays.items[0]->inquest;
}

static void whole_paths_that_are_alike_clear_the_branches(void **state)
{
	assert_int_equal(inquest_after(*state, &(struct path){ .start = TRACED }), INQUEST_NO_BRANCH);
}

static void a_path_without_its_beginning_does_not_clear_them(void **state)
{
	struct branch newest = { .from = SECOND_LOOP + 8, .to = SECOND_LOOP, .after_gap = true };

	assert_int_equal(inquest_after(*state, &(struct path){ .branches = { &newest, .count = 1 } }), INQUEST_UNSEEN);
}

static void a_missing_path_does_not_clear_them(void **state)
{
	assert_int_equal(inquest_after(*state, &(struct path){ .ends_in_gap = true }), INQUEST_UNSEEN);
}

static void a_call_behind_a_bystander_is_not_the_one_shown(void **state)
{
	static const struct rouser behind[] = { { .comm = "hog" },
						{ .comm = "hog" },
						{ .comm = "ksoftirqd/0" },
						{ .comm = "kworker/0:1" },
						{ .comm = "hog" } };
	struct ledger ledger = { .has_limit = true };
	struct delay *delay = *vec_push(&ledger.delays, xcalloc(1, sizeof(*delay)));

	for (size_t i = 0; i < COUNT_OF(behind); i++)
		delay->examples[delay->example_count++] =
			(struct account){ .ns[RUNNABLE] = 30 + i, .rouser = behind[i] };
	ledger_conclude(&ledger);
	assert_string_equal(delay->examples[0].rouser.comm, "hog");
	assert_int_equal(delay->examples[0].ns[RUNNABLE], 31);
	ledger_free(&ledger);
}

#define SCENE_TEST(test) cmocka_unit_test_setup_teardown(test, begin_with_slow_call, end_scene)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_call_under_the_limit_is_fast_without_samples),
		cmocka_unit_test(a_call_that_samples_show_among_probes_is_fast),
		cmocka_unit_test(a_call_whose_unsampled_time_passes_the_limit_is_in_neither_count),
		cmocka_unit_test(a_call_behind_a_bystander_is_not_the_one_shown),
		SCENE_TEST(a_first_sample_at_the_entry_leaves_no_sampled_loop_to_the_probes),
		SCENE_TEST(the_main_loop_is_spared_after_very_many_other_places),
		SCENE_TEST(whole_paths_that_are_alike_clear_the_branches),
		SCENE_TEST(a_path_without_its_beginning_does_not_clear_them),
		SCENE_TEST(a_missing_path_does_not_clear_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
