/* Tracepoints: through a perf event for their records, or directly for their arguments. */
#include "live/attach/attacher.h"
#include "match/tracepoints.h"

static struct error *aim(struct loader *loader, const struct target *target, enum stage stage, struct recipe *recipe)
{
	bool is_raw = target->attachment->mechanism == VIA_RAW_TRACEPOINT;

	(void)loader, (void)stage;
	recipe->type = is_raw ? BPF_PROG_TYPE_RAW_TRACEPOINT : BPF_PROG_TYPE_TRACEPOINT;
	recipe->settings[SET_CONTEXT] = CONTEXT_TRACEPOINT;
	/* Links to raw tracepoints have no cookie before Linux 6.10. */
	recipe->settings[SET_PROBE] = is_raw ? target->id : 0;
	return NULL;
}

static struct error *link_event(struct loader *loader, struct target *const *targets, size_t count,
				struct linking linking)
{
	const struct tracepoint_record *record = (*targets)->match->detail;
	/* The program runs whether or not the event counts. */
	struct perf_event_attr event = { .type = PERF_TYPE_TRACEPOINT, .config = record->event_id, .disabled = true };

	(void)loader, (void)count;
	return perf_event_link(linking, &event, -1, (*targets)->id);
}

static struct error *link_raw(struct loader *loader, struct target *const *targets, size_t count,
			      struct linking linking)
{
	(void)loader, (void)count;
	return raw_tracepoint_link(linking, (*targets)->match->probe.name);
}

const struct attacher tracepoint_attacher = { .aim = aim, .link = link_event };
const struct attacher raw_tracepoint_attacher = { .aim = aim, .link = link_raw };
