#include "analyze/slow/ledger.h"
#include "base/clock.h"
#include "event/function.h"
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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_call_under_the_limit_is_fast_without_samples),
		cmocka_unit_test(a_call_that_samples_show_among_probes_is_fast),
		cmocka_unit_test(a_call_whose_unsampled_time_passes_the_limit_is_in_neither_count),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
