/* The hooks that tell where a task's time goes: its switches, its wake-ups, and the ticks of a clock while it runs. */
#include "event/milestone.h"
#include "match/matchers.h"
#include "match/tracepoints.h"

struct error *match_scheduling(struct matches *matches)
{
	cleanup(table_free) struct table seen = { 0 };
	struct error *error = match_raw_tracepoints(matches, SWITCH_PROBE, &seen)
				      ?: match_raw_tracepoints(matches, WAKING_PROBE, &seen);

	tracepoint_add(matches, VIA_TICK, TICK_PROBE, TICK_PROBE, NULL);
	return error;
}
