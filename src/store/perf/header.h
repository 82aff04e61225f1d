/* What a perf.data holds around its records: the events and the build IDs. */
#pragma once

#include "store/input.h"
#include "store/perf/events.h"
#include "store/perf/objects.h"

struct perf_extent {
	uint64_t start, end; /* of the records; the end is UINT64_MAX if it is not known */
	bool is_unfinished;
	bool lacks_trailer; /* the tables after the records are cut off or damaged */
};

/* The input stays at its start. In pipe form, events and build IDs come later, as records. */
must_check struct error *perf_header_read(struct input *input, struct perf_events *events, struct perf_objects *objects,
					  struct perf_extent *extent);
