/* The perf events of sys_enter and sys_exit. Unlike those of raw tracepoints, their programs are never preempted. */
#pragma once

#include "host/host.h"

/* Where the record of an exit has the result. That of an entry has the number just where a raw tracepoint does. */
#define SYSCALL_RECORD_RESULT 16

struct syscall_events {
	uint32_t entry_id, exit_id;
};

/* Fails unless this process can open them. */
must_check struct error *syscall_events_find(struct host *host, struct syscall_events *events);
