/* The perf events that sample branch stacks, and the ring of each CPU that they write to. */
#pragma once

#include <linux/perf_event.h>

#include "codegen/generate.h"
#include "host/cpus.h"
#include "source/lbr/event.h"

/* The hardware event whose overflow takes a sample of the branch stack. */

struct trigger {
	uint32_t type; /* these two as in perf_event_attr */
	uint64_t config;
	uint64_t period;
	const char *counts; /* for the user: "taken branches" */
};

/* `is_filtered` if the recorder keeps only some kinds of branches, so that its stack fills more slowly. */
struct trigger trigger_for(const struct host *host, const struct pmu *pmu, uint32_t cpu, bool is_filtered);

struct sampled_cpu {
	uint32_t number;
	struct trigger trigger;
	int ring_owner; /* an event that outlives every task, and reports their names */
	struct perf_event_mmap_page *ring;
};

/* Start with a zeroed one, and close it even if opening fails. */
struct sampling_events {
	struct host *host;
	struct pmu pmu;
	struct lbr_request lbr;
	/* Less than was asked for, on a kernel that lacks PERF_SAMPLE_READ or PERF_FORMAT_LOST for these events. */
	uint64_t sample_type, read_format;
	size_t ring_size;
	bool starts_at_exec;
	vec(struct sampled_cpu) cpus;
	fd_vec counters;
};

struct sampling_totals {
	uint64_t counted, lost;
	bool was_displaced; /* by another user of the PMU */
};

/* They are still off. Those for a command belong to this process, whose next child inherits them. */
must_check struct error *sampling_events_open(struct sampling_events *events, struct host *host,
					      const struct task_filter *whom, struct branch_filter filter,
					      uint64_t buffer_size);
void sampling_events_start(const struct sampling_events *events);
/* Returns when a ring has a batch, a signal has come or the time is up. */
void sampling_events_wait(const struct sampling_events *events, int timeout_ms);
struct sampling_totals sampling_events_stop(const struct sampling_events *events);
void sampling_events_close(struct sampling_events *events);
