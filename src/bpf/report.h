/* Builds an event's record and hands it to the ring buffer, or counts it as lost. */
#pragma once

#include "bpf/path_log.h"
#include "bpf/user_stack.h"

/* Call this before anything else: every branch until then pushes a wanted one out. Returns its number, or 0. */
static __always_inline __u64 snapshot_take(void)
{
	struct cpu_slot *slot;
	__u64 snapshot;

	if (__builtin_expect(!SETTING(SET_SNAPSHOT), 0))
		return 0;
	slot = this_cpu_slot();
	snapshot = ++slot->snapshots_taken;
	keep_order();
	slot->snapshot_bytes = bpf_get_branch_snapshot(slot->snapshot, sizeof(slot->snapshot), 0);
	return snapshot;
}

static __always_inline __u64 snapshot_append(struct call_record *call, void *end, __u64 snapshot)
{
	struct cpu_slot *slot = this_cpu_slot();
	__u64 bytes = slot->snapshot_bytes;

	pin(bytes);
	if (bytes > sizeof(slot->snapshot))
		bytes = 0;
	bpf_probe_read_kernel(end, bytes, slot->snapshot);
	call->flags |= CALL_HAS_SNAPSHOT | (slot->snapshots_taken != snapshot ? CALL_SNAPSHOT_OVERWRITTEN : 0);
	call->snapshot_count = bytes / BRANCH_ENTRY_SIZE;
	return bytes;
}

static __always_inline __u64 stack_append(void *context, struct call_record *call, void *end)
{
	__u64 bytes = bpf_get_stack(context, end, STACK_MAX * sizeof(__u64), 0);

	pin(bytes);
	if (bytes > STACK_MAX * sizeof(__u64))
		bytes = 0;
	call->flags |= CALL_HAS_STACK;
	call->stack_count = bytes / sizeof(__u64);
	return bytes;
}

static __always_inline struct scratch *scratch_claim(void)
{
	for (__u32 level = 0; level < SCRATCH_LEVELS; level++) {
		struct scratch *scratch = bpf_map_lookup_elem(MAP(MAP_SCRATCH), &(__u32){ level });

		if (scratch && !__sync_lock_test_and_set(&scratch->busy, 1))
			return scratch;
	}
	return NULL;
}

static __always_inline void scratch_release(struct scratch *scratch)
{
	keep_order();
	scratch->busy = 0;
}

/*
 * `call` is in scratch space, with its probe, phase, times, task ids, flags and payload set.
 * `snapshot` is the number of its snapshot, or 0. `call_start` is where an exit's hits start in the task's log.
 */
static __always_inline void report(void *context, struct call_record *call, __u64 payload_size, __u64 snapshot,
				   __u32 call_start)
{
	__u64 size = sizeof(*call) + payload_size;

	call->type = RECORD_CALL;
	call->cpu = bpf_get_smp_processor_id();
	call->snapshot_count = 0;
	call->stack_count = 0;
	copy_current_comm(call->comm);
	if (SETTING(SET_PID_NAMESPACE) && !call->pid)
		call->flags |= CALL_OUTSIDE_NAMESPACE;
	if (SETTING(SET_SNAPSHOT) && snapshot)
		size += snapshot_append(call, (void *)call + size, snapshot);
	if ((SETTING(SET_SNAPSHOT) || SETTING(SET_SOFTWARE) || SETTING(SET_TREE_ROLE)) && call->phase == PHASE_EXIT)
		call->caller = caller_of(context, PHASE_EXIT);
	if (SETTING(SET_STACK))
		size += stack_append(context, call, (void *)call + size);
	if (SETTING(SET_SOFTWARE) && call->phase == PHASE_EXIT)
		size += hits_append(call, (void *)call + size, call_start);
	if (SETTING(SET_USER_STACK))
		size += user_stack_append(call, (void *)call + size);
	if (SETTING(SET_EVENT_LIMIT) && __sync_fetch_and_add(&STATE->admitted, 1) >= SETTING(SET_EVENT_LIMIT)) {
		COUNT(admitted, -1);
		return;
	}
	call->lost = STATE->lost;
	if (ring_write(call, size))
		return;
	COUNT(lost, 1);
	if (SETTING(SET_EVENT_LIMIT))
		COUNT(admitted, -1);
}

/* Reports a call that is kept in a frame. */
static __noinline int report_copy(void *context, const struct call_record *call, __u64 payload_size, __u64 snapshot,
				  __u32 call_start)
{
	struct scratch *scratch = scratch_claim();

	if (!scratch) {
		COUNT(lost, 1);
		return 0;
	}
	bpf_probe_read_kernel(&scratch->call, sizeof(*call) + payload_size, call);
	report(context, &scratch->call, payload_size, snapshot, call_start);
	scratch_release(scratch);
	return 0;
}
