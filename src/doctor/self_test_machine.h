/*
 * What a bug report needs to say about a machine, and nothing that identifies it. A fact that cannot be read is left
 * unknown, so gathering them never fails.
 */
#pragma once

#include "host/cpus.h"

/* The CPUs that one PMU serves. */
struct core_kind {
	const char *pmu;  /* "cpu", or "cpu_core" and the like on a hybrid */
	const char *name; /* the kernel's for the microarchitecture, or NULL */
	uint32_t depth;
	cpu_vec cpus;
};

struct test_machine {
	const char *kernel, *vendor, *microcode;
	const char *hypervisor; /* NULL on bare metal */
	long family, model, stepping;
	struct pmu pmu;
	vec(struct core_kind) cores;
	bool indirect_thunks;
	bool nameless_thunks;  /* which the mitigation of Indirect Target Selection allocates */
	int64_t jit_hardening; /* net.core.bpf_jit_harden; negative if it cannot be read */
};

void test_machine_describe(struct test_machine *machine, const struct host *host, struct arena *arena);
void test_machine_free(struct test_machine *machine);
