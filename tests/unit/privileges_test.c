#include <errno.h>

#include "host/features.h"
#include "host/privileges.h"
#include "machine.h"

#define ALL_CAPABILITIES "000001ffffffffff"
#define BPF_AND_PERFMON "000000c000000000"

static void become(const struct host *host, int uid, const char *capabilities, int seccomp)
{
	cleanup_free char *status = xasprintf("Name:\tx\nUid:\t1000\t%d\t0\t0\nCapPrm:\t" ALL_CAPABILITIES
					      "\nCapEff:\t%s\nSeccomp:\t%d\nSeccomp_filters:\t0\n",
					      uid, capabilities, seccomp);

	machine_write(host, "/proc/self/status", status);
	machine_write(host, "/proc/self/uid_map", "         0          0 4294967295\n");
}

static struct error *denied(struct host *host)
{
	return explain_denial(host, error_os(EPERM, "cannot try"));
}

static void a_user_is_told_to_use_sudo(void **state)
{
	become(*state, 1000, "0", 0);
	machine_write(*state, "/proc/sys/kernel/unprivileged_bpf_disabled", "2\n");
	assert_error(denied(*state), "not root and lacks CAP_BPF and CAP_PERFMON");
	assert_error(denied(*state), "kernel.unprivileged_bpf_disabled is 2");
	assert_error(denied(*state), "sudo");
}

static void the_missing_capability_is_named(void **state)
{
	become(*state, 0, "0000008000000000", 0);
	assert_error(denied(*state), "is root but lacks CAP_PERFMON");
	become(*state, 0, "0000004000000000", 0);
	assert_error(denied(*state), "is root but lacks CAP_BPF");
	become(*state, 1000, BPF_AND_PERFMON, 0);
	assert_ok(privileges_lack(*state));
	assert_error(denied(*state), "lacks CAP_SYS_ADMIN");
	machine_write(*state, "/proc/sys/kernel/perf_event_paranoid", "3\n");
	assert_error(explain_denial(*state, error_os(EACCES, "cannot try")), "kernel.perf_event_paranoid is 3");
	assert_error(denied(*state), "grant CAP_SYS_ADMIN");
}

static void hidden_addresses_have_one_cause(void **state)
{
	become(*state, 1000, BPF_AND_PERFMON, 0);
	machine_write(*state, "/proc/sys/kernel/kptr_restrict", "1\n");
	assert_error(privileges_hidden_addresses(*state), "without CAP_SYSLOG");
	machine_write(*state, "/proc/sys/kernel/kptr_restrict", "2\n");
	assert_error(privileges_hidden_addresses(*state), "kernel.kptr_restrict is 2");
	assert_error(privileges_hidden_addresses(*state), "CAP_SYSLOG");
}

static void root_is_told_what_else_forbids_it(void **state)
{
	become(*state, 0, ALL_CAPABILITIES, 0);
	machine_write(*state, "/proc/sys/kernel/perf_event_paranoid", "3\n");
	machine_write(*state, "/sys/kernel/security/lockdown", "none [integrity] confidentiality\n");
	machine_write(*state, "/proc/self/limits", "Max locked memory         65536    65536    bytes\n");
	assert_ok(privileges_lack(*state));
	assert_error(denied(*state), "security policy");
	assert_error(denied(*state), "memlock limit of 64 KiB");
	become(*state, 0, ALL_CAPABILITIES, 2);
	assert_error(denied(*state), "seccomp");
	machine_write(*state, "/sys/kernel/security/lockdown", "none integrity [confidentiality]\n");
	assert_error(denied(*state), "lockdown");
	machine_write(*state, "/proc/self/uid_map", "         0       1000          1\n");
	assert_error(denied(*state), "user namespace");
}

static void only_denials_are_explained_and_only_once(void **state)
{
	struct error *other = explain_denial(*state, error_os(ENOENT, "cannot try"));
	struct error *once = denied(*state), *twice = explain_denial(*state, denied(*state));

	assert_string_equal(other->message, "cannot try: No such file or directory");
	assert_null(other->fix);
	assert_string_equal(once->message, twice->message);
	error_free(other);
	error_free(once);
	error_free(twice);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(a_user_is_told_to_use_sudo),
		machine_test(the_missing_capability_is_named),
		machine_test(hidden_addresses_have_one_cause),
		machine_test(root_is_told_what_else_forbids_it),
		machine_test(only_denials_are_explained_and_only_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
