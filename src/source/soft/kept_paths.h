/* Most calls take a path that an earlier one took, so whole paths are kept and not walked again. */
#pragma once

#include "analyze/path/path.h"
#include "event/event.h"

/* Gives what path_from_hits() does. */
void path_from_hits_or_memory(struct catalog *catalog, const struct event *event, struct path *path);
