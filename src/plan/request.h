/* What the user asked to trace. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "event/branch.h"
#include "event/event.h"
#include "event/stat.h"

enum mode {
	MODE_EXIT,
	MODE_ENTRY,
	MODE_BOTH,
};

struct errno_filter {
	bool enabled;
	u64_vec codes; /* empty for any */
};

struct request {
	/* Targets */
	string_vec kernel_functions, programs, user_functions, syscalls, tracepoints, raw_tracepoints, lsm_hooks;
	string_vec xdp_interfaces, tc_interfaces, objects, excluded;
	bool all_modules;
	uint64_t max_functions; /* 0 lets lbrtrace choose */
	bool disassemble;	/* list their code instead of tracing them */

	/* Which calls */
	char **command;
	bool all_tasks;
	u64_vec pids;
	string_vec comms;
	const char *cgroup;
	struct errno_filter errors;
	string_vec filters, packet_filters;
	enum mode mode;
	uint64_t event_limit, duration_ns; /* 0 for none */

	/* What to gather */
	enum branch_source source;
	struct branch_filter branch_filter;
	uint64_t depth, max_probes;
	string_vec followed;
	bool why;
	bool continuous; /* keep every branch of each call */
	string_vec values;
	bool packet_summary;
	bool stack, user_stack;
	uint64_t buffer_size; /* 0 lets lbrtrace choose */

	/* To count calls instead of reporting them. The plan completes the spec. */
	const struct stat_spec *stat;
	string_vec keys;
	string_vec waits; /* "block" or "runq" */
};

static inline bool request_shows_calls(const struct request *request)
{
	return !request->stat || request->stat->keeps_exemplars;
}

bool request_has_targets(const struct request *request);
/* Fails if a --filter-pid names no task. */
must_check struct error *request_check_pids(const struct request *request);
/* The session of a run that starts now, still without its LBR. */
struct session session_for(const struct request *request);
void request_free(struct request *request);
