/* What each task did during its timed calls: when it slept, waited for a CPU or ran, and in which functions. */
#pragma once

#include "analyze/findings.h"

enum activity {
	RUNNING,
	ASLEEP,
	RUNNABLE,
	ACTIVITY_COUNT,
};

/* The task or the interrupt that ended a wait. */
struct rouser {
	const struct symbol *interrupt; /* its handler; NULL for a task */
	uint32_t pid;
	char comm[COMM_SIZE]; /* empty if nothing is known */
};

/* A stack, outermost first. Each frame is a location inside a call, and the last may be any. */
struct frames {
	const uint64_t *items;
	size_t count;
};

struct spell {
	enum activity activity;
	uint64_t start_ns, ns;
	struct frames frames;
	struct rouser rouser; /* or for a wait for a CPU, who had it last */
	struct rouser first;  /* for such a wait: who had it as the wait began, if that is known */
	bool is_tracers;      /* lbrtrace caused it */
};

typedef vec(struct spell) spell_vec;

/* Set the first two in a zeroed one. Stacks live as long as it does. */
struct timelines {
	struct catalog *catalog;
	uint64_t tick_ns;
	struct table by_tid;
	struct table off_cpu; /* by the address of the task */
	struct tally stacks;
	size_t spell_count;
};

/* An event of ROLE_SCHEDULING. */
void timelines_take(struct timelines *timelines, const struct event *event, const struct findings *findings);
/* Appends the spells within a call that has ended. A tick is a spell of running. */
void timelines_of_call(struct timelines *timelines, const struct call_record *call, spell_vec *spells);
void timelines_free(struct timelines *timelines);
/* `function` may be NULL. The globs end with NULL. */
bool is_kernel_function_named(const struct symbol *function, const char *const *patterns);
