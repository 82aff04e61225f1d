/* What the stream of `lbrtrace why` says of its own course, so that a recording of it comes to the same answers. */
#pragma once

#include "base/vec.h"

/* The numbers in these enums are part of the record format. */
enum milestone_kind {
	MILESTONE_QUESTION, /* before all events; `value` is a set of enum question_flag */
	MILESTONE_ROLE,	    /* `value` is the enum probe_role of the probes up to `last_probe` that have none yet */
	MILESTONE_RUN_END,  /* `value` is the command's exit status, or STATUS_STILL_RUNNING */
	/* The two numbers of these are the halves of a time. */
	MILESTONE_PROBED,   /* more probes are in place since then */
	MILESTONE_PROBING,  /* probes begin to be placed */
	MILESTONE_UNPROBED, /* all are gone */
	MILESTONE_LIMIT,    /* a call that takes longer is slow */
	MILESTONE_SAMPLING, /* `value` is the time between ticks, and `last_probe` the percentile that is the limit, or
			       0 */
	MILESTONE_KIND_COUNT,
};

#define STATUS_STILL_RUNNING 256
/* Percentiles are in thousandths of a percent. */
#define WHOLE_PERCENTILE 100000

enum question_flag {
	QUESTION_HAS_COMMAND = 1 << 0,
	QUESTION_NAMES_TARGETS = 1 << 1,
	QUESTION_WANTS_ALL = 1 << 2,
	QUESTION_HAS_BREAKPOINTS = 1 << 3,
};

enum probe_role {
	ROLE_FAILED_CALL,
	ROLE_NETLINK_ACK,  /* has the argument "err", and the values of the message, the type and the protocol */
	ROLE_COMPLETION,   /* of io_uring; has the field "res" */
	ROLE_COMPLAINT,	   /* the program writes what may be an error message; has "count" and the text as a value */
	ROLE_KERNEL_LOG,   /* has the field "msg" */
	ROLE_SURVEY,	   /* some function returns an errno; see match/survey.c */
	ROLE_INSIDE,	   /* a function on the way to a failure, with its path */
	ROLE_TREE,	   /* a function on the way to a failure, with its callees */
	ROLE_MOUNT_LOG,	   /* has a message for fsconfig() as a value, after a letter for its level and a space */
	ROLE_VERIFIER_LOG, /* has the next piece of the BPF verifier's log as a value */
	ROLE_GLANCE,	   /* the outermost function of a call or request, with its path from the LBR */
	ROLE_STAGE, /* a packet comes to a stage of event/stage.h. If it is the first role, the run is about packets. */
	ROLE_VERDICT,	      /* a packet leaves one */
	ROLE_PACKET_FUNCTION, /* any other function is given a packet */
	ROLE_TIMED,	      /* a call that may be slow. If it is the first role, the run is about time. */
	ROLE_SCHEDULING,      /* one of the three below, for a task inside such a call */
	PROBE_ROLE_COUNT,
};

#define SWITCH_PROBE "sched_switch"
#define WAKING_PROBE "sched_waking"
#define TICK_PROBE "tick"

struct milestone {
	enum milestone_kind kind;
	uint32_t value, last_probe;
};

static inline struct milestone milestone_at(enum milestone_kind kind, uint64_t time_ns)
{
	return (struct milestone){ kind, (uint32_t)(time_ns >> 32), (uint32_t)time_ns };
}

static inline uint64_t milestone_time(const struct milestone *milestone)
{
	return (uint64_t)milestone->value << 32 | milestone->last_probe;
}

typedef vec(struct milestone) milestone_vec;

/* Which of the MILESTONE_ROLEs so far holds for a probe, or NULL. */
static inline const struct milestone *role_of_probe(const milestone_vec *roles, uint32_t probe)
{
	vec_each (role, roles)
		if (probe <= role->last_probe)
			return role;
	return NULL;
}
