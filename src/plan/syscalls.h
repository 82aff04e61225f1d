/* -s: system calls. One pair of programs on sys_enter and sys_exit serves any number of them. */
#pragma once

#include "plan/generate.h"

struct syscall {
	int16_t number, number32; /* the second is -1 if 32-bit tasks have no call of this name */
	const char *name;
	const char *function;	/* the kernel's name for it, if that differs */
	const char *parameters; /* as C declares them; NULL if the kernel does not implement it */
};

extern const struct syscall syscalls[];
extern const size_t syscall_count;

/* Finds the function that does the work, for the branch sources. False if there is none. */
bool syscall_locate(struct plan *plan, struct target *target);
/* Fills a table of SYSCALL_TABLE_SIZE probe ids by number, for the targets that go through the tracepoints. */
void syscall_fill_table(const struct plan *plan, uint32_t *probes);
void gather_syscall_arguments(const struct target *target, struct assembler *out);
