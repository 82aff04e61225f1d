/* From a raw LBR snapshot to the path of the call. */
#pragma once

#include "analyze/path/path.h"
#include "event/catalog.h"
#include "event/event.h"

/* For an exit: from the call into the function to its return. For an entry: the branches that led to the call. */
void path_from_snapshot(struct catalog *catalog, const struct event *event, struct path *path);
