#include "render/json.h"
#include "base/clock.h"
#include "render/stat/table.h"

static void json_wide(struct buffer *out, const char *key, wide value)
{
	json_key(out, key);
	put_wide(out, value);
}

static void put_buckets(struct buffer *out, const struct distribution *distribution)
{
	json_open(out, "buckets", '[');
	for (size_t bucket = 0; bucket < BUCKET_COUNT; bucket++) {
		if (!distribution->buckets[bucket])
			continue;
		json_open(out, NULL, '{');
		json_wide(out, "from", bucket_range(bucket).from);
		json_wide(out, "to", bucket_range(bucket).to);
		json_number(out, "count", distribution->buckets[bucket]);
		put_char(out, '}');
	}
	put_char(out, ']');
}

static void put_distribution(struct buffer *out, const struct distribution *distribution,
			     const struct distribution *summed)
{
	json_wide(out, "sum", summed->sum);
	if (distribution->unreadable || summed->unreadable)
		json_number(out, "unreadable", MAX(distribution->unreadable, summed->unreadable));
	if (!distribution->count)
		return;
	json_wide(out, "min", distribution->minimum);
	json_wide(out, "max", distribution->maximum);
	if (!distribution->buckets)
		return;
	json_wide(out, "p50", distribution_quantile(distribution, 50));
	json_wide(out, "p90", distribution_quantile(distribution, 90));
	json_wide(out, "p99", distribution_quantile(distribution, 99));
	put_buckets(out, distribution);
}

static void put_measures(struct buffer *out, const struct stat_spec *spec, const struct total *total)
{
	const struct measure_spec *summed = summed_measure(spec);

	if (summed)
		put_distribution(out, &total->measures[0], &total->measures[summed - spec->measures]);
	for (size_t i = 0; i < spec->measure_count; i++) {
		if (!spec->measures[i].name)
			continue;
		json_open(out, spec->measures[i].name, '{');
		put_distribution(out, &total->measures[i], &total->measures[i]);
		put_char(out, '}');
	}
}

static void put_key(struct buffer *out, const struct total *total)
{
	json_open(out, "key", '{');
	vec_each (part, &total->key) {
		json_foreign_key(out, part->name);
		put_text(out, part->json ?: "null");
	}
	put_char(out, '}');
	json_flag(out, "other", total->is_other);
}

static void put_exemplars(struct buffer *out, const struct total *total)
{
	json_open(out, "exemplars", '[');
	vec_each (exemplar, &total->exemplars) {
		json_separate(out);
		put_bytes(out, exemplar->shown, strcspn(exemplar->shown, "\n"));
	}
	put_char(out, ']');
}

static void put(const struct stat_table *table, const total_vec *totals, uint64_t elapsed_ns)
{
	struct buffer *out = &table->printer->output->buffer;
	uint64_t now = monotonic_ns();

	vec_each (each, totals) {
		const struct total *total = *each;

		json_begin(out, "stat");
		probe_put_json(out, total->probe);
		put_key(out, total);
		json_number(out, "time_ns", now);
		json_number(out, "interval_ns", elapsed_ns);
		json_number(out, "count", total->count);
		if (table->spec->counts_errors)
			json_number(out, "errors", total->errors);
		put_measures(out, table->spec, total);
		if (table->spec->keeps_exemplars)
			put_exemplars(out, total);
		json_end(out);
	}
}

const struct stat_format json_stats = { put, &json_events, false };
