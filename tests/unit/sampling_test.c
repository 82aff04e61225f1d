#include "host/cpus.h"
#include "machine.h"
#include "source/sampling/events.h"
#include "source/sampling/reader.h"

#define DEPTH 32

static const struct listed_events {
	int family, model;
	const char *pmu;
	uint64_t taken, inserted; /* 0 if perf lists none */
} listed[] = {
#include "intel_events.h"
};

/* Each serves one CPU, that of its position. The first has the type PERF_TYPE_RAW, and the others follow. */
static const char *const hybrid_pmus[] = { "cpu_core", "cpu_atom", "cpu_lowpower" };

static void set_model(const struct host *host, int family, int model)
{
	cleanup_free char *info = xasprintf("cpu family\t: %d\nmodel\t\t: %d\nmodel name\t: 12th Gen\n", family, model);

	machine_write(host, "/proc/cpuinfo", info);
}

static void add_hybrid_pmus(const struct host *host)
{
	cleanup(arena_free) struct arena arena = { 0 };

	for (size_t i = 0; i < COUNT_OF(hybrid_pmus); i++) {
		machine_write(host, arena_printf(&arena, PMU_FOLDER "%s/cpus", hybrid_pmus[i]),
			      arena_printf(&arena, "%zu\n", i));
		machine_write(host, arena_printf(&arena, PMU_FOLDER "%s/type", hybrid_pmus[i]),
			      arena_printf(&arena, "%zu\n", PERF_TYPE_RAW + i));
	}
}

static void assert_trigger(struct trigger trigger, uint32_t type, uint64_t config, uint64_t period)
{
	assert_int_equal(trigger.type, type);
	assert_int_equal(trigger.config, config);
	assert_int_equal(trigger.period, period);
}

static void the_trigger_is_the_event_that_perf_lists(void **state)
{
	add_hybrid_pmus(*state);
	for (const struct listed_events *events = listed; events < listed + COUNT_OF(listed); events++) {
		struct pmu pmu = { .kind = LBR_INTEL_ARCH, .depth = DEPTH, .hybrid = strcmp(events->pmu, "cpu") != 0 };
		uint32_t cpu = 0;

		while (pmu.hybrid && cpu + 1 < COUNT_OF(hybrid_pmus) && strcmp(hybrid_pmus[cpu], events->pmu) != 0)
			cpu++;
		set_model(*state, events->family, events->model);
		assert_trigger(trigger_for(*state, &pmu, cpu, false), PERF_TYPE_RAW + cpu,
			       events->taken ?: events->inserted, DEPTH);
		assert_trigger(trigger_for(*state, &pmu, cpu, true), PERF_TYPE_RAW + cpu,
			       events->inserted ?: events->taken, DEPTH);
	}
}

static void an_unknown_cpu_gets_the_generic_event(void **state)
{
	/* The second has the model number of Ivy Bridge, and the third that of Nova Lake. */
	static const int unknown[][2] = { { 6, 0xfe }, { 15, 0x3a }, { 6, 0x01 } };

	add_hybrid_pmus(*state);
	for (size_t i = 0; i < COUNT_OF(unknown); i++) {
		set_model(*state, unknown[i][0], unknown[i][1]);
		for (uint32_t cpu = 0; cpu < 2; cpu++) {
			struct pmu pmu = { .kind = LBR_INTEL_ARCH, .depth = 16, .hybrid = cpu };

			assert_trigger(trigger_for(*state, &pmu, cpu, true), PERF_TYPE_HARDWARE,
				       PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 16);
		}
	}
}

/* It refuses less than 32 on Haswell, and no more than the depth with Branch Sampling. */
static void the_period_is_one_that_the_kernel_takes(void **state)
{
	const struct pmu intel = { .kind = LBR_INTEL_LEGACY, .depth = 16 };

	set_model(*state, 6, 0x3a);
	assert_int_equal(trigger_for(*state, &intel, 0, false).period, 16);
	set_model(*state, 6, 0x3c);
	assert_int_equal(trigger_for(*state, &intel, 0, false).period, 32);
	assert_trigger(trigger_for(*state, &(struct pmu){ .kind = LBR_AMD_V2, .depth = 16 }, 0, true), PERF_TYPE_RAW,
		       0xc4, 16);
	assert_trigger(trigger_for(*state, &(struct pmu){ .has_brs = true, .depth = 16 }, 0, false), PERF_TYPE_RAW,
		       0xc4, 32);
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
		machine_test(the_trigger_is_the_event_that_perf_lists),
		machine_test(an_unknown_cpu_gets_the_generic_event),
		machine_test(the_period_is_one_that_the_kernel_takes),
		cmocka_unit_test(only_a_real_overlap_is_found_even_in_a_loop),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
