/* File systems of the kernel, reached without changing what anyone else sees mounted. */
#pragma once

#include "host/host.h"

/* The root of a new mount that is attached nowhere and goes with the descriptor, or -1. Needs CAP_SYS_ADMIN. */
int mount_privately(const char *type);

/* The kernel's tracing file system. */

/* Where it is not mounted, this makes a mount that is attached nowhere and goes with the descriptor. */
must_check struct error *tracefs_open(const struct host *host, int *folder);
