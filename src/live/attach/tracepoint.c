/*
 * Hooks on tracepoints: through a perf event for their records, or directly for their arguments. System calls use the
 * two that all of them pass. A wait is counted at its end, and further programs see it begin. A tick is a clock's
 * event.
 */
#include <errno.h>
#include <sys/ioctl.h>

#include "abi/wait.h"
#include "host/cpus.h"
#include "live/attach/attacher.h"
#include "match/syscalls.h"
#include "match/tracepoints.h"

static struct error *aim_tracepoint(struct loader *loader, const struct target *target, enum stage stage,
				    struct recipe *recipe)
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

const struct attacher tracepoint_attacher = { .aim = aim_tracepoint, .link = link_event };
const struct attacher raw_tracepoint_attacher = { .aim = aim_tracepoint, .link = link_raw };

static void fill_syscall_table(const struct loader *loader, uint32_t *probes)
{
	cleanup_free uint32_t *ids = xcalloc(loader->targets.count, sizeof(*ids));

	for (size_t i = 0; i < loader->targets.count; i++) {
		const struct target *target = loader->targets.items[i];

		if (!target->skipped)
			ids[i] = target->attachment->mechanism == VIA_SYSCALL ? target->id : SYSCALL_HOOKED_ELSEWHERE;
	}
	syscall_fill_table(&loader->plan->matches, ids, probes);
}

static struct error *aim_syscalls(struct loader *loader, const struct target *target, enum stage stage,
				  struct recipe *recipe)
{
	uint32_t probes[SYSCALL_TABLE_SIZE] = { 0 };

	(void)stage;
	recipe->type =
		target->attachment->takes_syscall_record ? BPF_PROG_TYPE_TRACEPOINT : BPF_PROG_TYPE_RAW_TRACEPOINT;
	recipe->settings[SET_SYSCALL_RECORD] = target->attachment->takes_syscall_record;
	recipe->settings[SET_CONTEXT] = CONTEXT_SYSCALL;
	if (loader->maps.fds[MAP_SYSCALLS] >= 0)
		return NULL;
	fill_syscall_table(loader, probes);
	return maps_add_data(&loader->maps, MAP_SYSCALLS, "lbrtrace_calls", probes, sizeof(probes));
}

static struct error *link_syscalls(struct loader *loader, struct target *const *targets, size_t count,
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

const struct attacher syscall_attacher = { .aim = aim_syscalls, .link = link_syscalls, .dispatches = true };

#define WAITS_MAX 65536
#define DISKS_MAX 4096

static const struct companion block_companions[] = {
	{ TEMPLATE_BLOCK_MERGE, "block_rq_merge" },
	{ TEMPLATE_BLOCK_REQUEUE, "block_rq_requeue" },
	{ TEMPLATE_BLOCK_INSERT, "block_rq_insert" },
	{ TEMPLATE_BLOCK_ISSUE, "block_rq_issue" },
	{ 0 },
};

static const struct companion runq_companions[] = { { TEMPLATE_WAKEUP, "sched_wakeup" },
						    { TEMPLATE_WAKEUP, "sched_wakeup_new" },
						    { 0 } };

static struct error *aim_wait(struct loader *loader, const struct target *target, enum stage stage,
			      struct recipe *recipe)
{
	bool is_block = target->attachment->mechanism == VIA_BLOCK;
	struct map_shape waits = { "lbrtrace_waits", BPF_MAP_TYPE_HASH,
				   sizeof(uint64_t), is_block ? sizeof(struct block_state) : sizeof(struct runq_state),
				   WAITS_MAX,	     0 };
	struct map_shape depths = { "lbrtrace_depths", BPF_MAP_TYPE_HASH, sizeof(uint64_t),
				    sizeof(uint64_t),  DISKS_MAX,	  0 };

	(void)stage;
	recipe->template = is_block ? TEMPLATE_BLOCK_COMPLETE : TEMPLATE_SWITCH;
	recipe->type = BPF_PROG_TYPE_RAW_TRACEPOINT;
	recipe->settings[SET_PROBE] = target->id;
	if (!is_block)
		return maps_add(&loader->maps, MAP_WAITS, waits);
	return maps_add(&loader->maps, MAP_WAITS, waits) ?: maps_add(&loader->maps, MAP_DEPTHS, depths);
}

static struct error *link_wait_end(struct loader *loader, struct target *const *targets, size_t count,
				   struct linking linking)
{
	(void)loader, (void)count;
	return raw_tracepoint_link(linking, (*targets)->attachment->mechanism == VIA_BLOCK ? "block_rq_complete"
											   : "sched_switch");
}

const struct attacher block_attacher = { .aim = aim_wait, .link = link_wait_end, .companions = block_companions };
const struct attacher runq_attacher = { .aim = aim_wait, .link = link_wait_end, .companions = runq_companions };

static struct error *aim_tick(struct loader *loader, const struct target *target, enum stage stage,
			      struct recipe *recipe)
{
	(void)loader, (void)stage;
	recipe->type = BPF_PROG_TYPE_PERF_EVENT;
	recipe->settings[SET_CONTEXT] = CONTEXT_BREAKPOINT;
	recipe->settings[SET_PROBE] = target->id;
	return NULL;
}

static struct error *link_ticks(struct loader *loader, struct target *const *targets, size_t count,
				struct linking linking)
{
	struct perf_event_attr clock = { .type = PERF_TYPE_SOFTWARE,
					 .config = PERF_COUNT_SW_CPU_CLOCK,
					 .sample_period = loader->plan->request->targets.tick_ns,
					 .exclude_idle = true };
	cleanup_vec cpu_vec cpus = { 0 };
	struct error *error = cpus_online(loader->host, &cpus);

	(void)targets, (void)count;
	vec_each (cpu, &cpus) {
		int event = perf_open(&clock, -1, (int)*cpu);

		if (event < 0 || ioctl(*vec_push(linking.links, event), PERF_EVENT_IOC_SET_BPF, linking.program))
			return error_first(error, error_os(errno, "the kernel refuses a clock on CPU %u", *cpu));
	}
	return error;
}

const struct attacher tick_attacher = { .aim = aim_tick, .link = link_ticks };
