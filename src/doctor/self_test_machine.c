#include "doctor/self_test_machine.h"

#include <string.h>

#include "arch/arch.h"
#include "host/cpus.h"
#include "host/host.h"

static const char *cpu_field(const struct host *host, const char *key, struct arena *arena)
{
	cleanup_free char *text = host_field(host, "/proc/cpuinfo", key);

	return arena_strdup(arena, text ?: "unknown");
}

static const char *unit_file(const struct host *host, const char *unit, const char *file, struct arena *arena)
{
	cleanup_free char *line = host_line(host, arena_printf(arena, PMU_FOLDER "%s/%s", unit, file));

	return arena_strdup(arena, line);
}

static void find_cores(struct test_machine *machine, const struct host *host, struct arena *arena)
{
	static const char *const units[] = { "cpu", "cpu_core", "cpu_atom", "cpu_lowpower" };

	for (size_t i = 0; i < COUNT_OF(units); i++) {
		const char *depth = unit_file(host, units[i], "caps/branches", arena);
		const char *cpus = unit_file(host, units[i], "cpus", arena);
		struct core_kind *core;

		if (!unit_file(host, units[i], "type", arena))
			continue;
		core = vec_push(&machine->cores, { .pmu = units[i] });
		core->name = unit_file(host, units[i], "caps/pmu_name", arena);
		core->depth = depth ? strtoul(depth, NULL, 10) : 0;
		if (!machine->pmu.hybrid)
			error_free(cpus_online(host, &core->cpus));
		else if (cpus && !cpu_list_parse(cpus, &core->cpus))
			core->cpus.count = 0;
	}
}

void test_machine_describe(struct test_machine *machine, const struct host *host, struct arena *arena)
{
	cleanup_free char *its = host_line(host, "/sys/devices/system/cpu/vulnerabilities/indirect_target_selection");

	*machine = (struct test_machine){
		.kernel = system_release(host, arena),
		.vendor = cpu_field(host, "vendor_id", arena),
		.microcode = cpu_field(host, "microcode", arena),
		.family = strtol(cpu_field(host, "cpu family", arena), NULL, 10),
		.model = strtol(cpu_field(host, "model", arena), NULL, 10),
		.stepping = strtol(cpu_field(host, "stepping", arena), NULL, 10),
		.pmu = pmu_describe(host),
		.indirect_thunks = cpus_use_indirect_thunks(host),
		.nameless_thunks = its && strstr(its, "thunks"),
	};
	if (machine->pmu.is_virtual)
		machine->hypervisor = arch.hypervisor_name(arena);
	if (!host_number(host, "/proc/sys/net/core/bpf_jit_harden", &machine->jit_hardening))
		machine->jit_hardening = -1;
	find_cores(machine, host, arena);
}

void test_machine_free(struct test_machine *machine)
{
	vec_each (core, &machine->cores)
		vec_free(&core->cpus);
	vec_free(&machine->cores);
}
