/*
 * The packets that are under way. A family is a packet with its clones, copies and segments. Each has a trail, which
 * begins with the steps of its original. A copy that goes nowhere, such as tcpdump's, is no journey of its own.
 */
#pragma once

#include "analyze/journey/trail.h"

/* Set the first two in a zeroed one. */
struct families {
	/* Gets each trail that has ended. `event` is the one that ended it just now, or NULL. */
	void (*take_trail)(void *context, const struct trail *trail, const struct event *event);
	void *context;
	struct table by_id;
	struct table passed_frames; /* by the hash of their bytes: families that an XDP program has just let through */
	uint64_t count;		    /* of all so far */
};

void families_take(struct families *families, const struct event *event);
/* Ends every trail that is left, and frees them. */
void families_end(struct families *families);
