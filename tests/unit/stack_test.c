#include "analyze/path/stack.h"
#include "toy_kernel.h"
#include "unit.h"

#define FRAMES(...) ((const uint64_t[]){ __VA_ARGS__, 0 })

static void check(const uint64_t *raw, const uint64_t *wanted)
{
	struct catalog *catalog = toy_kernel(NULL);
	struct probe probe = { .name = "traced", .address = TRACED };
	struct event event = { .probe = &probe, .stack = raw };
	cleanup_vec u64_vec frames = { 0 };

	while (raw[event.stack_count])
		event.stack_count++;
	stack_trim(catalog, &event, &frames);
	vec_each (frame, &frames)
		assert_int_equal(*frame, *wanted++);
	assert_int_equal(*wanted, 0);
	catalog_free(catalog);
}

static void every_mechanism_gives_the_same_stack(void **state)
{
	const uint64_t *wanted = FRAMES(TRACED, CALLER + 0x15);

	check(FRAMES(PROGRAM + 0x30, PROGRAM + 0x30, TRAMPOLINE + 0x45, TRACED + 5, CALLER + 0x15), wanted);
	check(FRAMES(NAMELESS, TRAMPOLINE + 0x45, CALLER + 0x15), wanted);
	check(FRAMES(TRACED + 1, RETHOOK, CALLER + 0x15), wanted);
	check(FRAMES(CALLER + 0x15), wanted);
}

static void traced_callers_appear_once(void **state)
{
	check(FRAMES(TRACED + 5, CALLEE + 0x20, TRAMPOLINE + 0x25, CALLEE + 5, CALLER + 0x15),
	      FRAMES(TRACED, CALLEE + 0x20, CALLER + 0x15));
}

static void recursion_keeps_both_frames(void **state)
{
	check(FRAMES(TRACED + 0x25, CALLER + 0x15), FRAMES(TRACED, TRACED + 0x25, CALLER + 0x15));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_mechanism_gives_the_same_stack),
		cmocka_unit_test(traced_callers_appear_once),
		cmocka_unit_test(recursion_keeps_both_frames),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
