#include "host/privileges.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <string.h>

#include "host/host.h"
#include "host/user/processes.h"

#define STATUS "/proc/self/status"
/* From this level on, the kernels of Debian and Ubuntu give perf events to CAP_SYS_ADMIN alone. */
#define PARANOID_ADMIN_ONLY 3

/* The number in a column of a line of numbers, counted from 0. */
static uint64_t column(const char *line, unsigned int index, int base)
{
	uint64_t value = 0;

	for (unsigned int i = 0; line && i <= index; i++) {
		char *end;

		value = strtoull(line, &end, base);
		line = end;
	}
	return value;
}

struct privileges privileges_read(const struct host *host)
{
	cleanup_free char *uids = host_field(host, STATUS, "Uid:");
	cleanup_free char *effective = host_field(host, STATUS, "CapEff:");
	cleanup_free char *seccomp = host_field(host, STATUS, "Seccomp:");
	cleanup_free char *uid_map = host_line(host, "/proc/self/uid_map");
	cleanup_free char *lockdown = host_line(host, "/sys/kernel/security/lockdown");
	uint64_t capabilities = column(effective, 0, 16);
	bool has_admin = capabilities >> CAP_SYS_ADMIN & 1;

	return (struct privileges){
		.is_known = effective,
		.is_root = uids && !column(uids, 1, 10),
		.has_admin = has_admin,
		.has_bpf = has_admin || capabilities >> CAP_BPF & 1,
		.has_perfmon = has_admin || capabilities >> CAP_PERFMON & 1,
		.has_syslog = capabilities >> CAP_SYSLOG & 1,
		.in_user_namespace = uid_map && column(uid_map, 2, 10) != UINT32_MAX,
		.has_seccomp = column(seccomp, 0, 10),
		.locked_down = lockdown && strstr(lockdown, "[confidentiality]"),
	};
}

static struct error *missing_capabilities(const struct host *host, const struct privileges *held)
{
	const char *missing = held->has_bpf ? "CAP_PERFMON" : held->has_perfmon ? "CAP_BPF" : "CAP_BPF and CAP_PERFMON";
	cleanup_free char *setting = NULL;
	int64_t disabled;

	if (held->is_root)
		return error_fix(error_new("this process is root but lacks %s", missing),
				 "grant %s; for a container, use --cap-add or --privileged", missing);
	if (!held->has_bpf && host_number(host, "/proc/sys/kernel/unprivileged_bpf_disabled", &disabled) && disabled)
		setting = xasprintf(" (kernel.unprivileged_bpf_disabled is %" PRId64 ")", disabled);
	return error_fix(error_new("this process is not root and lacks %s%s", missing, setting ?: ""),
			 "run lbrtrace with sudo, or grant %s", missing);
}

struct error *privileges_lack(const struct host *host)
{
	struct privileges held = privileges_read(host);

	if (!held.is_known)
		return NULL;
	if (held.in_user_namespace)
		return error_fix(
			error_new("this process is in a user namespace, whose capabilities do not allow tracing"),
			"run lbrtrace as root on the host, or in a privileged container that is not rootless");
	if (!held.has_bpf || !held.has_perfmon)
		return missing_capabilities(host, &held);
	return held.locked_down ? privileges_lockdown() : NULL;
}

struct error *privileges_lockdown(void)
{
	return error_fix(error_new("kernel lockdown is 'confidentiality', which forbids reading kernel memory"),
			 "boot with lockdown=integrity");
}

struct error *privileges_lack_of_admin(void)
{
	return error_fix(error_new("this process lacks CAP_SYS_ADMIN"),
			 "run lbrtrace with sudo, or grant CAP_SYS_ADMIN");
}

struct error *privileges_hidden_addresses(const struct host *host)
{
	struct privileges held = privileges_read(host);
	int64_t level;

	if (host_number(host, "/proc/sys/kernel/kptr_restrict", &level) && level > 1)
		return error_fix(
			error_new("kernel.kptr_restrict is %" PRId64 ", which hides the kernel's addresses", level),
			"set it to 1%s", held.has_syslog ? "" : ", and run lbrtrace with sudo or CAP_SYSLOG");
	if (held.is_known && !held.has_syslog)
		return error_fix(error_new("the kernel hides its addresses from a process without CAP_SYSLOG"),
				 "run lbrtrace with sudo, or grant CAP_SYSLOG");
	return error_fix(error_new("/proc/kallsyms hides the kernel's addresses"),
			 "run outside any container that masks it, with CAP_SYSLOG and kernel.kptr_restrict below 2");
}

static struct error *other_denial(const struct host *host)
{
	cleanup_free char *memlock = host_field(host, "/proc/self/limits", "Max locked memory");
	struct error *error = error_new("the kernel refuses this although the process has the capabilities");

	if (!column(memlock, 0, 10))
		return error_fix(error,
				 "look for a security policy (SELinux, AppArmor, BPF LSM) in dmesg or the audit log");
	return error_fix(error,
			 "look for a security policy (SELinux, AppArmor, BPF LSM) in dmesg or the audit log; "
			 "before Linux 5.11, raise the memlock limit of %" PRIu64 " KiB with ulimit -l",
			 column(memlock, 0, 10) / 1024);
}

struct error *privileges_denial(const struct host *host, int code)
{
	struct privileges held = privileges_read(host);
	struct error *lack = privileges_lack(host);
	int64_t paranoid;

	if (lack)
		return lack;
	if (!held.is_known)
		return error_fix(error_new("the cause is unknown, since /proc does not show this process"),
				 "run lbrtrace with sudo, and " PROC_MOUNT_FIX);
	/* That is how perf refuses; BPF says EPERM. */
	if (code == EACCES && !held.has_admin && host_number(host, "/proc/sys/kernel/perf_event_paranoid", &paranoid) &&
	    paranoid >= PARANOID_ADMIN_ONLY)
		return error_fix(error_new("kernel.perf_event_paranoid is %" PRId64
					   " and this process lacks CAP_SYS_ADMIN",
					   paranoid),
				 "run lbrtrace with sudo, or set kernel.perf_event_paranoid to 2");
	if (!held.has_admin)
		return privileges_lack_of_admin();
	if (held.has_seccomp)
		return error_fix(error_new("a seccomp filter confines this process"),
				 "allow the bpf and perf_event_open system calls in its profile");
	return other_denial(host);
}
