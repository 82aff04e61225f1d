#include "analyze/findings.h"

#include "analyze/path/stack.h"
#include "source/source.h"

bool findings_lack_window(const struct findings *findings)
{
	enum why_note note = findings->why.note;

	return findings->has_why && findings->has_path && findings->path.source == SOURCE_LBR &&
	       (note == NOTE_SHORT_WINDOW || note == NOTE_SHORT_WINDOW_TRY_PROBES || note == NOTE_GAP ||
		note == NOTE_FLAWED_PATH || note == NOTE_NO_CODE || note == NOTE_UNKNOWN_CALLEE);
}

static struct error *analyze_event(void *context, const struct event *event)
{
	struct analyzer *analyzer = context;
	struct findings *findings = &analyzer->findings;
	struct catalog *catalog = analyzer->catalog;
	unsigned int wants = analyzer->next.wants;
	struct error *error;

	findings->has_path =
		wants & (WANT_PATH | WANT_INSTRUCTIONS | WANT_WHY) && source_decode(catalog, event, &findings->path);
	if (findings->has_path && wants & (WANT_INSTRUCTIONS | WANT_WHY))
		path_instructions(catalog, &findings->path, &findings->instructions);
	findings->has_why = wants & WANT_WHY && event->call->phase == PHASE_EXIT;
	if (findings->has_why)
		why_find(catalog, event, findings->has_path ? &findings->path : NULL, &findings->instructions,
			 &findings->why);
	analyzer->short_windows += findings_lack_window(findings);
	findings->has_stack = wants & WANT_STACK && event->call->flags & CALL_HAS_STACK;
	if (findings->has_stack)
		stack_trim(catalog, event, &findings->stack);
	findings->has_tree = wants & WANT_TREE && event->place;
	if (findings->has_tree)
		tree_build(catalog, &analyzer->callees, event, analyzer->tree_depth, &findings->tree);
	error = analyzer->next.event ? analyzer->next.event(analyzer->next.context, event, findings) : NULL;
	if (findings->has_tree)
		pending_end(&analyzer->callees, event->place);
	return error;
}

static struct error *keep_callee(void *context, const struct event *callee)
{
	struct analyzer *analyzer = context;

	if (analyzer->next.wants & WANT_TREE)
		pending_add(&analyzer->callees, callee);
	return NULL;
}

static struct error *pass_sample(void *context, const struct sample_record *sample)
{
	const struct findings_sink *next = &((struct analyzer *)context)->next;

	return next->sample ? next->sample(next->context, sample) : NULL;
}

static struct error *pass_loss(void *context, uint64_t count)
{
	const struct findings_sink *next = &((struct analyzer *)context)->next;

	return next->loss ? next->loss(next->context, count) : NULL;
}

static struct error *pass_summary(void *context, const struct summary *summary)
{
	const struct findings_sink *next = &((struct analyzer *)context)->next;

	return next->summary ? next->summary(next->context, summary) : NULL;
}

static struct error *pass_flush(void *context)
{
	const struct findings_sink *next = &((struct analyzer *)context)->next;

	return next->flush ? next->flush(next->context) : NULL;
}

static struct error *pass_milestone(void *context, const struct milestone *milestone)
{
	const struct findings_sink *next = &((struct analyzer *)context)->next;

	return next->milestone ? next->milestone(next->context, milestone) : NULL;
}

struct event_sink analyzer_sink(struct analyzer *analyzer)
{
	return (struct event_sink){ analyze_event,
				    pass_loss,
				    pass_summary,
				    pass_flush,
				    analyzer,
				    .sample = pass_sample,
				    .callee = keep_callee,
				    .milestone = pass_milestone };
}

void analyzer_free(struct analyzer *analyzer)
{
	if (analyzer->next.close)
		analyzer->next.close(analyzer->next.context);
	pending_free(&analyzer->callees);
	findings_free(&analyzer->findings);
}

void findings_copy(struct findings *to, const struct findings *from)
{
	struct path path = from->path;

	path.branches = to->path.branches;
	vec_assign(&path.branches, &from->path.branches);
	path.stretches = to->path.stretches;
	vec_assign(&path.stretches, &from->path.stretches);
	to->path = path;
	to->has_path = from->has_path;
	to->has_why = from->has_why;
	vec_assign(&to->instructions, &from->instructions);
	vec_each (executed, &to->instructions)
		if (executed->taken)
			executed->taken = path.branches.items + (executed->taken - from->path.branches.items);
	why_copy(&to->why, &from->why);
}

void findings_free(struct findings *findings)
{
	path_free(&findings->path);
	vec_free(&findings->instructions);
	vec_free(&findings->stack);
	why_free(&findings->why);
	vec_free(&findings->tree);
}
