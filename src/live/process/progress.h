/* Tells the user about work that takes more than a second, and lets a signal end it. */
#pragma once

#include "base/error.h"

struct progress {
	const struct log *log;
	const char *activity; /* "attaching probes" */
	size_t done, total;
	uint64_t next_report_ns;
};

struct progress progress_start(const struct log *log, const char *activity, size_t total);
void progress_advance(struct progress *progress, size_t steps);
void progress_end(const struct progress *progress);
/* An error if a signal has asked lbrtrace to stop. */
must_check struct error *progress_check(const struct progress *progress);
