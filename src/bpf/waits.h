/* The templates of `stat block` and `stat runq`. They sit on raw tracepoints. */
#pragma once

#include "abi/wait.h"
#include "bpf/aggregate.h"
#include "bpf/report.h"
#include "bpf/task.h"

#define REQUEST_OP_MASK 0xff
/* From here on they are a driver's own commands, which /proc/diskstats leaves out too. */
#define REQUEST_OP_DRIVER 34
#define CGROUP_DEPTH_MAX 24

/* Generated code gets the fields in place of a context. */
static __always_inline void count_wait(const struct waiting_task *task, const void *fields, __u64 duration_ns)
{
	struct scratch *scratch = scratch_claim();
	__u64 payload_size;

	if (!scratch) {
		COUNT(missed, 1);
		return;
	}
	scratch->call.probe = SETTING(SET_PROBE);
	scratch->call.duration_ns = duration_ns;
	scratch->call.pid = task->pid;
	scratch->call.tid = task->tid;
	payload_size = GENERATED(GENERATED_EXAMINE, &scratch->call, fields);
	if (payload_size)
		aggregate(&scratch->call, payload_size);
	scratch_release(scratch);
}

static __always_inline struct block_state *block_state_begin(__u64 request)
{
	struct block_state state = { .queued_ns = bpf_ktime_get_ns() };
	struct task_ids ids = current_ids();

	state.wanted = GENERATED(GENERATED_PID_FILTER, ids.pid, ids.tid) && task_is_traced_now();
	state.wait.task = (struct waiting_task){ .pid = ids.pid, .tid = ids.tid, .uid = bpf_get_current_uid_gid() };
	bpf_get_current_comm(state.wait.task.comm, COMM_SIZE);
	if (bpf_map_update_elem(MAP(MAP_WAITS), &request, &state, BPF_NOEXIST) == -E2BIG)
		COUNT(missed, 1);
	return bpf_map_lookup_elem(MAP(MAP_WAITS), &request);
}

/* Returns the new number of requests at the disk. */
static __always_inline __u32 add_to_depth(__u64 disk, __s64 amount)
{
	__u64 *depth = bpf_map_lookup_elem(MAP(MAP_DEPTHS), &disk);

	if (!depth) {
		bpf_map_update_elem(MAP(MAP_DEPTHS), &disk, &(__u64){ 0 }, BPF_NOEXIST);
		depth = bpf_map_lookup_elem(MAP(MAP_DEPTHS), &disk);
	}
	return depth ? __sync_fetch_and_add(depth, amount) + amount : 0;
}

/* block_rq_insert(request), in the task that made it; the issue may be a kernel thread's doing. */
TEMPLATE int on_block_insert(__u64 *arguments)
{
	if (STATE->armed)
		block_state_begin(arguments[0]);
	return 0;
}

/* block_rq_merge(request): it goes on as part of another, which inherits the earlier start. */
TEMPLATE int on_block_merge(__u64 *arguments)
{
	bpf_map_delete_elem(MAP(MAP_WAITS), &(__u64){ arguments[0] });
	return 0;
}

/* block_rq_requeue(request): the device gave it back, so its time there so far counts as queued. */
TEMPLATE int on_block_requeue(__u64 *arguments)
{
	struct block_state *state = bpf_map_lookup_elem(MAP(MAP_WAITS), &(__u64){ arguments[0] });

	if (state && state->issued_ns) {
		state->issued_ns = 0;
		add_to_depth(state->disk, -1);
	}
	return 0;
}

/* block_rq_issue(request) */
TEMPLATE int on_block_issue(__u64 *arguments)
{
	struct request *request = (void *)arguments[0];
	struct block_state *state = STATE->armed ? block_state_begin((__u64)request) : NULL;
	struct gendisk *disk = BPF_CORE_READ(request, q, disk);
	__u64 made_ns = BPF_CORE_READ(request, start_time_ns);

	if (!state || !disk)
		return 0;
	if (!state->issued_ns)
		state->wait.depth = add_to_depth((__u64)disk, 1);
	state->disk = (__u64)disk;
	state->issued_ns = bpf_ktime_get_ns();
	/* The kernel notes when it made a request only for a device whose statistics are on. */
	state->wait.queued = state->issued_ns - (made_ns && made_ns < state->queued_ns ? made_ns : state->queued_ns);
	state->wait.op = BPF_CORE_READ(request, cmd_flags) & REQUEST_OP_MASK;
	state->wait.sector = BPF_CORE_READ(request, __sector);
	state->wait.bytes = BPF_CORE_READ(request, __data_len);
	BPF_CORE_READ_STR_INTO(&state->wait.device, disk, disk_name);
	return 0;
}

/* block_rq_complete(request, status, bytes), once for each part that a device completes. */
TEMPLATE int on_block_complete(__u64 *arguments)
{
	struct request *request = (void *)arguments[0];
	struct block_state *state = bpf_map_lookup_elem(MAP(MAP_WAITS), &request);

	if (!state || (__u32)arguments[2] < BPF_CORE_READ(request, __data_len))
		return 0;
	if (state->issued_ns)
		add_to_depth(state->disk, -1);
	state->wait.error = (__u8)arguments[1];
	if (state->issued_ns && state->wanted && state->wait.op < REQUEST_OP_DRIVER && STATE->armed)
		count_wait(&state->wait.task, &state->wait, bpf_ktime_get_ns() - state->issued_ns);
	bpf_map_delete_elem(MAP(MAP_WAITS), &request);
	return 0;
}

static __always_inline void runq_enter(__u64 task, bool preempted)
{
	struct runq_state state = { bpf_ktime_get_ns(), preempted };

	/* Waking a task that is waiting to run already changes nothing. */
	if (STATE->armed &&
	    bpf_map_update_elem(MAP(MAP_WAITS), &task, &state, preempted ? BPF_ANY : BPF_NOEXIST) == -E2BIG)
		COUNT(missed, 1);
}

/* sched_wakeup(task) and sched_wakeup_new(task) */
TEMPLATE int on_wakeup(__u64 *arguments)
{
	runq_enter(arguments[0], false);
	return 0;
}

static __always_inline bool task_is_under_cgroup(struct task_struct *task)
{
	struct cgroup *group = BPF_CORE_READ(task, cgroups, dfl_cgrp);

	for (int level = 0; level < CGROUP_DEPTH_MAX && group; level++) {
		if (BPF_CORE_READ(group, kn, id) == SETTING(SET_CGROUP))
			return true;
		group = BPF_CORE_READ(group, self.parent, cgroup);
	}
	return false;
}

static __always_inline void runq_leave(struct task_struct *task, struct runq_state state)
{
	__u64 waited_ns = bpf_ktime_get_ns() - state.since_ns;
	struct task_ids ids = ids_of(task, (__u64)BPF_CORE_READ(task, tgid) << 32 | (__u32)BPF_CORE_READ(task, pid));
	struct runq_wait wait = { .task = { .pid = ids.pid, .tid = ids.tid }, .preempted = state.preempted };

	if (!process_is_traced(&ids) || !STATE->armed || (SETTING(SET_CGROUP) && !task_is_under_cgroup(task)))
		return;
	wait.task.uid = BPF_CORE_READ(task, cred, uid.val);
	wait.prio = BPF_CORE_READ(task, prio);
	BPF_CORE_READ_STR_INTO(&wait.task.comm, task, comm);
	count_wait(&wait.task, &wait, waited_ns);
}

/* sched_switch(preempted, previous, next, previous_state) */
TEMPLATE int on_switch(__u64 *arguments)
{
	__u64 previous = arguments[1], next = arguments[2];
	bool can_run = (__u8)tracepoint_argument(arguments, 0) || !(__u32)tracepoint_argument(arguments, 3);
	const struct runq_state *waiting;
	struct runq_state state;

	/* The idle task has the id 0. A task that goes to sleep may have been woken while it still ran. */
	if (can_run && (__u32)bpf_get_current_pid_tgid())
		runq_enter(previous, true);
	else
		bpf_map_delete_elem(MAP(MAP_WAITS), &previous);
	waiting = bpf_map_lookup_elem(MAP(MAP_WAITS), &next);
	if (!waiting)
		return 0;
	state = *waiting;
	bpf_map_delete_elem(MAP(MAP_WAITS), &next);
	runq_leave((void *)next, state);
	return 0;
}
