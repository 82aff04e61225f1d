/* The system calls of the running kernel: which there are, what they take, and the events that report them. */
#pragma once

#include "host/host.h"

/* What the running kernel keeps about each 64-bit system call, for the tracepoints of its group `syscalls`. */

struct syscall_metadata {
	int number;
	size_t parameter_count;
	uint64_t name, types, parameter_names; /* kernel addresses */
};

typedef vec(struct syscall_metadata) syscall_metadata_vec;

/* Appends the calls that the kernel implements, by number. */
must_check struct error *syscall_metadata_list(struct host *host, syscall_metadata_vec *calls);
/* The call's name in the kernel, and its parameters as C declares them. */
must_check struct error *syscall_metadata_describe(struct host *host, const struct syscall_metadata *call,
						   struct arena *arena, const char **name, const char **parameters);

/* The perf events of sys_enter and sys_exit. Unlike those of raw tracepoints, their programs are never preempted. */

/* Where the record of an exit has the result. That of an entry has the number just where a raw tracepoint does. */
#define SYSCALL_RECORD_RESULT 16

struct syscall_events {
	uint32_t entry_id, exit_id;
};

/* Fails unless this process can open them. */
must_check struct error *syscall_events_find(struct host *host, struct syscall_events *events);
