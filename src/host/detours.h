/* Ways through kernel code that its instructions do not show. */
#pragma once

#include "host/host.h"
#include "sym/place.h"

struct detour {
	uint64_t from, to;
	bool on_fault; /* an exception's fixup; else a jump label, which can be switched at any time */
};

typedef vec(struct detour) detour_vec;

struct detour_span {
	const struct detour *begin, *end;
};

/* Those of vmlinux (`module` NULL) or of a module, by address. */
must_check struct error *kernel_detours(struct host *host, const char *module, detour_vec *detours);
/* Those that start in a symbol. */
struct detour_span detours_from(const detour_vec *detours, const struct symbol *symbol);
