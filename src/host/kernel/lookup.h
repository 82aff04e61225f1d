/* Single names, asked of the kernel. That costs a thousandth of reading /proc/kallsyms. */
#pragma once

#include "host/host.h"

/* Fills one address per name, 0 where the kernel has no such symbol. False if it cannot be asked. */
bool kernel_look_up(const char *const *names, size_t count, uint64_t *addresses);
/* True only if the kernel says that a function with an ftrace site is the only symbol of its name. */
bool kernel_name_is_unique(const struct host *host, const char *name);
