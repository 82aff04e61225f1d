/* The sets of hooks that an investigation uses: what each asks of the tracer, and how it comes and goes. */
#pragma once

#include "event/milestone.h"
#include "live/tracer.h"

/* It must not move while it is on. A zeroed one is off. */
struct lookout {
	struct request request;
	struct plan plan;
	struct hook_set *set;
	bool owns_request;
};

/* Makes the request of one that is off, for the tasks of `base`. One that shows paths or trees has no targets yet. */
void lookout_prepare(struct lookout *lookout, const struct request *base, enum probe_role role);
/* The same for a BPF program that drops the packets of `base`, with its path. */
void lookout_prepare_for_program(struct lookout *lookout, const struct request *base, const char *selector);
/* Attaches its request, and tells the stream the role. After a failure it is off. */
must_check struct error *lookout_begin(struct lookout *lookout, struct tracer *tracer, enum probe_role role);
/* Safe on one that is off. */
must_check struct error *lookout_end(struct lookout *lookout, struct tracer *tracer);
/* For after tracer_close(). */
void lookout_free(struct lookout *lookout);
