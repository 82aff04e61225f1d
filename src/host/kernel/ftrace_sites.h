/* The places that ftrace can hook, from its own table. A function's first bytes only suggest that it has one. */
#pragma once

#include "base/vec.h"
#include "host/host.h"

/* Those of vmlinux and of every module, sorted. Leaves `sites` empty after a failure. */
must_check struct error *kernel_ftrace_sites(struct host *host, u64_vec *sites);
bool ftrace_sites_hold(const u64_vec *sites, uint64_t address);
