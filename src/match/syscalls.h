/* -s: system calls. One pair of programs on sys_enter and sys_exit serves any number of them. */
#pragma once

#include "match/match.h"

/* By number. */
struct syscall_list {
	const struct syscall *items;
	size_t count;
	const char *doubt; /* why the kernel may have calls that are not among them, or NULL */
};

/* Those of the table and of the running kernel. */
struct syscall_list syscall_list_make(struct host *host, struct arena *arena);

/* The function that does a call's work, for the branch sources. Its address is 0 if there is none. */
struct syscall_function {
	uint64_t address;
	uint32_t btf_id;
};

struct syscall_function syscall_locate(struct host *host, const struct match *match);

/* In place of the id of a call that is traced, but not through the tracepoints. */
#define SYSCALL_HOOKED_ELSEWHERE UINT32_MAX

/* Fills a table of SYSCALL_TABLE_SIZE probe ids by number. `ids` has one for each match, 0 if it is not traced. */
void syscall_fill_table(const struct matches *matches, const uint32_t *ids, uint32_t *probes);
