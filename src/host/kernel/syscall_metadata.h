/* What the running kernel keeps about each 64-bit system call, for the tracepoints of its group `syscalls`. */
#pragma once

#include "host/host.h"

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
