/* Cumulative metrics in the text format of Prometheus. */
#include <ctype.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/text.h"
#include "render/stat/table.h"

/* Every series has the same bounds, one below each of these powers of two, so that series can be added up. */
#define TIME_POWER_MIN 8
#define POWER_MAX 36

static void put_label(struct buffer *out, const char *name, const char *value)
{
	cleanup_buffer struct buffer safe = { 0 };

	put_safe(&safe, value);
	put_format(out, "%s%s=\"", out->bytes[out->size - 1] == '{' ? "" : ",", name);
	for (const char *next = buffer_text(&safe); *next; next++) {
		if (*next == '"' || *next == '\\')
			put_char(out, '\\');
		put_char(out, *next);
	}
	put_char(out, '"');
}

static void put_label_name(struct buffer *name, const char *expression)
{
	for (const char *next = expression; *next; next++) {
		if (isalnum((unsigned char)*next) && (name->size || isalpha((unsigned char)*next)))
			put_char(name, (char)tolower((unsigned char)*next));
		else if (name->size && name->bytes[name->size - 1] != '_')
			put_char(name, '_');
	}
	name->size -= name->size && name->bytes[name->size - 1] == '_';
}

/* Labels are named after their expressions, and numbered where that gives no name or one that is taken. */
static void put_key_labels(struct buffer *out, const struct total *total)
{
	static const char *const reserved[] = { "",	 "probe",      "module", "address",
						"other", "expression", "le",	 "quantile" };
	cleanup(arena_free) struct arena arena = { 0 };
	cleanup_vec string_vec taken = { 0 };

	for (size_t i = 0; i < COUNT_OF(reserved); i++)
		vec_push(&taken, reserved[i]);
	vec_each (part, &total->key) {
		cleanup_buffer struct buffer name = { 0 };

		put_label_name(&name, part->name);
		while (glob_match_any(&taken, buffer_text(&name)))
			put_format(&name, "%s%zu", name.size ? "_" : "key_", (size_t)(part - total->key.items) + 1);
		put_label(out, *vec_push(&taken, arena_strdup(&arena, name.bytes)), part->text);
	}
}

/* Leaves the braces open. `measure` may be NULL. */
static void put_series(struct buffer *out, const char *metric, const char *suffix, const struct total *total,
		       const struct measure_spec *measure)
{
	put_format(out, "%s%s{", metric, suffix);
	put_label(out, "probe", total->probe->name);
	if (total->probe->module)
		put_label(out, "module", total->probe->module);
	if (total->probe->has_namesake)
		put_format(out, ",address=\"%#llx\"", (unsigned long long)total->probe->address);
	if (total->is_other)
		put_label(out, "other", "true");
	if (measure && !measure->name && measure->unit != UNIT_NANOSECONDS)
		put_label(out, "expression", measure->expression);
	put_key_labels(out, total);
}

static void put_amount(struct buffer *out, wide value, enum measure_unit unit)
{
	if (unit != UNIT_NANOSECONDS) {
		put_wide(out, value);
		return;
	}
	put_text(out, value < 0 ? "-" : "");
	value = value < 0 ? -value : value;
	put_wide(out, value / NS_PER_SECOND);
	put_char(out, '.');
	put_zero_padded(out, value % NS_PER_SECOND, 9);
}

static void end_series(struct buffer *out, wide value, enum measure_unit unit)
{
	put_text(out, "} ");
	put_amount(out, value, unit);
	put_char(out, '\n');
}

static void put_histogram(struct buffer *out, const char *metric, const struct total *total,
			  const struct measure_spec *measure, const struct distribution *distribution)
{
	uint64_t below = 0;
	size_t bucket = 0;

	/* The power -1 stands for the bound -1, which holds the negative values. */
	for (int power = measure->unit == UNIT_NANOSECONDS ? TIME_POWER_MIN : -measure->is_signed; power <= POWER_MAX;
	     power++) {
		wide limit = power < 0 ? 0 : (wide)1 << power;

		for (; distribution->buckets && bucket_range(bucket).to <= limit; bucket++)
			below += distribution->buckets[bucket];
		put_series(out, metric, "_bucket", total, measure);
		put_text(out, ",le=\"");
		put_amount(out, limit - 1, measure->unit);
		put_char(out, '"');
		end_series(out, below, UNIT_NONE);
	}
	put_series(out, metric, "_bucket", total, measure);
	put_text(out, ",le=\"+Inf\"");
	end_series(out, distribution->count, UNIT_NONE);
	put_series(out, metric, "_sum", total, measure);
	end_series(out, distribution->sum, measure->unit);
	put_series(out, metric, "_count", total, measure);
	end_series(out, distribution->count, UNIT_NONE);
}

static void put_heading(struct buffer *out, const char *metric, const char *type, const char *help)
{
	put_format(out, "# HELP %s %s\n# TYPE %s %s\n", metric, help, metric, type);
}

static const char *name_of(const struct measure_spec *measure)
{
	if (measure->name)
		return measure->name;
	if (!measure->has_histogram)
		return "summed";
	return measure->unit == UNIT_NANOSECONDS ? "duration" : "value";
}

static void put_measure(struct buffer *out, const total_vec *totals, const struct measure_spec *measure, size_t index)
{
	static const char *const units[] = {
		[UNIT_NONE] = "", [UNIT_NANOSECONDS] = "_seconds", [UNIT_BYTES] = "_bytes"
	};
	const char *name = name_of(measure), *type = measure->is_signed ? "gauge" : "counter";
	bool is_counter = !measure->has_histogram && !measure->is_signed;
	cleanup_free char *metric = xasprintf("lbrtrace_%.*s%s%s", (int)strcspn(name, "_"), name, units[measure->unit],
					      is_counter ? "_total" : "");

	if (measure->has_histogram)
		put_heading(out, metric, "histogram", "Distribution over the calls.");
	else
		put_heading(out, metric, type, "Sum over the calls.");
	vec_each (total, totals) {
		if (measure->has_histogram) {
			put_histogram(out, metric, *total, measure, &(*total)->measures[index]);
		} else {
			put_series(out, metric, "", *total, measure);
			end_series(out, (*total)->measures[index].sum, measure->unit);
		}
	}
}

static void put_counter(struct buffer *out, const total_vec *totals, bool of_errors)
{
	const char *metric = of_errors ? "lbrtrace_errors_total" : "lbrtrace_calls_total";

	put_heading(out, metric, "counter",
		    of_errors ? "Calls that returned an errno." : "Calls or hits that passed the filters.");
	vec_each (total, totals) {
		put_series(out, metric, "", *total, NULL);
		end_series(out, of_errors ? (*total)->errors : (*total)->count, UNIT_NONE);
	}
}

static void put(const struct stat_table *table, const total_vec *totals, uint64_t elapsed_ns)
{
	struct buffer *out = &table->printer->output->buffer;

	(void)elapsed_ns;
	put_counter(out, totals, false);
	if (table->spec->counts_errors)
		put_counter(out, totals, true);
	for (size_t i = 0; i < table->spec->measure_count; i++)
		put_measure(out, totals, &table->spec->measures[i], i);
}

const struct stat_format prometheus_stats = { put, &text_events, true };
