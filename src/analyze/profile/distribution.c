#include "analyze/profile/distribution.h"

#define SUB_BUCKETS (1 << SUB_BUCKET_BITS)

static wide widen(uint64_t value, bool is_signed)
{
	return is_signed ? (wide)(int64_t)value : (wide)value;
}

void distribution_add(struct distribution *distribution, const struct measure_spec *spec, const struct stat_row *row)
{
	const struct stat_measure *measure = row_measure(row, spec);
	uint64_t bias = spec->is_signed ? SIGN_BIAS : 0;
	wide minimum = widen(~measure->inverted_minimum ^ bias, spec->is_signed);
	wide maximum = widen(measure->maximum ^ bias, spec->is_signed);

	distribution->unreadable += measure->unreadable;
	if (row->count == measure->unreadable)
		return;
	distribution->minimum = distribution->count ? MIN(distribution->minimum, minimum) : minimum;
	distribution->maximum = distribution->count ? MAX(distribution->maximum, maximum) : maximum;
	distribution->count += row->count - measure->unreadable;
	distribution->sum += widen(measure->sum, spec->is_signed);
	if (!spec->has_histogram)
		return;
	if (!distribution->buckets)
		distribution->buckets = xcalloc(BUCKET_COUNT, sizeof(*distribution->buckets));
	for (size_t i = 0; i < BUCKETS_PER_SIGN; i++) {
		distribution->buckets[BUCKETS_PER_SIGN + i] += measure->buckets[i];
		if (spec->is_signed)
			distribution->buckets[BUCKETS_PER_SIGN - 1 - i] += measure->buckets[BUCKETS_PER_SIGN + i];
	}
}

struct value_range bucket_range(size_t bucket)
{
	bool negative = bucket < BUCKETS_PER_SIGN;
	size_t index = negative ? BUCKETS_PER_SIGN - 1 - bucket : bucket - BUCKETS_PER_SIGN;
	size_t shift = index < SUB_BUCKETS ? 0 : index / SUB_BUCKETS - 1;
	wide low = (wide)(index - shift * SUB_BUCKETS) << shift, high = low + ((wide)1 << shift);

	return negative ? (struct value_range){ 1 - high, 1 - low } : (struct value_range){ low, high };
}

wide distribution_quantile(const struct distribution *distribution, unsigned int percent)
{
	wide rank = ((wide)distribution->count * percent + 99) / 100, seen = 0;
	struct value_range range;
	size_t bucket = 0;

	while (bucket < BUCKET_COUNT - 1 && (seen += distribution->buckets[bucket]) < rank)
		bucket++;
	range = bucket_range(bucket);
	/* The extremes are exact, and may narrow the bucket. */
	return (MAX(range.from, distribution->minimum) + MIN(range.to - 1, distribution->maximum)) / 2;
}

void distribution_free(struct distribution *distribution)
{
	free(take(distribution->buckets));
}
