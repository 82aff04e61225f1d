/* The events that perf recorded, which decide how each of their records is laid out. */
#pragma once

#include "base/error.h"
#include "base/table.h"
#include "event/sample.h"
#include "store/perf/format.h"

/* A zeroed one is empty. */
struct perf_events {
	const struct perf_event_attr *first, *first_with_branches;
	size_t count, id_count;
	bool differ; /* in layout, so that each record's ID has to be looked up */
	struct table by_id;
	struct arena arena;
};

/* Takes an attr of any size, and the IDs that its records carry. */
must_check struct error *perf_events_add(struct perf_events *events, struct cursor attr, struct cursor ids);
/* The event of a whole record of the kernel's, or NULL. */
const struct perf_event_attr *perf_event_of(const struct perf_events *events, const void *record);
/* 0 if it has none. */
uint64_t perf_record_time(const struct perf_event_attr *attr, const void *record);
/* Fills in `sample`, but for the name and the ranges. Gives its entries, unaligned; NULL if it is malformed. */
const void *perf_sample_parse(const struct perf_event_attr *attr, const void *record, struct sample_record *sample);
void perf_events_free(struct perf_events *events);
