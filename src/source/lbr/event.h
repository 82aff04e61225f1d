/* The perf event that switches one CPU's Last Branch Record on. */
#pragma once

#include "host/cpus.h"

struct lbr_request {
	uint64_t sample_type;	       /* of PERF_SAMPLE_BRANCH_* */
	struct branch_filter recorded; /* the kinds of which it captures every branch */
};

/* The narrowest hardware filter that captures what is wanted. See cpus_use_indirect_thunks(). */
struct lbr_request lbr_request_for(struct branch_filter wanted, bool indirect_thunks);
/* A descriptor, or a negative errno. */
int lbr_event_open(const struct lbr_request *request, uint32_t cpu);
/* False if the event is pinned out of the PMU. The time that it gives stands still once its CPU has been offline. */
bool lbr_event_read(int fd, uint64_t *enabled_ns);
/* Whether another user keeps such an event from running. */
bool lbr_is_taken(const struct lbr_request *request, uint32_t cpu);

/* The cause and fix of an errno from lbr_event_open(). */
returns_error struct error *lbr_open_error(struct host *host, const struct lbr_request *request, uint32_t cpu,
					   int code);
/* Why this machine has no recorder that gives snapshots, or NULL if it claims to have one. */
must_check struct error *lbr_absence(const struct pmu *pmu);
returns_error struct error *lbr_conflict(uint32_t cpu);
