/* From the hits of the software engine to the path of the call. */
#pragma once

#include "analyze/path.h"
#include "event/event.h"

/* Older branches of a call are dropped, unless the session keeps every one. */
#define SOFT_BRANCHES_MAX 16384

void path_from_hits(struct catalog *catalog, const struct event *event, struct path *path);
