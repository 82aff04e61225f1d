/* Finds the debug file that belongs to the running kernel or to a loaded module. */
#pragma once

#include "host/host.h"
#include "sym/debug_file.h"

/* `module` is NULL for vmlinux, else spelled as the kernel does. The error's fix names the package to install. */
must_check struct error *debug_search(const struct host *host, const char *module, struct debug_file **file);
