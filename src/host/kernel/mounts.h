/* File systems of the kernel, reached without changing what anyone else sees mounted. */
#pragma once

#include "host/host.h"

/* The root of a new mount that is attached nowhere and goes with the descriptor, or -1. Needs CAP_SYS_ADMIN. */
int mount_privately(const char *type);

/* The root of tracefs, for openat(). Where it is not mounted, this makes such a private mount. */
must_check struct error *tracefs_open(const struct host *host, int *folder);
