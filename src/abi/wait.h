/* Waits that are no function's call, and that templates time by themselves. These are their fields. */
#pragma once

#include "abi/record.h"

#define DISK_NAME_SIZE 32

struct waiting_task {
	char comm[COMM_SIZE];
	__u32 pid, tid, uid;
};

/* From when a request was last issued to a device until it completed. */
struct block_wait {
	char device[DISK_NAME_SIZE];
	struct waiting_task task; /* that queued it */
	__u32 op;
	__u64 sector, bytes;
	__u64 queued; /* nanoseconds from its making to its issue */
	__u32 depth;  /* requests at the device when it was issued, with itself */
	__s32 error;
};

/* A request between its queueing and its end. Its key is its address. */
struct block_state {
	__u64 queued_ns, issued_ns, disk;
	__u64 wanted;
	struct block_wait wait;
};

/* From a task's wake-up or preemption until it ran. */
struct runq_wait {
	struct waiting_task task;
	__s32 prio;
	__u64 preempted;
};

/* A task that can run. Its key is its address. */
struct runq_state {
	__u64 since_ns, preempted;
};
