/* What `stat` measures, and the rows that come out of the kernel. */
#pragma once

#include "abi/stat.h"
#include "base/error.h"
#include "event/probe.h"

enum measure_unit {
	UNIT_NONE,
	UNIT_NANOSECONDS,
	UNIT_BYTES,
};

struct measure_spec {
	const char *expression;
	const char *name; /* of a preset's further measure, which is its key in JSON; else NULL */
	enum measure_unit unit;
	bool has_histogram, is_signed;
	uint32_t offset; /* of its struct stat_measure in a row */
};

struct stat_spec {
	/* The first is --hist if that is given, and ranks the exemplars. */
	struct measure_spec measures[MEASURES_MAX];
	size_t measure_count;
	bool has_keys, counts_errors, keeps_exemplars;
	uint64_t keys_max;
	uint64_t interval_ns; /* 0 for one result at the end */
	uint32_t row_size, area_size;
};

/* What one row has gathered since it was last emptied. Valid while it is handled. */
struct stat_sample {
	const struct probe *probe;
	/* For reading the fields with the role FIELD_KEY. NULL without --by, and for keys that found no room. */
	const uint8_t *payload;
	const struct stat_row *row;
};

struct stat_sink {
	/* The kernel's rows are emptied more often than results are shown, so a key can come several times. */
	void (*add)(void *context, const struct stat_sample *sample);
	/* All the rows and exemplars of that epoch have come. Exemplars of the next may have come too. */
	void (*end_epoch)(void *context, uint32_t epoch);
	/* Shows what has been added since the last time. */
	struct error *(*show)(void *context, uint64_t elapsed_ns, bool is_last);
	void *context;
};

static inline const struct stat_measure *row_measure(const struct stat_row *row, const struct measure_spec *measure)
{
	return (const struct stat_measure *)((const char *)row + measure->offset);
}

/* Of an exemplar, which arrives as an ordinary event. */
static inline const struct stat_area *payload_area(const struct stat_spec *spec, const struct probe *probe,
						   const uint8_t *payload)
{
	return (const struct stat_area *)(payload + probe->payload_size - spec->area_size);
}
