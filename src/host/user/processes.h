/* Tasks by their ids in lbrtrace's own pid namespace. /proc may belong to another, which numbers them differently. */
#pragma once

#include <sys/types.h>

#include "host/host.h"

#define PROC_MOUNT_FIX "mount a /proc of this pid namespace: mount -t proc proc /proc"

/* The inode number of lbrtrace's pid namespace, or 0 for the first one. */
must_check struct error *own_pid_namespace(uint64_t *inode);
/* A file of a process or thread, such as "/proc/1/maps", without the host's root; or NULL. The caller frees it. */
char *process_file(const struct host *host, pid_t pid, const char *name);
void processes_list(const struct host *host, u64_vec *pids);
/* Appends nothing unless `pid` is a process. */
void process_threads(const struct host *host, pid_t pid, u64_vec *tids);
