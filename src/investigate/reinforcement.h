/* The loop of `trace`: a run with --why begins with the LBR, and changes to probes if its windows prove too short. */
#pragma once

#include "analyze/findings.h"
#include "live/tracer.h"

/* Start with a zeroed one, and free its plan after tracer_close(). */
struct reinforcement {
	struct request request;
	struct plan plan;
};

/* As tracer_run(). `analyzer` reads what goes to `sink`. */
must_check struct error *reinforcement_run(struct reinforcement *reinforcement, struct tracer *tracer,
					   const struct plan *plan, const struct record_sink *sink,
					   const struct analyzer *analyzer);
