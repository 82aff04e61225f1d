/* Opening perf events. */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "host/host.h"

#define PMU_FOLDER "/sys/bus/event_source/devices/"

/* Sets the size of `event`. Gives a descriptor, or -1 with errno set. */
int perf_open(struct perf_event_attr *event, pid_t task, int cpu);
/* The `type` for events of a unit such as "kprobe" or "cpu_core". False if the kernel has no such unit. */
bool pmu_type(const struct host *host, const char *name, uint32_t *type);
