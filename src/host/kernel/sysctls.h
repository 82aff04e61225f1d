/* Which sysctl a kernel variable is, found by walking the kernel's own tables. Nothing is read through /proc/sys. */
#pragma once

#include "host/host.h"

struct sysctl {
	const char *name; /* "fs.nr_open" */
	uint64_t address, size;
};

typedef vec(struct sysctl) sysctl_vec;

/* Appends the global ones and those of the first namespaces; none if kallsyms lacks data symbols. */
void sysctls_list(struct host *host, struct arena *arena, sysctl_vec *sysctls);
/* The address of the first namespace of a kind, by the tag of its struct; 0 for any other struct. */
uint64_t first_namespace(struct host *host, const char *tag);
