/* Puts the programs that the plan loaded in order to trace them, pass-throughs and --load's, at their hooks. */
#pragma once

#include "live/attach/loader.h"
#include "live/attach/offloads.h"

struct attached_programs {
	fd_vec descriptors;
	vec(struct offloads) offloads;
	vec(const struct pass_through *) filters;
	vec(struct bpf_link *) links;
};

/* Comes after the tracing hooks, so that none of their runs is missed. Detach after a failure too. */
must_check struct error *attached_programs_attach(struct attached_programs *programs, const struct loader *loader);
void attached_programs_detach(struct attached_programs *programs, const struct log *log);
