/* The two kinds of kprobe links. */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "base/error.h"

#define PMU_CONFIG_RETURN 1

/* Opens a tracing event, which runs the program on every CPU until the link is closed. */
must_check struct error *perf_event_link(struct perf_event_attr *event, int program, uint64_t cookie, int *link);
/* The same for one process, or for all if `pid` is -1. */
must_check struct error *perf_event_link_in(pid_t pid, struct perf_event_attr *event, int program, uint64_t cookie,
					    int *link);
/* The place is an address or, if that is 0, a name. */
must_check struct error *kprobe_link(int program, uint64_t address, const char *name, bool at_return, uint64_t cookie,
				     int *link);
/* One of `addresses` and `names` is NULL. */
must_check struct error *kprobe_multi_link(int program, const uint64_t *addresses, const char **names,
					   const uint64_t *cookies, size_t count, bool at_return, int *link);
/* 0 for other links, and on kernels that do not count. */
uint64_t kprobe_link_missed(int link);
