#include "live/process/progress.h"

#include "base/clock.h"
#include "live/process/signals.h"

struct progress progress_start(const struct log *log, const char *activity, size_t total)
{
	return (struct progress){ log, activity, 0, total, monotonic_ns() + NS_PER_SECOND };
}

void progress_advance(struct progress *progress, size_t steps)
{
	uint64_t now = monotonic_ns();

	progress->done += steps;
	if (now < progress->next_report_ns || progress->done >= progress->total)
		return;
	progress->next_report_ns = now + NS_PER_SECOND;
	log_progress(progress->log, "%s: %zu of %zu", progress->activity, progress->done, progress->total);
}

void progress_end(const struct progress *progress)
{
	log_progress_end(progress->log);
}

struct error *progress_check(const struct progress *progress)
{
	return check_not_stopped(progress->activity);
}
