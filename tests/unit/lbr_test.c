#include <errno.h>

#include "base/text.h"
#include "event/branch_filter.h"
#include "machine.h"
#include "source/lbr/event.h"
#include "source/lbr/hold.h"
#include "source/lbr/proof.h"

#define KERNEL PERF_SAMPLE_BRANCH_KERNEL
#define EVERYTHING (PERF_SAMPLE_BRANCH_ANY | KERNEL | PERF_SAMPLE_BRANCH_USER)
#define KERNEL_TEXT UINT64_C(0xffffffff81000000)

static void set_cpu(const struct host *host, const char *vendor, const char *flags)
{
	cleanup_free char *info = xasprintf("processor\t: 1\nvendor_id\t: %s\nflags\t\t: fpu ibrs %s\n", vendor, flags);

	machine_write(host, "/proc/cpuinfo", info);
}

static void set_pmu(const struct host *host, const char *name, const char *depth)
{
	cleanup_free char *path = xasprintf("/sys/bus/event_source/devices/%s/caps/branches", name);

	machine_write(host, path, depth);
}

static void assert_recorder(const struct host *host, enum lbr_kind kind, uint32_t depth, bool hybrid)
{
	struct pmu pmu = pmu_describe(host);

	assert_int_equal(pmu.kind, kind);
	assert_int_equal(pmu.depth, depth);
	assert_int_equal(pmu.hybrid, hybrid);
	assert_ok(lbr_absence(&pmu));
}

static struct error *open_error(struct host *host, struct branch_filter wanted, int code)
{
	struct lbr_request request = lbr_request_for(wanted, false);

	return lbr_open_error(host, &request, 3, code);
}

static const struct branch_filter all = { .kinds = BRANCH_ALL };

static void recorders_are_told_apart(void **state)
{
	set_pmu(*state, "cpu", "16\n");
	set_cpu(*state, "GenuineIntel", "pdcm");
	assert_recorder(*state, LBR_INTEL_LEGACY, 16, false);
	set_cpu(*state, "GenuineIntel", "arch_lbr ibt");
	assert_recorder(*state, LBR_INTEL_ARCH, 16, false);
	set_cpu(*state, "AuthenticAMD", "lbrv amd_lbr_v2");
	assert_recorder(*state, LBR_AMD_V2, 16, false);
	set_cpu(*state, "AuthenticAMD", "lbrv");
	assert_recorder(*state, LBR_UNKNOWN, 16, false);
}

static void hybrid_cores_have_two_pmus(void **state)
{
	set_cpu(*state, "GenuineIntel", "arch_lbr");
	set_pmu(*state, "cpu_core", "32\n");
	set_pmu(*state, "cpu_atom", "32\n");
	assert_recorder(*state, LBR_INTEL_ARCH, 32, true);
}

static void a_missing_recorder_is_explained(void **state)
{
	set_cpu(*state, "GenuineIntel", "hypervisor");
	assert_error(open_error(*state, all, ENOENT), "virtual machine has no PMU");
	set_pmu(*state, "cpu", "0\n");
	assert_error(open_error(*state, all, EOPNOTSUPP), "virtual machine has no LBR");
	set_cpu(*state, "AuthenticAMD", "lbrv");
	assert_error(open_error(*state, all, EOPNOTSUPP), "this CPU has no LBR");
	set_cpu(*state, "AuthenticAMD", "amd_lbr_v2");
	assert_error(open_error(*state, all, EOPNOTSUPP), "does not drive it");
	set_cpu(*state, "AuthenticAMD", "brs");
	set_pmu(*state, "cpu", "16\n");
	assert_error(open_error(*state, all, EINVAL), "Zen 3");
}

static void each_errno_has_its_fix(void **state)
{
	set_cpu(*state, "GenuineIntel", "");
	set_pmu(*state, "cpu", "16\n");
	assert_error(open_error(*state, (struct branch_filter){ .call_stack = true }, EOPNOTSUPP), "Haswell");
	assert_error(open_error(*state, (struct branch_filter){ BRANCH_BIT(BRANCH_JCC), false }, EOPNOTSUPP),
		     "without --branch-filter");
	assert_error(open_error(*state, all, ENOENT), "no PMU serves");
	assert_error(open_error(*state, all, EBUSY), "Intel PT");
	assert_error(open_error(*state, all, ENODEV), "offline");
	assert_error(open_error(*state, all, EMFILE), "ulimit -n");
	machine_write(*state, "/proc/self/status", "CapEff:\t0\n");
	assert_error(open_error(*state, all, EACCES), "CAP_PERFMON");
}

static void cpu_0_may_be_offline(void **state)
{
	static const char *const malformed[] = { "", "1-", "3-1", "1,", "1 2", "-1", "0-99999999999" };
	cleanup_vec cpu_vec cpus = { 0 };
	uint32_t limit;

	assert_error(cpus_online(*state, &cpus), "mount sysfs");
	machine_write(*state, "/sys/devices/system/cpu/online", "1-2,5\n");
	machine_write(*state, "/sys/devices/system/cpu/possible", "0-7\n");
	assert_ok(cpus_online(*state, &cpus));
	assert_int_equal(cpus.count, 3);
	assert_memory_equal(cpus.items, ((uint32_t[]){ 1, 2, 5 }), 3 * sizeof(uint32_t));
	assert_ok(cpus_possible(*state, &limit));
	assert_int_equal(limit, 8);
	for (size_t i = 0; i < COUNT_OF(malformed); i++)
		assert_false(cpu_list_parse(malformed[i], &cpus));
}

static struct error *parse(const char *list, struct branch_filter *filter)
{
	cleanup(arena_free) struct arena arena = { 0 };
	cleanup_vec string_vec words = { 0 };
	struct error *error;

	split_list(list, &arena, &words);
	error = branch_filter_parse(&words, filter);
	assert_true(!error || error->usage);
	return error;
}

static uint64_t sample_type(const char *list, bool indirect_thunks)
{
	struct branch_filter filter;

	assert_ok(parse(list, &filter));
	return lbr_request_for(filter, indirect_thunks).sample_type;
}

static void words_select_the_filter_of_the_same_name(void **state)
{
	assert_int_equal(sample_type("", false), EVERYTHING);
	assert_int_equal(sample_type("any,cond", false), EVERYTHING);
	assert_int_equal(sample_type("cond", false), KERNEL | PERF_SAMPLE_BRANCH_COND);
	assert_int_equal(sample_type("call", false), KERNEL | PERF_SAMPLE_BRANCH_CALL);
	assert_int_equal(sample_type("any_call", false), KERNEL | PERF_SAMPLE_BRANCH_ANY_CALL);
	assert_int_equal(sample_type("any_return", false), KERNEL | PERF_SAMPLE_BRANCH_ANY_RETURN);
	assert_int_equal(sample_type("any_ret", false), KERNEL | PERF_SAMPLE_BRANCH_ANY_RETURN);
	assert_int_equal(sample_type("ind_call,ind_jump", false),
			 KERNEL | PERF_SAMPLE_BRANCH_IND_CALL | PERF_SAMPLE_BRANCH_IND_JUMP);
	assert_int_equal(sample_type("call_stack", true), KERNEL | PERF_SAMPLE_BRANCH_CALL_STACK);
}

static void retpolines_hide_indirect_branches_from_the_filter(void **state)
{
	static const char spectre[] = "/sys/devices/system/cpu/vulnerabilities/spectre_v2";

	machine_write(*state, spectre, "Mitigation: Enhanced / Automatic IBRS; BHI: BHI_DIS_S\n");
	assert_false(cpus_use_indirect_thunks(*state));
	machine_write(*state, spectre, "Mitigation: Retpolines; STIBP: disabled\n");
	assert_true(cpus_use_indirect_thunks(*state));
	assert_int_equal(sample_type("ind_call", true), KERNEL | PERF_SAMPLE_BRANCH_ANY_CALL |
								PERF_SAMPLE_BRANCH_ANY_RETURN |
								PERF_SAMPLE_BRANCH_IND_JUMP);
	assert_int_equal(sample_type("ind_jump", true), EVERYTHING);
	assert_int_equal(sample_type("cond", true), KERNEL | PERF_SAMPLE_BRANCH_COND);
}

static void wrong_words_are_usage_errors(void **state)
{
	struct branch_filter filter;

	assert_error(parse("cond,any_retrun", &filter), "did you mean any_return");
	assert_error(parse("zzzzzzzzzzzz", &filter), "choose from any, cond");
	assert_error(parse("cond,call_stack", &filter), "cannot be combined with 'cond'");
}

static void every_set_of_kinds_gets_a_superset(void **state)
{
	const uint32_t needs_more = BRANCH_BIT(BRANCH_REL_JMP) | BRANCH_BIT(BRANCH_FAR) | BRANCH_BIT(BRANCH_OTHER);

	for (uint32_t kinds = 1; kinds <= BRANCH_ALL; kinds++) {
		struct lbr_request request = lbr_request_for((struct branch_filter){ .kinds = kinds }, false);

		assert_int_equal(request.recorded.kinds & kinds, kinds);
		assert_true(request.sample_type & KERNEL);
		assert_int_equal(request.sample_type == EVERYTHING, !!(kinds & BRANCH_BIT(BRANCH_REL_JMP)));
		if (!(kinds & needs_more))
			assert_int_equal(request.recorded.kinds & ~needs_more, kinds);
	}
}

static void only_fresh_kernel_branches_prove_the_lbr(void **state)
{
	struct pmu pmu = { .kind = LBR_AMD_V2, .depth = 16, .present = true, .is_amd = true };
	struct lbr_sample samples[2] = { { .size = -ENOENT }, { .size = -ENOENT } };
	uint32_t depth = 0;

	assert_error(lbr_judge(&pmu, samples, &depth), "Linux 6.10");
	samples[0].size = samples[1].size = 16 * sizeof(struct perf_branch_entry);
	assert_error(lbr_judge(&pmu, samples, &depth), "no kernel branches");
	samples[0].entries[0].from = 0x401000;
	samples[1].entries[0].from = 0x402000;
	assert_error(lbr_judge(&pmu, samples, &depth), "no kernel branches");
	samples[0].entries[0].from = samples[1].entries[0].from = KERNEL_TEXT;
	samples[1].entries[16].from = KERNEL_TEXT;
	assert_error(lbr_judge(&pmu, samples, &depth), "stale");
	samples[1].entries[1].from = KERNEL_TEXT + 64;
	samples[1].cpu = 1;
	assert_error(lbr_judge(&pmu, samples, &depth), "between CPUs");
	samples[1].cpu = 0;
	assert_ok(lbr_judge(&pmu, samples, &depth));
	assert_int_equal(depth, 16);
}

static struct error *set(const struct host *host, const char *list, struct lbr_setting *setting)
{
	cleanup(arena_free) struct arena arena = { 0 };
	cleanup_vec string_vec words = { 0 };
	struct pmu pmu = pmu_describe(host);
	struct branch_selection asked;

	split_list(list, &arena, &words);
	return branch_exclusion_parse(&words, &asked) ?: lbr_setting_for(&pmu, &asked, setting);
}

static void assert_refused(const struct host *host, const char *list, bool usage, const char *reason)
{
	struct lbr_setting setting;
	struct error *error = set(host, list, &setting);

	assert_true(error && error->usage == usage);
	assert_error(error, reason);
}

static void contradictions_are_usage_errors(void **state)
{
	assert_refused(*state, "kernel,user", true, "both 'kernel' and 'user'");
	assert_refused(*state, "call_stack,kernel,user", true, "one level");
	assert_refused(*state, "call_stack,jcc", true, "'jcc'");
	assert_refused(*state, "jcc,rel_call,ind_call,return,ind_jmp,rel_jmp,far", true, "every kind");
	assert_refused(*state, "retrun", true, "did you mean return");
}

static void each_recorder_refuses_what_it_lacks(void **state)
{
	struct lbr_setting setting = { 0 };

	set_pmu(*state, "cpu", "32\n");
	set_cpu(*state, "GenuineIntel", "arch_lbr");
	assert_refused(*state, "far", false, "no filter for 'far'");
	assert_ok(set(*state, "rel_call,ind_call,return,ind_jmp,rel_jmp,other_branches", &setting));
	assert_int_equal(setting.request.recorded.kinds, BRANCH_BIT(BRANCH_JCC));
	assert_int_equal(lbr_setting_surplus(&setting), 0);

	set_cpu(*state, "GenuineIntel", "pdcm");
	assert_refused(*state, "other_branches", false, "legacy LBR");
	assert_ok(set(*state, "call_stack,user", &setting));
	assert_int_equal(setting.request.sample_type, PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_USER);

	set_cpu(*state, "AuthenticAMD", "amd_lbr_v2");
	assert_refused(*state, "call_stack,user", false, "no call_stack mode");
}

static void a_held_ring_is_shared_if_it_records_enough(void **state)
{
	struct lbr_request request = lbr_request_for((struct branch_filter){ BRANCH_BIT(BRANCH_JCC), false }, false);
	struct lbr_setting held;

	assert_ok(set(*state, "kernel", &held));
	assert_error(lbr_setting_share(&held, &request), "user branches");
	assert_ok(set(*state, "jcc,rel_jmp", &held));
	assert_error(lbr_setting_share(&held, &request), "conflicts");
	assert_ok(set(*state, "user,jcc", &held));
	assert_int_equal(lbr_setting_surplus(&held), BRANCH_BIT(BRANCH_JCC));
	assert_ok(lbr_setting_share(&held, &request));
	assert_int_equal(request.sample_type, PERF_SAMPLE_BRANCH_ANY | KERNEL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(recorders_are_told_apart),
		machine_test(hybrid_cores_have_two_pmus),
		machine_test(a_missing_recorder_is_explained),
		machine_test(each_errno_has_its_fix),
		machine_test(contradictions_are_usage_errors),
		machine_test(each_recorder_refuses_what_it_lacks),
		machine_test(a_held_ring_is_shared_if_it_records_enough),
		machine_test(cpu_0_may_be_offline),
		cmocka_unit_test(words_select_the_filter_of_the_same_name),
		machine_test(retpolines_hide_indirect_branches_from_the_filter),
		cmocka_unit_test(wrong_words_are_usage_errors),
		cmocka_unit_test(every_set_of_kinds_gets_a_superset),
		cmocka_unit_test(only_fresh_kernel_branches_prove_the_lbr),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
