/* Ways through kernel code that its instructions do not show. */
#pragma once

#include "host/host.h"

struct detour {
	uint64_t from, to;
	bool on_fault; /* an exception's fixup; else a jump label, which can be switched at any time */
};

typedef vec(struct detour) detour_vec;

/* Appends those of vmlinux (`module` NULL) or of a module. */
must_check struct error *kernel_detours(struct host *host, const char *module, detour_vec *detours);
