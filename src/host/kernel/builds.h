/* Which builds the running kernel and its modules are, and where they are loaded. They live as long as the host. */
#pragma once

#include "host/host.h"
#include "sym/build.h"

/* `module` is NULL for vmlinux. Once modules have come or gone, a module's is a new one. What is hidden is empty. */
const struct build *kernel_build(struct host *host, const char *module);
void kernel_builds_close(struct kernel_builds *builds);
