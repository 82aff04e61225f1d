/* The values of one measure, summed over any number of the kernel's rows. */
#pragma once

#include "event/stat.h"

/* Holds every signed and every unsigned value of 64 bits. */
typedef __int128 wide;

/* A zeroed one is empty. */
struct distribution {
	uint64_t count, unreadable;
	wide sum, minimum, maximum;
	uint64_t *buckets; /* BUCKET_COUNT of them, in the order of their values; NULL without a histogram */
};

#define BUCKET_COUNT (2 * BUCKETS_PER_SIGN)

/* `from` is in it, `to` is not. */
struct value_range {
	wide from, to;
};

/* Adds the row's values of the measure that `spec` describes. */
void distribution_add(struct distribution *distribution, const struct measure_spec *spec, const struct stat_row *row);
/* The values that fall into a bucket. */
struct value_range bucket_range(size_t bucket);
/* The smallest value that `percent` of all are at or below, to within half a bucket. It needs a histogram. */
wide distribution_quantile(const struct distribution *distribution, unsigned int percent);
void distribution_free(struct distribution *distribution);
