/* The machine that is traced. Each part is opened on first use, because each costs start-up time. */
#pragma once

#include "base/error.h"

struct host {
	const char *root; /* put before /proc, /sys and the like: "" for this machine */
	const struct log *log;
	const char *vmlinux; /* --vmlinux, or NULL */

	struct kernel_types *types;
	struct kernel_symbols *symbols;
	struct kernel_memory *memory;
	struct programs *programs;
	struct features *features;
};

/* Frees the parts that were opened. */
void host_close(struct host *host);
/* The root and a path. The caller frees it. */
char *host_path(const struct host *host, const char *format, ...) printf_like(2, 3);
