/* The kernel's tracing file system. */
#pragma once

#include "host/host.h"

/* Where it is not mounted, this makes a mount that is attached nowhere and goes with the descriptor. */
must_check struct error *tracefs_open(const struct host *host, int *folder);
