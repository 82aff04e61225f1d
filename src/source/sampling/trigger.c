#include "source/sampling/trigger.h"

#include "host/perf_events.h"
#include "host/settings.h"

#define AMD_TAKEN_BRANCHES 0xc4

/* Raw events from Intel's perfmon tables, 0 where there is none. No sysfs alias names them. */
struct cores {
	uint16_t models[32];	  /* of family 6, unless IN_FAMILY() gives another */
	uint16_t taken, inserted; /* the second counts what passes the LBR's filter */
	uint16_t atom_taken;	  /* on the efficient cores of a hybrid */
	uint8_t least_period;
};

#define IN_FAMILY(family, model) ((family) << 8 | (model))
/* The code is architectural: the same on every core that has the event, from Gracemont and Lion Cove on. */
#define LBR_INSERTS 0x01e4

static const struct cores intel_cores[] = {
	/* Nehalem */
	{ { 0x1a, 0x1e, 0x1f, 0x2e }, .least_period = 32 },
	/* Haswell */
	{ { 0x3c, 0x3f, 0x45, 0x46 }, .taken = 0x20c4, .inserted = 0x20cc, .least_period = 32 },
	/* The other large cores from Sandy Bridge to Granite Rapids and Bartlett Lake */
	{ { 0x2a, 0x2d, 0x3a, 0x3e, 0x3d, 0x47, 0x4f, 0x56, 0x4e, 0x5e, 0x55, 0x8e, 0x9e, 0xa5, 0xa6,
	    0x66, 0x6a, 0x6c, 0x7d, 0x7e, 0xa7, 0x8c, 0x8d, 0x8f, 0xcf, 0xad, 0xae, 0x9d, 0xd7 },
	  .taken = 0x20c4,
	  .inserted = 0x20cc },
	/* Alder Lake, Raptor Lake, Meteor Lake */
	{ { 0x97, 0x9a, 0xb7, 0xba, 0xbf, 0xaa, 0xac, 0xb5 },
	  .taken = 0x20c4,
	  .inserted = 0x20cc,
	  .atom_taken = 0xc0c4 },
	/* Lunar Lake, Arrow Lake */
	{ { 0xbd, 0xc5, 0xc6 }, .taken = 0x20c4, .inserted = LBR_INSERTS, .atom_taken = 0xc0c4 },
	/* Panther Lake, Wildcat Lake, Clearwater Forest */
	{ { 0xcc, 0xe5, 0xd5, 0xdd }, .taken = 0xfbc4, .inserted = LBR_INSERTS, .atom_taken = 0xfbc4 },
	/* Nova Lake, whose efficient cores have no event for taken branches */
	{ { IN_FAMILY(18, 0x01), IN_FAMILY(18, 0x03) }, .taken = 0xfbc4, .inserted = LBR_INSERTS },
	/* Diamond Rapids */
	{ { IN_FAMILY(19, 0x01) }, .inserted = LBR_INSERTS },
	/* Gracemont, Crestmont */
	{ { 0xbe, 0xaf, 0xb6 }, .taken = 0xc0c4, .inserted = LBR_INSERTS },
	/* Silvermont, Airmont, Goldmont */
	{ { 0x37, 0x4d, 0x4a, 0x4c, 0x5a, 0x5c, 0x5f, 0x7a }, .taken = 0x80c4 },
};

static long cpuinfo_number(const struct host *host, const char *key)
{
	cleanup_free char *text = host_field(host, "/proc/cpuinfo", key);

	return text ? strtol(text, NULL, 10) : 0;
}

static struct cores identify_cores(const struct host *host, const struct pmu *pmu)
{
	long family, model;

	if (pmu->kind == LBR_AMD_V2)
		return (struct cores){ .taken = AMD_TAKEN_BRANCHES };
	/* Branch Sampling fills its stack after the overflow, and takes that many branches off the period. */
	if (pmu->has_brs)
		return (struct cores){ .taken = AMD_TAKEN_BRANCHES, .least_period = 2 * pmu->depth };
	family = cpuinfo_number(host, "cpu family");
	model = cpuinfo_number(host, "model");
	if (pmu->kind == LBR_UNKNOWN || family <= 0 || model <= 0)
		return (struct cores){ 0 };
	model = family == 6 ? model : IN_FAMILY(family, model);
	for (const struct cores *cores = intel_cores; cores < intel_cores + COUNT_OF(intel_cores); cores++)
		for (size_t i = 0; i < COUNT_OF(cores->models); i++)
			if (cores->models[i] == model)
				return *cores;
	return (struct cores){ 0 };
}

/* If the PMU of that name serves the CPU, this gives its type. */
static bool unit_serves(const struct host *host, const char *name, uint32_t cpu, uint32_t *type)
{
	cleanup_free char *list_path = xasprintf(PMU_FOLDER "%s/cpus", name);
	cleanup_free char *list = host_line(host, list_path);
	cleanup_vec cpu_vec cpus = { 0 };

	if (!list || !cpu_list_parse(list, &cpus))
		return false;
	vec_each (served, &cpus)
		if (*served == cpu)
			return pmu_type(host, name, type);
	return false;
}

struct trigger trigger_for(const struct host *host, const struct pmu *pmu, uint32_t cpu, bool is_filtered)
{
	struct cores cores = identify_cores(host, pmu);
	uint64_t period = MAX(pmu->depth, (uint32_t)cores.least_period);
	uint32_t type = PERF_TYPE_RAW;

	if (pmu->hybrid && !unit_serves(host, "cpu_core", cpu, &type)) {
		bool is_atom =
			unit_serves(host, "cpu_atom", cpu, &type) || unit_serves(host, "cpu_lowpower", cpu, &type);

		cores.taken = is_atom ? cores.atom_taken : 0;
		cores.inserted = is_atom && cores.inserted ? LBR_INSERTS : 0;
	}
	if (is_filtered && cores.inserted)
		return (struct trigger){ type, cores.inserted, period, "branches that pass the filter" };
	/* Without a filter, every taken branch is inserted. */
	if (cores.taken || cores.inserted)
		return (struct trigger){ type, cores.taken ?: cores.inserted, period, "taken branches" };
	return (struct trigger){ PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, period,
				 "branches, taken or not (the generic event: this CPU is unknown)" };
}
