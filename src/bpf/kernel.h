/* The few kernel types that the hooks read. CO-RE finds their real offsets when the templates are loaded. */
#pragma once

#include <asm-generic/errno-base.h>
#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define relocatable __attribute__((preserve_access_index))

#include "arch/bpf.h"

struct ns_common {
	unsigned int inum;
} relocatable;

struct pid_namespace {
	struct ns_common ns;
} relocatable;

struct upid {
	int nr;
	struct pid_namespace *ns;
} relocatable;

struct pid {
	unsigned int level;
	struct upid numbers[1];
} relocatable;

struct return_instance {
	unsigned long stack, orig_ret_vaddr;
	struct return_instance *next;
} relocatable;

struct uprobe_task {
	struct return_instance *return_instances;
} relocatable;

/* In task_struct.flags. */
#define PF_KTHREAD 0x00200000
struct kernfs_node {
	__u64 id;
} relocatable;

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
} relocatable;

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
} relocatable;

struct css_set {
	struct cgroup *dfl_cgrp;
} relocatable;

struct cred {
	struct {
		__u32 val;
	} relocatable uid;
} relocatable;

struct gendisk {
	char disk_name[32];
} relocatable;

struct request_queue {
	struct gendisk *disk;
} relocatable;

struct request {
	struct request_queue *q;
	__u32 cmd_flags, __data_len;
	__u64 __sector, start_time_ns;
} relocatable;

struct task_struct {
	char comm[16];
	int prio;
	const struct cred *cred;
	struct css_set *cgroups;
	struct thread_info thread_info;
	int pid, tgid;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct uprobe_task *utask;
	void *stack;
	unsigned int flags;
	unsigned short migration_disabled;
} relocatable;

/* 0 if it cannot be read. */
static __always_inline __u64 read_kernel_word(__u64 address)
{
	__u64 word;

	bpf_probe_read_kernel(&word, sizeof(word), (const void *)address);
	return word;
}

/* The kernel pads the name with zeros, so two loads do what takes the helper a hundred instructions. */
static __always_inline void copy_current_comm(void *to)
{
	const __u64 *comm = (const __u64 *)bpf_get_current_task_btf()->comm;

	((__u64 *)to)[0] = comm[0];
	((__u64 *)to)[1] = comm[1];
}
