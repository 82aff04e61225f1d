/* One live run, from a request to the end of its record stream. */
#pragma once

#include "event/event.h"
#include "host/provider.h"
#include "live/attach/attach.h"
#include "live/attach/attached_programs.h"
#include "live/collector.h"
#include "live/process/command.h"
#include "live/process/unwinder.h"
#include "live/ring.h"
#include "source/lbr/lbr.h"

/* Start with a zeroed one, take the steps in order, and close it after whichever was the last. */
struct tracer {
	struct plan plan;
	struct command command;
	struct lbr *lbr;
	struct loader loader;
	struct hooks hooks;
	struct attached_programs programs;
	struct ring ring;
	struct unwinder unwinder;
	struct provider provider;
	const struct stat_sink *stat_sink; /* set it before attaching, if the request is for stat */
	struct collector collector;
	struct summary summary;
};

/* Makes the plan and picks the branch source. Attaches nothing. */
must_check struct error *tracer_plan(struct tracer *tracer, struct host *host, const struct request *request);
/* Attaches, still disarmed, and starts the stream with what describes the run. `catalog` is the stream's. */
must_check struct error *tracer_attach(struct tracer *tracer, const struct record_sink *sink, struct catalog *catalog);
/* Arms, starts the command, and streams until something ends the run. The stream ends with the summary. */
must_check struct error *tracer_run(struct tracer *tracer);
/* Detaches, and hands over the command, which may still be running. */
must_check struct command tracer_close(struct tracer *tracer);
