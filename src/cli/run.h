/* The steps that trace, stat and record share: open the machine, plan, and print the plan or run it. */
#pragma once

#include "cli/output.h"
#include "cli/request_options.h"
#include "live/tracer.h"

struct run {
	const struct request_choice *choice;
	struct output_choice output; /* the format is that of --dry-run's plan */
	/* Runs the plan to the end. */
	struct error *(*consume)(struct tracer *tracer, const struct plan *plan, struct output *output,
				 const void *context);
	const void *context;
};

/* Plans, then prints the plan or consumes the run. Leaves the traced command with the invocation. */
must_check struct error *run_request(struct invocation *invocation, const struct run *run);
