#include "host/cpus.h"

#include <ctype.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text.h"
#include "host/host.h"

#define CPU_NUMBER_MAX 65535
#define CPU_FOLDER "/sys/devices/system/cpu/"

static bool parse_cpu(const char **text, unsigned long *cpu)
{
	char *end;

	if (!isdigit((unsigned char)**text))
		return false;
	*cpu = strtoul(*text, &end, 10);
	*text = end;
	return *cpu <= CPU_NUMBER_MAX;
}

bool cpu_list_parse(const char *list, cpu_vec *cpus)
{
	for (;; list++) {
		unsigned long first, last;

		if (!parse_cpu(&list, &first))
			return false;
		last = first;
		if (*list == '-') {
			list++;
			if (!parse_cpu(&list, &last) || last < first)
				return false;
		}
		while (first <= last)
			vec_push(cpus, first++);
		if (*list != ',')
			return !*list;
	}
}

static struct error *read_cpu_list(const struct host *host, const char *path, cpu_vec *cpus)
{
	cleanup_free char *list = host_line(host, path);

	if (!list || !cpu_list_parse(list, cpus))
		return error_fix(error_new("cannot read a list of CPUs from %s", path), "mount sysfs on /sys");
	return NULL;
}

struct error *cpus_online(const struct host *host, cpu_vec *cpus)
{
	return read_cpu_list(host, CPU_FOLDER "online", cpus);
}

struct error *cpus_possible(const struct host *host, uint32_t *limit)
{
	cleanup_vec cpu_vec cpus = { 0 };
	struct error *error = read_cpu_list(host, CPU_FOLDER "possible", &cpus);

	*limit = 0;
	vec_each (cpu, &cpus)
		*limit = MAX(*limit, *cpu + 1);
	return error;
}

static bool has_word(const char *words, const char *word)
{
	size_t length = strlen(word);

	for (const char *at = words; at && (at = strstr(at, word)); at += length)
		if ((at == words || at[-1] == ' ') && (!at[length] || at[length] == ' '))
			return true;
	return false;
}

static void read_units(const struct host *host, struct pmu *pmu)
{
	static const char *const names[] = { "cpu", "cpu_core", "cpu_atom" };

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		cleanup_free char *folder = host_path(host, PMU_FOLDER "%s", names[i]);
		cleanup_free char *branches = xasprintf(PMU_FOLDER "%s/caps/branches", names[i]);
		int64_t depth;

		if (access(folder, F_OK))
			continue;
		pmu->present = true;
		pmu->hybrid = i > 0;
		if (host_number(host, branches, &depth) && depth > 0 && (!pmu->depth || depth < pmu->depth))
			pmu->depth = depth;
	}
}

struct pmu pmu_describe(const struct host *host)
{
	cleanup_free char *vendor = host_field(host, "/proc/cpuinfo", "vendor_id");
	cleanup_free char *flags = host_field(host, "/proc/cpuinfo", "flags");
	struct pmu pmu = {
		.is_amd = text_equal(vendor, "AuthenticAMD"),
		.has_brs = has_word(flags, "brs"),
		.is_virtual = has_word(flags, "hypervisor"),
	};

	read_units(host, &pmu);
	if (has_word(flags, "amd_lbr_v2"))
		pmu.kind = LBR_AMD_V2;
	else if (has_word(flags, "arch_lbr"))
		pmu.kind = LBR_INTEL_ARCH;
	else if (text_equal(vendor, "GenuineIntel") && pmu.depth)
		pmu.kind = LBR_INTEL_LEGACY;
	return pmu;
}

bool cpus_use_indirect_thunks(const struct host *host)
{
	cleanup_free char *spectre = host_line(host, CPU_FOLDER "vulnerabilities/spectre_v2");
	cleanup_free char *targets = host_line(host, CPU_FOLDER "vulnerabilities/indirect_target_selection");

	return (spectre && strcasestr(spectre, "retpoline")) || (targets && strstr(targets, "thunks"));
}

int perf_open(struct perf_event_attr *event, pid_t task, int cpu)
{
	event->size = sizeof(*event);
	return (int)syscall(SYS_perf_event_open, event, task, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

bool pmu_type(const struct host *host, const char *name, uint32_t *type)
{
	cleanup_free char *path = xasprintf(PMU_FOLDER "%s/type", name);
	int64_t number;

	if (!host_number(host, path, &number))
		return false;
	*type = number;
	return true;
}
