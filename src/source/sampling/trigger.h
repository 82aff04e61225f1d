/* The hardware event whose overflow takes a sample of the branch stack. */
#pragma once

#include "host/cpus.h"

struct trigger {
	uint32_t type; /* these two as in perf_event_attr */
	uint64_t config;
	uint64_t period;
	const char *counts; /* for the user: "taken branches" */
};

/* `is_filtered` if the recorder keeps only some kinds of branches, so that its stack fills more slowly. */
struct trigger trigger_for(const struct host *host, const struct pmu *pmu, uint32_t cpu, bool is_filtered);
