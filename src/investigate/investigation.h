/* What the loops of `lbrtrace why` share: a tracer, and the sets of hooks that come and go in it, one for each role. */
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
	const struct casebook *casebook; /* NULL unless it is about failures */
	const cause_vec *causes;
	struct lookout lookouts[PROBE_ROLE_COUNT];
	bool was_tried[PROBE_ROLE_COUNT];
	u64_vec probed[PROBE_ROLE_COUNT], gauged[PROBE_ROLE_COUNT];
	uint64_t tree_progress; /* the casebook's, when the hooks of trees were chosen */
	struct arena arena;
	int status; /* of the command's first run, once that has ended */
};

/* Checks the machine and the command. It redirects the host's log. Close it after a failure too. */
must_check struct error *investigation_open(struct investigation *investigation, struct host *host);
must_check struct error *investigation_mark(struct investigation *investigation, enum milestone_kind kind,
					    uint32_t value);
must_check struct error *investigation_mark_time(struct investigation *investigation, enum milestone_kind kind,
						 uint64_t time_ns);
/* Attaches a lookout that is prepared. The run goes on if that fails. `consequence` is NULL if only -v need say so. */
must_check struct error *investigation_try(struct investigation *investigation, enum probe_role role,
					   const char *consequence);
/* The same for the usual lookout of a role, unless it has been tried before. */
must_check struct error *investigation_begin(struct investigation *investigation, enum probe_role role,
					     const char *consequence);
/* Detaches, and hands over the command, which may still be running. */
must_check struct command investigation_close(struct investigation *investigation);
