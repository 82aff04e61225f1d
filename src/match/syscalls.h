/* -s: system calls. One pair of programs on sys_enter and sys_exit serves any number of them. */
#pragma once

#include "codegen/generate.h"

struct syscall {
	int16_t number;
	int16_t number32, number_x32; /* -1 if such tasks have no call of this name */
	const char *name;
	const char *function;	/* the kernel's name for it, if that differs */
	const char *parameters; /* as C declares them; NULL if the kernel does not implement it */
};

/* By number. */
struct syscall_list {
	const struct syscall *items;
	size_t count;
	const char *doubt; /* why the kernel may have calls that are not among them, or NULL */
};

extern const struct syscall syscall_table[];
extern const size_t syscall_table_count;

/* Those of the table and of the running kernel. */
struct syscall_list syscall_list_make(struct host *host, struct arena *arena);

/* Finds the function that does the work, for the branch sources. False if there is none. */
bool syscall_locate(struct plan *plan, struct target *target);
/* Fills a table of SYSCALL_TABLE_SIZE probe ids by number, for the targets that go through the tracepoints. */
void syscall_fill_table(const struct plan *plan, uint32_t *probes);
void gather_syscall_arguments(const struct target *target, struct assembler *out);
