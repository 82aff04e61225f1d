/* What the user asked to trace. Each folder below defines its own part, and is given only that. */
#pragma once

#include "codegen/generate.h"
#include "source/source.h"

/* What --slower-than says. */
struct slowness {
	bool is_given;
	uint64_t ns;
	uint32_t percentile; /* instead, in thousandths of a percent; or 0 */
};

struct request {
	struct target_words targets;
	struct task_filter tasks;
	struct capture_request capture;
	struct path_request paths;
	struct slowness slow;		     /* for `why`; the other verbs make a filter of it */
	uint64_t max_functions, buffer_size; /* 0 lets lbrtrace choose */
	uint64_t tree_depth;		     /* 0 without --tree; paths.followed are in the tree too */
	uint64_t event_limit, duration_ns;   /* 0 for none */
};

struct match_request request_for_matching(const struct request *request);
/* Fails if a --filter-pid names no task. */
must_check struct error *request_check_pids(const struct request *request);
/* The session of a run that starts now, still without its LBR. */
struct session session_for(const struct request *request);
bool request_reads_packets(const struct request *request);
void request_free(struct request *request);
