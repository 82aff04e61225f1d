/* Which tasks are traced, and their ids as lbrtrace's user sees them. */
#pragma once

#include "bpf/template.h"

/* The kernel's own limit. */
#define NAMESPACE_DEPTH_MAX 32

struct task_ids {
	__u32 pid, tid;
	__u32 global_pid;
};

static __always_inline struct upid *upid_at(struct pid *pid, __u32 level)
{
	return (void *)&pid->numbers[0] + (__u64)level * bpf_core_type_size(struct upid);
}

/* Gives the pid in the upper half and the tid in the lower; 0 for a task outside lbrtrace's namespace. */
static __noinline __u64 ids_in_own_namespace(struct task_struct *task)
{
	struct pid *thread = BPF_CORE_READ(task, thread_pid), *process = BPF_CORE_READ(task, group_leader, thread_pid);
	__u32 levels = BPF_CORE_READ(thread, level);

	for (__u32 level = 1; level <= NAMESPACE_DEPTH_MAX && level <= levels; level++) {
		struct upid *thread_id = upid_at(thread, level), *process_id = upid_at(process, level);

		if (BPF_CORE_READ(thread_id, ns, ns.inum) == SETTING(SET_PID_NAMESPACE))
			return (__u64)BPF_CORE_READ(process_id, nr) << 32 | (__u32)BPF_CORE_READ(thread_id, nr);
	}
	return 0;
}

/* `global` holds the ids that the kernel knows it by. `task` is NULL for the current one. */
static __always_inline struct task_ids ids_of(struct task_struct *task, __u64 global)
{
	__u64 visible =
		SETTING(SET_PID_NAMESPACE) ? ids_in_own_namespace(task ?: (void *)bpf_get_current_task()) : global;

	return (struct task_ids){ .pid = visible >> 32, .tid = visible, .global_pid = global >> 32 };
}

static __always_inline struct task_ids current_ids(void)
{
	return ids_of(NULL, bpf_get_current_pid_tgid());
}

/* One bit per process: whether it is the traced command or descends from it. */
static __always_inline __u64 *command_word(__u32 global_pid)
{
	return DATA(__u64, MAP_COMMAND) + global_pid % PID_LIMIT / 64;
}

static __always_inline bool belongs_to_command(__u32 global_pid)
{
	return *command_word(global_pid) >> global_pid % 64 & 1;
}

/* The conditions that cannot change during a call. */
static __always_inline bool process_is_traced(const struct task_ids *ids)
{
	if (!GENERATED(GENERATED_PID_FILTER, ids->pid, ids->tid))
		return false;
	if (SETTING(SET_COMMAND_ONLY))
		return belongs_to_command(ids->global_pid);
	/* An interrupt that happens to land on lbrtrace is not lbrtrace's own doing. */
	return ids->pid != SETTING(SET_OWN_PID) ||
	       read_kernel_word(this_cpu_slot()->preempt_count_address) & SETTING(SET_INTERRUPT_BITS);
}

/* The conditions that can, and so are decided when a call begins. */
static __always_inline bool task_is_traced_now(void)
{
	if (SETTING(SET_CGROUP) && bpf_current_task_under_cgroup(MAP(MAP_CGROUP), 0) != 1)
		return false;
	return GENERATED(GENERATED_COMM_FILTER, 0, 0);
}
