/* The CPUs, their perf events, and the branch recorder that their performance monitoring unit (PMU) claims to have. */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "base/vec.h"
#include "event/branch.h"
#include "host/host.h"

typedef vec(uint32_t) cpu_vec;

struct pmu {
	enum lbr_kind kind;
	uint32_t depth; /* as sysfs claims; 0 if it names no branch recorder */
	bool present;
	bool hybrid;
	bool is_amd;
	bool has_brs; /* Zen 3's Branch Sampling, which gives no snapshots */
	bool is_virtual;
};

/* Appends the numbers of a list such as "0-3,8". False if it is malformed. */
must_check bool cpu_list_parse(const char *list, cpu_vec *cpus);
must_check struct error *cpus_online(const struct host *host, cpu_vec *cpus);
/* One more than the highest number that a CPU can ever have: the size of whatever is indexed by CPU. */
must_check struct error *cpus_possible(const struct host *host, uint32_t *limit);
/* What cannot be read counts as absent. */
struct pmu pmu_describe(const struct host *host);
/* Whether the kernel's indirect calls and jumps go through thunks, which the CPU records as other kinds. */
bool cpus_use_indirect_thunks(const struct host *host);

#define PMU_FOLDER "/sys/bus/event_source/devices/"

/* Sets the size of `event`. Gives a descriptor, or -1 with errno set. */
int perf_open(struct perf_event_attr *event, pid_t task, int cpu);
/* The `type` for events of a unit such as "kprobe" or "cpu_core". False if the kernel has no such unit. */
bool pmu_type(const struct host *host, const char *name, uint32_t *type);
