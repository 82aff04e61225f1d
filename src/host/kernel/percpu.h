/* Where each CPU keeps its copy of a kernel variable, found through BTF and so also where addresses are hidden. */
#pragma once

#include "host/host.h"

enum percpu_value {
	PERCPU_PREEMPT_COUNT,
	PERCPU_BPF_BUSY,     /* while it is not 0, the kernel skips the programs of kprobes and perf events */
	PERCPU_PINNED_TASKS, /* how many tasks may not leave the CPU, as none may from inside a BPF program */
};

struct percpu_place {
	int32_t variable_id;
	uint32_t offset;
};

must_check struct error *percpu_find(struct host *host, enum percpu_value value, struct percpu_place *place);
/* Fills one address for each CPU below `cpu_count`; 0 for one that cannot exist. */
must_check struct error *percpu_addresses(struct host *host, enum percpu_value value, uint64_t *addresses,
					  uint32_t cpu_count);
