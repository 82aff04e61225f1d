/* hold_registers COUNT [TASK]: takes that many debug registers on every CPU or in a task. Prints the holder's id. */
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static long watched;

int main(int argc, char **argv)
{
	struct perf_event_attr event = { .type = PERF_TYPE_BREAKPOINT,
					 .size = sizeof(event),
					 .bp_type = HW_BREAKPOINT_W,
					 .bp_addr = (uintptr_t)&watched,
					 .bp_len = sizeof(watched) };
	long task = argc > 2 ? strtol(argv[2], NULL, 10) : -1, cpus = task < 0 ? sysconf(_SC_NPROCESSORS_ONLN) : 1;
	pid_t holder;

	for (long i = 0; argc > 1 && i < strtol(argv[1], NULL, 10) * cpus; i++) {
		if (syscall(SYS_perf_event_open, &event, task, task < 0 ? i % cpus : -1, -1, 0) < 0) {
			perror("perf_event_open");
			return 1;
		}
	}
	holder = fork();
	if (holder)
		return holder < 0 || printf("%d\n", holder) < 0;
	close(STDOUT_FILENO);
	return pause();
}
