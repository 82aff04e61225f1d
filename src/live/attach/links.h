/* Links, which run a program at a hook until they are closed. Each function appends the one that it makes to `links`.
 */
#pragma once

#include "host/cpus.h"

/* In the `config` of a kprobe or uprobe event. */
#define PMU_CONFIG_RETURN 1

/* A program that is about to be attached. */
struct linking {
	int program;
	bool at_return; /* for the kinds that have return probes */
	fd_vec *links;
};

/* `tracepoint` is NULL for a program that was loaded against a trampoline. */
must_check struct error *raw_tracepoint_link(struct linking linking, const char *tracepoint);
/* Opens a tracing event for one process, or for all if `pid` is -1. */
must_check struct error *perf_event_link(struct linking linking, struct perf_event_attr *event, pid_t pid,
					 uint64_t cookie);
/* The place is an address or, if that is 0, a name. */
must_check struct error *kprobe_link(struct linking linking, const struct host *host, uint64_t address,
				     const char *name, uint64_t cookie);
/* One of `addresses` and `names` is NULL. */
must_check struct error *kprobe_multi_link(struct linking linking, const uint64_t *addresses, const char **names,
					   const uint64_t *cookies, size_t count);
/* Hits that a kprobe skipped; 0 for other links, and on kernels that do not count. */
uint64_t link_missed(int link);

/* Closes and frees them all, which can take long enough for `log` to be told of the progress. */
void links_close(fd_vec *links, const struct log *log);
/* Closes all descriptors but the first `kept`, the newest first. */
void close_after(fd_vec *descriptors, size_t kept);
