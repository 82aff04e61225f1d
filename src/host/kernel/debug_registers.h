/* The CPU's execution breakpoints, as perf events on kernel addresses. They change no code, and end with their
 * descriptor. */
#pragma once

#include <sys/types.h>

#include "host/host.h"

/* Whose execution a breakpoint sees: a CPU's, or else that of a task and of those that it starts from now on. */
struct breakpoint_owner {
	int cpu; /* or -1 */
	pid_t task;
};

/* It is off. Gives a descriptor, or a negative errno: -ENOSPC if others hold all debug registers. */
int breakpoint_open(struct breakpoint_owner owner, uint64_t address);
/* Switches it on at `address`, or else off. Gives 0 or a negative errno. */
must_check int breakpoint_move(int event, struct breakpoint_owner owner, uint64_t address, bool is_on);
/* False once its CPU has been offline. */
bool breakpoint_is_alive(int event);
/* Names the cause and the fix for what breakpoint_open() gave. */
returns_error struct error *breakpoint_error(int code);
/* Fails unless one in the kernel really fires. Some hypervisors accept and ignore them. */
must_check struct error *breakpoints_prove(struct host *host);
