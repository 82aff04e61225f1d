/* The symbols of /proc/kallsyms through a BPF iterator, which spares the kernel their formatting: two thirds of its
 * work. */
#pragma once

#include "host/host.h"
#include "sym/kallsyms.h"

/* False, with nothing in `table`, if the kernel has no such iterator, refuses it or hides its addresses. */
bool symbols_iterate(struct host *host, bool with_vmlinux, struct kallsyms *table);
