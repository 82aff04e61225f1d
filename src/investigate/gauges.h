/* Turns what analysis wishes to read into gauges, with the ways to the names of objects on this kernel. */
#pragma once

#include "analyze/condition/condition.h"
#include "live/tracer.h"

/* Appends one for each location that is not yet among `gauged`, and adds it there. */
void gauges_plan(struct host *host, const gauge_wish_vec *wishes, u64_vec *gauged, gauge_vec *gauges);
