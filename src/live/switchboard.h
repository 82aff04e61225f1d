/*
 * One kprobe.multi program that tail-calls the program of whichever function was hit. The kernel waits for grace
 * periods whenever such a link comes or goes, so one link for all functions beats one for each signature.
 */
#pragma once

#include "live/loader.h"

struct switchboard {
	int table, program; /* the loader keeps both */
};

/* For probe ids up to `last_probe`. */
must_check struct error *switchboard_open(struct switchboard *board, struct loader *loader, uint32_t last_probe);
must_check struct error *switchboard_connect(const struct switchboard *board, uint32_t probe, int program);
