/* The places that ftrace can hook, from its own table. A function's first bytes only suggest that it has one. */
#pragma once

#include "base/vec.h"
#include "host/host.h"

/* Those of vmlinux and of every module, sorted; empty if the table cannot be read. */
const u64_vec *kernel_ftrace_sites(struct host *host);
bool ftrace_sites_hold(const u64_vec *sites, uint64_t address);
/* Whether the function that starts with `code` has a site, by ftrace's own table if that can be read. */
bool has_hook_site(struct host *host, uint64_t start, const uint8_t *code, size_t size);
