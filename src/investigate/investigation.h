/*
 * The loop of `lbrtrace why`: watch for failures, ask the casebook what is still open, put probes there, and run the
 * command again or wait for the next such failure.
 */
#pragma once

#include "analyze/cause/casebook.h"
#include "investigate/lookout.h"

/* Set the first six in a zeroed one. */
struct investigation {
	const struct request *request;
	const struct log *log;
	uint64_t run_limit; /* 0 repeats only a command that fails, and only a few times */
	bool wants_all, may_use_lbr, may_use_breakpoints, shows_progress;

	struct host *host;
	struct log quiet_log; /* the host's: what trace would say of the hooks is detail here */
	bool is_quiet, lacks_breakpoints;
	struct request common;
	struct tracer tracer;
	const struct casebook *casebook;
	struct lookout lookouts[PROBE_ROLE_COUNT];
	bool was_tried[PROBE_ROLE_COUNT];
	u64_vec probed[PROBE_ROLE_COUNT], gauged[PROBE_ROLE_COUNT];
	uint64_t tree_progress; /* the casebook's, when the hooks of trees were chosen */
	struct arena arena;
	int status; /* of the command's first run, once that has ended */
};

/* Checks the machine and the command. It redirects the host's log. Close it after a failure too. */
must_check struct error *investigation_open(struct investigation *investigation, struct host *host);
/* Runs to the summary. `casebook` reads what goes to `sink`. */
must_check struct error *investigation_run(struct investigation *investigation, const struct record_sink *sink,
					   const struct casebook *casebook);
/* Detaches, and hands over the command, which may still be running. */
must_check struct command investigation_close(struct investigation *investigation);
