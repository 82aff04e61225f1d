#include "doctor/self_test.h"

#include <errno.h>
#include <sched.h>

#include "base/text.h"
#include "doctor/self_test_checks.h"
#include "source/lbr/hold.h"

/* The other checks of snapshots would only repeat what this one says if it does not pass. */
#define BASIC_CHECK "snapshot"

static const struct check_spec {
	const char *name;
	const char *filter; /* a word of --branch-filter */
	__typeof__(check_snapshots) *run;
	bool checks_kinds;
} specs[] = {
	{ BASIC_CHECK, "any", check_snapshots, false },
	{ "kinds", "any", check_snapshots, true },
	{ "filter_cond", "cond", check_snapshots, false },
	{ "filter_call", "call", check_snapshots, false },
	{ "filter_any_call", "any_call", check_snapshots, false },
	{ "filter_any_return", "any_return", check_snapshots, false },
	{ "filter_ind_call", "ind_call", check_snapshots, false },
	{ "filter_ind_jump", "ind_jump", check_snapshots, false },
	{ "call_stack", "call_stack", check_snapshots, false },
	{ "sampling", "any", check_samples, false },
	{ "sampling_cond", "cond", check_samples, false },
};

static void conclude(struct self_test *test, struct self_check *check, enum self_result result, struct error *error)
{
	check->result = result;
	check->detail = error_to_text(error, &test->arena);
}

static enum self_result result_of(const struct error *error)
{
	switch (error->code) {
	case EOPNOTSUPP:
	case ENOENT:
	case ENOSYS:
		return SELF_UNSUPPORTED;
	case EPERM:
	case EACCES:
	case EBUSY:
	case EMFILE:
	case ENOMEM:
		return SELF_NOT_RUN;
	default:
		return SELF_FAILED;
	}
}

/* A held ring that records more would serve a trace, but says nothing about the filter. */
static struct error *check_not_held(struct host *host, struct branch_filter filter)
{
	const struct lbr_request own = lbr_request_for(filter, cpus_use_indirect_thunks(host));
	struct lbr_request shared = own;
	struct error *conflict = lbr_hold_share(host, &shared);
	const bool is_held = conflict || shared.recorded.kinds != own.recorded.kinds;

	error_free(conflict);
	return is_held ? error_fix(error_new("the LBR is held"), "run 'lbrtrace lbr disable'") : NULL;
}

/* Their drivers accept the filter and then record nothing. */
static bool ignores_call_filter(const struct core_kind *core)
{
	return text_equal(core->name, "nehalem") || text_equal(core->name, "westmere") ||
	       text_equal(core->name, "silvermont");
}

static struct error *find_lack(const struct pmu *pmu, const struct check_spec *spec, const struct core_kind *core)
{
	if (text_equal(spec->filter, "call") && ignores_call_filter(core))
		return error_new("this CPU has no filter for direct calls");
	return spec->run == check_snapshots ? lbr_absence(pmu) : NULL;
}

static void run_check(struct self_test *test, struct self_trial *trial, const struct check_spec *spec,
		      struct self_check *check)
{
	const char *word = spec->filter;
	struct error *error = find_lack(&test->machine.pmu, spec, check->core);

	if (error) {
		conclude(test, check, SELF_UNSUPPORTED, error);
		return;
	}
	trial->checks_kinds = spec->checks_kinds;
	error = branch_filter_parse(&(string_vec){ &word, 1, 1 }, &trial->filter)
			?: check_not_held(trial->host, trial->filter);
	if (error) {
		conclude(test, check, SELF_NOT_RUN, error);
		return;
	}
	error = spec->run(trial, check);
	if (error)
		conclude(test, check, result_of(error), error);
}

static bool move_to(const struct core_kind *core, uint32_t *cpu)
{
	vec_each (candidate, &core->cpus) {
		cleanup_free cpu_set_t *only = xcalloc(1, CPU_ALLOC_SIZE(*candidate + 1));

		*cpu = *candidate;
		CPU_SET_S(*cpu, CPU_ALLOC_SIZE(*cpu + 1), only);
		if (!sched_setaffinity(0, CPU_ALLOC_SIZE(*cpu + 1), only))
			return true;
	}
	return false;
}

static void test_core(struct self_test *test, struct self_trial *trial, const struct core_kind *core)
{
	enum self_result basic = SELF_OK;
	uint32_t cpu;

	if (!move_to(core, &cpu)) {
		vec_push(&test->checks, { .name = "setup",
					  .core = core,
					  .result = SELF_NOT_RUN,
					  .detail = "no such CPU is online and in this cpuset" });
		return;
	}
	for (const struct check_spec *spec = specs; spec < specs + COUNT_OF(specs); spec++) {
		struct self_check *check = vec_push(&test->checks, { .name = spec->name, .core = core });

		log_debug(trial->host->log, "self-test: %s on CPU %u", spec->name, cpu);
		if (spec->run == check_snapshots && (basic == SELF_FAILED || basic == SELF_UNSUPPORTED)) {
			check->result = basic == SELF_FAILED ? SELF_NOT_RUN : basic;
			check->detail = "it needs snapshots that are right";
			continue;
		}
		run_check(test, trial, spec, check);
		if (text_equal(spec->name, BASIC_CHECK))
			basic = check->result;
	}
}

static void test_cores(struct self_test *test, struct host *host)
{
	struct known_code code;
	struct self_trial trial = { .host = host, .machine = &test->machine, .code = &code, .arena = &test->arena };
	struct error *error = known_code_open(&code, host);
	cpu_set_t before;
	const bool can_restore = !sched_getaffinity(0, sizeof(before), &before);

	if (error) {
		conclude(test, vec_push(&test->checks, { .name = "setup" }), SELF_NOT_RUN, error);
	} else {
		vec_each (core, &test->machine.cores)
			test_core(test, &trial, core);
	}
	if (can_restore)
		(void)sched_setaffinity(0, sizeof(before), &before);
	known_code_close(&code);
}

static enum self_verdict verdict_of(const struct self_test *test)
{
	bool is_complete = test->checks.count;

	vec_each (check, &test->checks) {
		if (check->result == SELF_FAILED)
			return VERDICT_FAILED;
		if (check->result == SELF_NOT_RUN || (check->result != SELF_OK && text_equal(check->name, BASIC_CHECK)))
			is_complete = false;
	}
	return is_complete ? VERDICT_PASSED : VERDICT_INCOMPLETE;
}

void self_test_run(struct self_test *test, struct host *host)
{
	test_machine_describe(&test->machine, host, &test->arena);
	if (!test->machine.pmu.depth) {
		conclude(test, vec_push(&test->checks, { .name = "lbr" }), SELF_UNSUPPORTED,
			 lbr_absence(&test->machine.pmu));
		test->verdict = VERDICT_NO_LBR;
		return;
	}
	test_cores(test, host);
	test->verdict = verdict_of(test);
}

void self_test_free(struct self_test *test)
{
	vec_each (check, &test->checks) {
		vec_free(&check->expected);
		vec_free(&check->seen);
	}
	vec_free(&test->checks);
	test_machine_free(&test->machine);
	arena_free(&test->arena);
}
