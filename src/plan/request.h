/* What the user asked to trace. */
#pragma once

#include "base/vec.h"
#include "event/branch.h"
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

static inline bool request_has_targets(const struct request *request)
{
	return request->kernel_functions.count || request->programs.count || request->user_functions.count ||
	       request->syscalls.count || request->tracepoints.count || request->raw_tracepoints.count ||
	       request->lsm_hooks.count || request->xdp_interfaces.count || request->tc_interfaces.count ||
	       request->objects.count || request->waits.count;
}

static inline void request_free(struct request *request)
{
	vec_free(&request->kernel_functions);
	vec_free(&request->programs);
	vec_free(&request->user_functions);
	vec_free(&request->syscalls);
	vec_free(&request->tracepoints);
	vec_free(&request->raw_tracepoints);
	vec_free(&request->lsm_hooks);
	vec_free(&request->xdp_interfaces);
	vec_free(&request->tc_interfaces);
	vec_free(&request->objects);
	vec_free(&request->excluded);
	vec_free(&request->followed);
	vec_free(&request->filters);
	vec_free(&request->packet_filters);
	vec_free(&request->values);
	vec_free(&request->keys);
	vec_free(&request->waits);
	vec_free(&request->pids);
	vec_free(&request->comms);
	vec_free(&request->errors.codes);
}
