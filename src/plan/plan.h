/*
 * What a request comes to on this machine: the targets, where their branches come from, how each attaches, and what is
 * skipped. Making a plan attaches nothing, and nothing changes it afterwards.
 */
#pragma once

#include "abi/hook.h"
#include "host/kernel/syscalls.h"
#include "plan/request.h"

/* How the kernel preempted when the plan was made. */
struct preemption {
	bool of_kernel, of_raw_tracepoints;
	struct syscall_events syscall_events;
	const char *no_syscall_events; /* why system calls make do with raw tracepoints that are preempted, or NULL */
};

struct plan {
	struct host *host;
	const struct request *request;
	struct matches matches;
	struct captures captures;
	struct preemption preemption;
	target_vec targets;		     /* in the order of the matches */
	bool has_watched_bodies;	     /* breakpoints go on where the probes of a system call end */
	struct source *sources[SOURCE_AUTO]; /* NULL for those that were not opened */
	struct arena arena;
};

/* The request outlives the plan. Free the plan after a failure too. */
must_check struct error *plan_make(struct plan *plan, struct host *host, const struct request *request);
/* The same without branch sources and without a cap, to see what could be traced. */
must_check struct error *plan_list(struct plan *plan, struct host *host, const struct request *request);
void plan_free(struct plan *plan);

/* For a copy of a target whose hook the kernel has refused: gives it the next way, or skips it. Frees `refusal`. */
void plan_fall_back(const struct plan *plan, struct target *target, struct error *refusal, struct arena *arena);
/* With --branch-source soft, fails if none of the plan's targets, or of their copies, has a path. */
must_check struct error *plan_check_paths(const struct plan *plan, const target_vec *targets);
/* Why the function at an address takes no path probes, or NULL if it does. */
const char *plan_probe_refusal(const struct plan *plan, uint64_t function);
/* What makes the kernel skip a target's hooks for a while. */
enum blinding target_blinding(const struct preemption *preemption, const struct target *target);

/* The steps of plan_make(), for this folder. */
must_check struct error *plan_sources(struct plan *plan);
void plan_mechanisms(struct plan *plan);
/* Whether each of its system calls can have the hook that an LBR path needs. */
bool plan_has_trampolines_for_syscalls(const struct plan *plan);
