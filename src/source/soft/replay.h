/* From the hits of the software engine to the path of the call. */
#pragma once

#include "analyze/path/path.h"
#include "event/event.h"

void path_from_hits(struct catalog *catalog, const struct event *event, struct path *path);
