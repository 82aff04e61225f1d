/*
 * One live run and its record stream. Sets of hooks, and batches of path probes, come and go while it runs. Ids and
 * site numbers are never used twice, and the stream describes each before it is switched on, so whatever is still in
 * the ring buffer decodes, live and from a recording. Change a tracer between polls, not from inside its sink.
 */
#pragma once

#include "event/event.h"
#include "host/provider.h"
#include "live/collector.h"
#include "live/hook_set.h"
#include "live/overhead.h"
#include "live/process/command.h"
#include "live/process/unwinder.h"
#include "live/ring.h"

/* Start with a zeroed one, and close it after whichever step was the last. */
struct tracer {
	const struct request *request; /* whose tasks and limits hold for all hooks */
	struct command command;
	struct commons commons;
	struct loader housekeeper;
	struct hooks housekeeping;
	vec(struct hook_set *) sets;
	struct request keeping; /* with its plan: of the hooks that --track-pkt needs besides the user's */
	struct plan keepers;
	uint32_t probe_ids, sites; /* given out so far */

	struct catalog *catalog;
	struct provider provider;
	struct ring ring;
	struct unwinder unwinder;
	const struct stat_sink *stat_sink; /* for stat, set it before adding the one set of hooks */
	struct collector collector;
	struct overhead overhead;

	int64_t missed_offset; /* what to add to the counts of the sets that are there, to get the run's */
	uint64_t left_open;    /* calls whose hooks were removed before they ended */
	struct summary summary;
};

/* Checks the machine, and finds the command. Loads nothing. */
must_check struct error *tracer_open(struct tracer *tracer, struct host *host, const struct request *request);
/* Says where the records go. `catalog` is that of the sink. */
void tracer_connect(struct tracer *tracer, const struct record_sink *sink, struct catalog *catalog);

/* Attaches a plan, which has to outlive the set. The first begins the stream. On failure the tracer is as it was. */
must_check struct error *tracer_add_hooks(struct tracer *tracer, const struct plan *plan, struct hook_set **set);
/* The same in place of `*set`. A call that is under way at the change is not reported, and counts as unmatched. */
must_check struct error *tracer_replace_hooks(struct tracer *tracer, const struct plan *plan, struct hook_set **set);
/* Passes on what the set has seen, and frees it even after a failure. */
must_check struct error *tracer_remove_hooks(struct tracer *tracer, struct hook_set *set);
/* Lets the paths of a set that has the software engine go on into more functions. Those that refuse are left out. */
must_check struct error *tracer_probe(struct tracer *tracer, struct hook_set *set, const u64_vec *functions,
				      struct batch **batch);
/* Reads values in functions that have such probes. A place that refuses is left out. They go with the set. */
must_check struct error *tracer_gauge(struct tracer *tracer, struct hook_set *set, const gauge_vec *gauges);
/* Moves the breakpoints of a set whose hooks keep hits, and takes them first if it has none. */
must_check struct error *tracer_aim(struct tracer *tracer, struct hook_set *set, const struct aim *aim,
				    bool *has_moved);
/* Frees the batch even after a failure. A call that is inside one of its functions gets a gap. */
must_check struct error *tracer_unprobe(struct tracer *tracer, struct hook_set *set, struct batch *batch);

/* Arms, says what is traced, and starts the command. It needs a set of hooks. */
must_check struct error *tracer_start(struct tracer *tracer);
/* False once a signal, a limit or the end of the command has ended the run. */
bool tracer_is_running(const struct tracer *tracer);
/* Waits a moment, and passes on the events that have come. */
must_check struct error *tracer_poll(struct tracer *tracer);
/* Disarms, and passes on all that has come. */
must_check struct error *tracer_pause(struct tracer *tracer);
/* After a pause, runs the command again, without input and output. Its last run has been waited for. */
must_check struct error *tracer_repeat(struct tracer *tracer);
/* Disarms, and ends the stream with the summary, unless there is an `error` from before, which it gives back. */
must_check struct error *tracer_finish(struct tracer *tracer, struct error *error);
/* All of those steps, for a run that asks only once. */
must_check struct error *tracer_run(struct tracer *tracer, const struct plan *plan, const struct record_sink *sink,
				    struct catalog *catalog);

/* Detaches, and hands over the command, which may still be running. */
must_check struct command tracer_close(struct tracer *tracer);
