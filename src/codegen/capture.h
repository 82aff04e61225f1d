/* What is captured at each target: filters, values, packets and the keys of stat, compiled and laid out. */
#pragma once

#include "codegen/target.h"

enum mode {
	MODE_EXIT,
	MODE_ENTRY,
	MODE_BOTH,
};

struct errno_filter {
	bool enabled;
	u64_vec codes; /* empty for any */
	bool is_broad; /* false, NULL and exceptions of user functions count too */
};

static inline bool errors_take_any_failure(const struct errno_filter *errors, const struct target *target)
{
	return errors->is_broad && !errors->codes.count && target->match->probe.kind == PROBE_USER_FUNCTION;
}

/* Which calls the user wants, and what of them. */
struct capture_request {
	enum mode mode;
	struct errno_filter errors;
	string_vec filters, packet_filters, values;
	uint32_t netns; /* only packets in the namespace with that inode number; 0 for any */
	bool packet_summary, tracks_packets, stack, user_stack;
	bool times_calls;      /* see bpf/timed.h */
	bool needs_timed_task; /* only what happens to a task inside such a call */
	bool needs_meeting;    /* only calls during which their task handled a tracked packet */

	/* To count calls instead of reporting them. */
	const struct stat_spec *stat;
	string_vec keys;
};

/* What the captures of all targets share. */
struct captures {
	struct host *host;
	const struct capture_request *request;
	enum mode mode;		     /* the request's, unless a count needs only entries */
	int32_t comm_in_task;	     /* for the emitter */
	struct stat_spec stat;	     /* the request's, completed */
	struct packet_plan *packets; /* NULL unless an option or a target asks for packets */
	struct capture_plan *plans;  /* one for each target */
	struct arena arena;
};

/*
 * Gives each target its capture, and skips those that the request does not fit. If it fits none, the first complaint
 * is the error. Free the captures after a failure too.
 */
must_check struct error *captures_plan(struct captures *captures, struct host *host,
				       const struct capture_request *request, const target_vec *targets);
void captures_free(struct captures *captures);

/* Whether the entry is hooked to keep state for the exit. */
bool target_is_paired(const struct captures *captures, const struct target *target);

static inline bool capture_shows_calls(const struct capture_request *request)
{
	return !request->stat || request->stat->keeps_exemplars;
}

static inline bool capture_filters_packets(const struct capture_request *request)
{
	return request->packet_filters.count || request->netns;
}
