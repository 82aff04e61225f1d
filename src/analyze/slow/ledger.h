/*
 * Sorts the slow calls of `lbrtrace why --slower-than` by where their time went, and says which functions to probe to
 * find the branch that leads there. It reads only the stream, so a recording leads to the same answers.
 */
#pragma once

#include "analyze/slow/account.h"
#include "analyze/slow/fork.h"

/* Further slow calls are only counted. */
#define DELAYS_MAX 64
#define EXAMPLES_MAX 9

/* What a look at the branches has come to. */
enum inquest {
	INQUEST_OPEN,
	INQUEST_FOUND,
	INQUEST_OTHER_CALLEE, /* they part at a call through a pointer */
	INQUEST_NO_BRANCH,    /* slow and fast calls go the same ways */
	INQUEST_UNSEEN,	      /* they do as far as can be told, but a path was missing or cut */
	INQUEST_NEEDLESS,     /* they waited for a CPU or a lock, or no tick saw them */
};

/* The slow calls whose time went to one place. */
struct delay {
	uint64_t key, count, total_ns;
	struct account examples[EXAMPLES_MAX]; /* once concluded, the first is the one to show */
	size_t example_count;
	bool has_clean_examples; /* from before the probes, or after */

	stop_vec stops;
	u64_vec spared; /* no loop around these places may get probes */
	struct census census;
	enum inquest inquest;
	bool is_closed; /* it needs no more probes */
	struct findings findings;
	struct fork_count fork;
	const struct symbol *chooser, *chosen; /* for INQUEST_OTHER_CALLEE */
};

/* Set the catalog in a zeroed one, which must not move. */
struct ledger {
	struct catalog *catalog;
	vec(struct delay *) delays; /* once concluded, the one with the most time first */
	uint64_t limit_ns;
	bool has_limit;	     /* a percentile has to wait for some calls */
	uint32_t percentile; /* in thousandths of a percent, or 0 */
	uint64_t calls, slow_calls, longest_ns;
	uint64_t slowed_calls; /* that passed the limit only through lbrtrace */
	uint64_t progress;     /* grows whenever a delay is new or has learnt something */
	unsigned int runs, question;

	milestone_vec roles;
	struct timelines timelines;
	vec(struct account) waiting; /* for the limit */
	u64_vec usual_ns;	     /* that the first fast calls ran for */
	u64_vec hot;
	struct census fast;
	/* When the first probes began to come, and the latest; when those were all there; when all were gone. */
	uint64_t first_probing_ns, probing_ns, probed_ns, unprobed_ns;
	struct table tasks;
};

/* It takes no summary. */
struct findings_sink ledger_sink(struct ledger *ledger);
void ledger_conclude(struct ledger *ledger);
void ledger_free(struct ledger *ledger);
