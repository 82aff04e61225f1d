/* Where the time of one call went: by function, and into sleeping, waiting for a CPU and running. */
#pragma once

#include "analyze/cause/failure.h"
#include "analyze/slow/timeline.h"

/* A function is blamed for running only if this many samples saw it. */
#define TICKS_TO_PLACE 3

/* Without the time of its callees. */
struct time_part {
	const struct symbol *function; /* NULL for the timed call itself, which gets the time that no tick saw */
	uint64_t ns[ACTIVITY_COUNT];
};

/* A zeroed one is empty. */
struct account {
	struct failure call;
	uint64_t ns[ACTIVITY_COUNT], tracers_ns; /* these add up to its duration */
	uint64_t unsampled_ns;			 /* on the CPU, beyond what the ticks stand for */
	vec(struct time_part) parts;		 /* largest first */

	/* Of the largest share. */
	enum activity activity;
	uint64_t share_ns;
	const struct symbol *function; /* NULL for running that no tick saw */
	struct frames chain;	       /* from the timed function down to that one */
	struct rouser rouser, first;
	u64_vec sampled; /* if that share is running: the frames of `chain`, and the first others that ticks saw */
};

/* What is known of lbrtrace's own cost for a call. */
struct disturbance {
	bool is_probed;
	uint64_t usual_ns;  /* that a call runs for without probes */
	const u64_vec *hot; /* the starts of the functions whose loops have no probes */
};

/* It keeps a copy of the event. */
void account_for(struct catalog *catalog, const struct event *event, const spell_vec *spells,
		 struct disturbance disturbance, struct account *account);
void account_free(struct account *account);
/* Whether a function is one that waits for a lock, by its name. */
bool waits_for_lock(const struct symbol *function);

static inline uint64_t part_total(const uint64_t ns[ACTIVITY_COUNT])
{
	return ns[RUNNING] + ns[ASLEEP] + ns[RUNNABLE];
}
