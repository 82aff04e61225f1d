#include "analyze/findings.h"

#include "analyze/path/stack.h"
#include "source/lbr/snapshot.h"
#include "source/soft/replay.h"

void findings_fill(struct findings *findings, struct catalog *catalog, const struct event *event)
{
	/* System calls share their programs, so one whose function is not probed comes with hits too. */
	bool has_hits = event->call->flags & CALL_HAS_HITS && event->probe->address;

	findings->has_path = event->call->flags & CALL_HAS_SNAPSHOT || has_hits;
	if (has_hits)
		path_from_hits(catalog, event, &findings->path);
	else if (findings->has_path)
		path_from_snapshot(catalog, event, &findings->path);
	if (findings->has_path && (findings->wants_instructions || findings->wants_why))
		path_instructions(catalog, &findings->path, &findings->instructions);
	findings->has_why = findings->wants_why && event->call->phase == PHASE_EXIT;
	if (findings->has_why)
		why_find(catalog, event, findings->has_path ? &findings->path : NULL, &findings->instructions,
			 &findings->why);
	findings->has_stack = event->call->flags & CALL_HAS_STACK;
	if (findings->has_stack)
		stack_trim(catalog, event, &findings->stack);
}

void findings_free(struct findings *findings)
{
	path_free(&findings->path);
	vec_free(&findings->instructions);
	vec_free(&findings->stack);
	why_free(&findings->why);
}
