/* System calls, through the two tracepoints that all of them pass. */
#include "live/attach/attacher.h"
#include "match/syscalls.h"

static void fill_table(const struct loader *loader, uint32_t *probes)
{
	cleanup_free uint32_t *ids = xcalloc(loader->targets.count, sizeof(*ids));

	for (size_t i = 0; i < loader->targets.count; i++) {
		const struct target *target = loader->targets.items[i];

		if (!target->skipped)
			ids[i] = target->attachment->mechanism == VIA_SYSCALL ? target->id : SYSCALL_HOOKED_ELSEWHERE;
	}
	syscall_fill_table(&loader->plan->matches, ids, probes);
}

static struct error *aim(struct loader *loader, const struct target *target, enum stage stage, struct recipe *recipe)
{
	uint32_t probes[SYSCALL_TABLE_SIZE] = { 0 };

	(void)stage;
	recipe->type =
		target->attachment->takes_syscall_record ? BPF_PROG_TYPE_TRACEPOINT : BPF_PROG_TYPE_RAW_TRACEPOINT;
	recipe->settings[SET_SYSCALL_RECORD] = target->attachment->takes_syscall_record;
	recipe->settings[SET_CONTEXT] = CONTEXT_SYSCALL;
	if (loader->maps.fds[MAP_SYSCALLS] >= 0)
		return NULL;
	fill_table(loader, probes);
	return maps_add_data(&loader->maps, MAP_SYSCALLS, "lbrtrace_calls", probes, sizeof(probes));
}

static struct error *link_all(struct loader *loader, struct target *const *targets, size_t count,
			      struct linking linking)
{
	const struct syscall_events *events = &loader->plan->preemption.syscall_events;
	struct perf_event_attr event = { .type = PERF_TYPE_TRACEPOINT,
					 .config = linking.at_return ? events->exit_id : events->entry_id,
					 .disabled = true };

	(void)count;
	if ((*targets)->attachment->takes_syscall_record)
		return perf_event_link(linking, &event, -1, 0);
	return raw_tracepoint_link(linking, linking.at_return ? "sys_exit" : "sys_enter");
}

const struct attacher syscall_attacher = { .aim = aim, .link = link_all, .dispatches = true };
