#include "live/sampling_overlap.h"
#include "live/sampling_trigger.h"
#include "machine.h"

#define DEPTH 32

static void set_model(const struct host *host, int model)
{
	cleanup_free char *info = xasprintf("cpu family\t: 6\nmodel\t\t: %d\nmodel name\t: 12th Gen\n", model);

	machine_write(host, "/proc/cpuinfo", info);
}

static void assert_trigger(struct trigger trigger, uint32_t type, uint64_t config, uint64_t period)
{
	assert_int_equal(trigger.type, type);
	assert_int_equal(trigger.config, config);
	assert_int_equal(trigger.period, period);
}

static void the_trigger_follows_the_model(void **state)
{
	const struct pmu intel = { .kind = LBR_INTEL_LEGACY, .depth = 16 };

	set_model(*state, 0x3a);
	assert_trigger(trigger_for(*state, &intel, 0, false), PERF_TYPE_RAW, 0x20c4, 16);
	assert_trigger(trigger_for(*state, &intel, 0, true), PERF_TYPE_RAW, 0x20cc, 16);
	set_model(*state, 0x3c);
	assert_trigger(trigger_for(*state, &intel, 0, false), PERF_TYPE_RAW, 0x20c4, 32);
	set_model(*state, 0xfe);
	assert_trigger(trigger_for(*state, &intel, 0, false), PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS,
		       16);
	assert_trigger(trigger_for(*state, &(struct pmu){ .kind = LBR_AMD_V2, .depth = 16 }, 0, true), PERF_TYPE_RAW,
		       0xc4, 16);
	assert_trigger(trigger_for(*state, &(struct pmu){ .has_brs = true, .depth = 16 }, 0, false), PERF_TYPE_RAW,
		       0xc4, 32);
}

static void each_kind_of_core_has_its_own_trigger(void **state)
{
	const struct pmu hybrid = { .kind = LBR_INTEL_ARCH, .depth = DEPTH, .hybrid = true };

	set_model(*state, 0x97);
	machine_write(*state, "/sys/bus/event_source/devices/cpu_core/cpus", "0-3\n");
	machine_write(*state, "/sys/bus/event_source/devices/cpu_core/type", "4\n");
	machine_write(*state, "/sys/bus/event_source/devices/cpu_atom/cpus", "4-7\n");
	machine_write(*state, "/sys/bus/event_source/devices/cpu_atom/type", "10\n");
	assert_trigger(trigger_for(*state, &hybrid, 3, false), 4, 0x20c4, DEPTH);
	assert_trigger(trigger_for(*state, &hybrid, 4, false), 10, 0xc0c4, DEPTH);
	assert_trigger(trigger_for(*state, &hybrid, 4, true), 10, 0x01e4, DEPTH);
}

/* The stack after `taken` branches of a loop that has `loop_size` of them. */
static struct stack_reading reading_after(uint64_t taken, uint64_t loop_size)
{
	struct stack_reading reading = { .counted = taken, .top = taken % DEPTH, .count = DEPTH };

	for (size_t i = 0; i < DEPTH; i++)
		reading.entries[i].from = 1 + (taken - i) % loop_size;
	return reading;
}

static void only_a_real_overlap_is_found_even_in_a_loop(void **state)
{
	for (uint64_t loop_size = 1; loop_size < 100; loop_size++) {
		for (uint64_t between = 1; between < 100; between++) {
			struct stack_reading earlier = reading_after(100, loop_size);
			struct stack_reading later = reading_after(100 + between, loop_size);

			assert_int_equal(readings_overlap(&earlier, &later, DEPTH),
					 between < DEPTH ? DEPTH - between : 0);
			earlier.counted = later.counted = 0;
			assert_int_equal(readings_overlap(&earlier, &later, DEPTH), 0);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(the_trigger_follows_the_model),
		machine_test(each_kind_of_core_has_its_own_trigger),
		cmocka_unit_test(only_a_real_overlap_is_found_even_in_a_loop),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
