/* Captures enough of a task's user stack to unwind it later, by the tables of its files. */
#pragma once

#include "abi/user_stack.h"
#include "bpf/template.h"

static __always_inline void capture_top(struct user_capture *capture)
{
	/* In aligned pieces, because any page may be past the stack's end, or not yet touched. */
	for (__u32 at = 0; at < USER_TOP_BYTES; at += USER_TOP_PIECE) {
		if (bpf_probe_read_user(capture->top + at, USER_TOP_PIECE, (void *)USER_TOP_START(capture->sp) + at))
			break;
		capture->top_size = at + USER_TOP_PIECE;
	}
}

static __always_inline void capture_links(struct user_capture *capture)
{
	__u64 link = capture->fp;

	for (__u32 i = 0; i < USER_LINKS_MAX; i++) {
		if (bpf_probe_read_user(&capture->links[i], sizeof(capture->links[i]), (void *)link))
			break;
		capture->link_count = i + 1;
		link = capture->links[i].next;
	}
}

static __always_inline void capture_diversions(struct user_capture *capture, struct task_struct *task)
{
	struct return_instance *instance;

	if (!bpf_core_field_exists(task->utask))
		return;
	instance = BPF_CORE_READ(task, utask, return_instances);
	for (__u32 i = 0; i < USER_DIVERSIONS_MAX && instance; i++) {
		capture->diversions[i].slot = BPF_CORE_READ(instance, stack);
		capture->diversions[i].return_address = BPF_CORE_READ(instance, orig_ret_vaddr);
		capture->diversion_count = i + 1;
		instance = BPF_CORE_READ(instance, next);
	}
}

static __always_inline __u64 user_stack_append(struct call_record *call, struct user_capture *capture)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	__u64 registers = bpf_task_pt_regs(bpf_get_current_task_btf());

	call->flags |= CALL_HAS_USER_STACK;
	capture->top_size = capture->link_count = capture->diversion_count = 0;
	capture->is_returning = SETTING(SET_EXIT_ON_RET) && SETTING(SET_PHASE) == PHASE_EXIT;
	capture->ip = read_kernel_word(registers + __builtin_offsetof(struct saved_registers, ip));
	capture->sp = read_kernel_word(registers + __builtin_offsetof(struct saved_registers, sp));
	capture->fp = read_kernel_word(registers + __builtin_offsetof(struct saved_registers, fp));
	if (BPF_CORE_READ(task, flags) & PF_KTHREAD) {
		capture->ip = 0;
		return sizeof(*capture);
	}
	capture_top(capture);
	capture_links(capture);
	capture_diversions(capture, task);
	return sizeof(*capture);
}
