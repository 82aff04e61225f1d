/* System calls, through the two tracepoints that all of them pass. */
#include "live/attach/attacher.h"
#include "match/syscalls.h"

static struct error *aim(struct loader *loader, const struct target *target, enum stage stage, struct recipe *recipe)
{
	uint32_t probes[SYSCALL_TABLE_SIZE] = { 0 };

	(void)stage;
	recipe->type = target->takes_syscall_record ? BPF_PROG_TYPE_TRACEPOINT : BPF_PROG_TYPE_RAW_TRACEPOINT;
	recipe->settings[SET_SYSCALL_RECORD] = target->takes_syscall_record;
	recipe->settings[SET_CONTEXT] = CONTEXT_SYSCALL;
	if (loader->maps.fds[MAP_SYSCALLS] >= 0)
		return NULL;
	syscall_fill_table(loader->plan, probes);
	return maps_add_data(&loader->maps, MAP_SYSCALLS, "lbrtrace_calls", probes, sizeof(probes));
}

static struct error *link_all(struct loader *loader, struct target *const *targets, size_t count,
			      struct linking linking)
{
	const struct syscall_events *events = &loader->plan->syscall_events;
	struct perf_event_attr event = { .type = PERF_TYPE_TRACEPOINT,
					 .config = linking.at_return ? events->exit_id : events->entry_id,
					 .disabled = true };

	(void)count;
	if ((*targets)->takes_syscall_record)
		return perf_event_link(linking, &event, -1, 0);
	return raw_tracepoint_link(linking, linking.at_return ? "sys_exit" : "sys_enter");
}

const struct attacher syscall_attacher = { .aim = aim, .link = link_all, .dispatches = true };
