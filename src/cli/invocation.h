/* One run of a verb: the words that it gets, and what it leaves for main() to wait for and to exit with. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "cli/completion.h"
#include "live/process/command.h"

struct invocation {
	char **arguments; /* after the verb; ends with NULL */
	struct log log;
	struct arena arena;	       /* lives until the verb returns */
	struct completion *completion; /* if set, options_parse() only fills it in */

	/* Set by options_parse(). */
	string_vec operands;
	char **command; /* after "--", or NULL */
	bool answered;	/* help or completion was asked for and given, so the verb has nothing left to do */

	struct command child; /* waited for after the verb has returned and its error is told */
	int status;	      /* the exit status if the verb returns no error and has no child */
};

/* The verbs. Each parses its arguments, and leaves printing its error to main(). */
must_check struct error *why_main(struct invocation *invocation);
must_check struct error *trace_main(struct invocation *invocation);
must_check struct error *stat_main(struct invocation *invocation);
must_check struct error *record_main(struct invocation *invocation);
must_check struct error *report_main(struct invocation *invocation);
must_check struct error *lbr_main(struct invocation *invocation);
must_check struct error *doctor_main(struct invocation *invocation);
must_check struct error *list_main(struct invocation *invocation);
