/*
 * One kprobe.multi program that tail-calls the program of whichever function was hit. The kernel waits for grace
 * periods whenever such a link comes or goes, so one link for all functions beats one for each signature.
 */
#pragma once

#include "live/attach/loader.h"

struct tail_call_dispatch {
	int table, program; /* the loader keeps both */
};

/* For probe ids up to `last_probe`. */
must_check struct error *tail_call_dispatch_open(struct tail_call_dispatch *board, struct loader *loader,
						 uint32_t last_probe);
must_check struct error *tail_call_dispatch_connect(const struct tail_call_dispatch *board, uint32_t probe,
						    int program);
