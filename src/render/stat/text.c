/* Statistics for people: a table, and under it a histogram for each row. */
#include <time.h>

#include "base/escape.h"
#include "base/text.h"
#include "render/number.h"
#include "render/stat/table.h"

#define BAR_COLUMNS 40
#define SHARE_COLUMNS 10
#define HISTOGRAMS_MAX 16
#define CLEAR_SCREEN "\033[H\033[J"

struct cell {
	const char *text;
	bool is_number;
};

/* Cells row by row, measured before they are written. */
struct grid {
	vec(struct cell) cells;
	size_t columns;
	struct arena arena;
	struct buffer scratch;
};

static const char *amount_text(struct grid *grid, wide value, enum measure_unit unit)
{
	struct buffer *out = &grid->scratch;

	out->size = 0;
	if (unit == UNIT_NONE || value < 0 || value > UINT64_MAX)
		put_wide(out, value);
	else if (unit == UNIT_BYTES)
		put_bytes_amount(out, value);
	else
		put_duration(out, value);
	return arena_strdup(&grid->arena, buffer_text(out));
}

static const char *safe_text(struct grid *grid, const char *text)
{
	grid->scratch.size = 0;
	put_safe(&grid->scratch, text);
	return arena_strdup(&grid->arena, buffer_text(&grid->scratch));
}

static const char *probe_text(struct grid *grid, const struct probe *probe)
{
	grid->scratch.size = 0;
	probe_put_text(&grid->scratch, &(struct style){ 0 }, probe);
	return arena_strdup(&grid->arena, buffer_text(&grid->scratch));
}

/* With `total` NULL, each of these adds the headings. */
static void add_number(struct grid *grid, const struct total *total, const char *heading, bool known, wide value,
		       enum measure_unit unit)
{
	const char *text = total ? "-" : heading;

	vec_push(&grid->cells, { total && known ? amount_text(grid, value, unit) : text, true });
}

static void add_measure(struct grid *grid, const struct stat_table *table, const struct total *total, size_t index)
{
	static const struct distribution none;
	static const unsigned int percents[] = { 50, 90, 99 };
	const struct measure_spec *measure = &table->spec->measures[index];
	const struct distribution *values = total ? &total->measures[index] : &none;

	/* A preset's further measures are in their histograms. */
	if (measure->name)
		return;
	if (measure == summed_measure(table->spec))
		add_number(grid, total, "sum", true, values->sum, measure->unit);
	if (index)
		return;
	if (!table->is_brief)
		add_number(grid, total, "min", values->count, values->minimum, measure->unit);
	for (size_t i = 0; measure->has_histogram && i < COUNT_OF(percents); i++)
		add_number(grid, total, arena_printf(&grid->arena, "p%u", percents[i]), values->count,
			   values->count ? distribution_quantile(values, percents[i]) : 0, measure->unit);
	add_number(grid, total, "max", values->count, values->maximum, measure->unit);
}

static void add_row(struct grid *grid, const struct stat_table *table, const struct total *total,
		    const struct probe *model)
{
	size_t key = 0;

	vec_push(&grid->cells, { total ? probe_text(grid, total->probe) : "probe", false });
	for (const struct field *field = model->fields; field < model->fields + model->field_count; field++) {
		if (field->role != FIELD_KEY)
			continue;
		if (!total || total->is_other)
			vec_push(&grid->cells, { total ? "(other)" : safe_text(grid, field->name), false });
		else
			vec_push(&grid->cells,
				 { total->key.items[key].lines ? "(below)" : total->key.items[key].text, false });
		key++;
	}
	add_number(grid, total, "count", true, total ? total->count : 0, UNIT_NONE);
	if (table->spec->counts_errors)
		add_number(grid, total, "errors", true, total ? total->errors : 0, UNIT_NONE);
	for (size_t i = 0; i < table->spec->measure_count; i++)
		add_measure(grid, table, total, i);
	grid->columns = grid->columns ?: grid->cells.count;
}

/* Anything that is not nothing gets at least a mark. */
static void put_bar(struct buffer *out, const struct style *style, wide part, wide whole, size_t columns)
{
	if (part <= 0 || whole <= 0)
		return;
	put_text(out, "  ");
	put_ink(out, style, INK_SOURCE);
	put_repeated(out, part * columns >= whole ? '#' : '.', MAX(MIN(part, whole) * columns / whole, 1));
	put_ink(out, style, INK_PLAIN);
}

static wide weight_of(const struct stat_spec *spec, const struct total *total)
{
	const struct measure_spec *summed = summed_measure(spec);

	return summed ? total->measures[summed - spec->measures].sum : total->count;
}

static void put_grid(struct buffer *out, const struct stat_table *table, const struct grid *grid,
		     const total_vec *totals)
{
	const struct style *style = &table->printer->style;
	cleanup_free size_t *widths = xcalloc(grid->columns, sizeof(*widths));

	for (size_t i = 0; i < grid->cells.count; i++)
		widths[i % grid->columns] = MAX(widths[i % grid->columns], strlen(grid->cells.items[i].text));
	for (size_t row = 0; row <= totals->count; row++) {
		const struct total *total = row ? totals->items[row - 1] : NULL;
		size_t width = 0;

		put_ink(out, style, row ? INK_PLAIN : INK_NAME);
		for (size_t column = 0; column < grid->columns; width += widths[column++] + 2) {
			const struct cell *cell = &grid->cells.items[row * grid->columns + column];

			put_format(out, cell->is_number ? "%s%*s" : "%s%-*s", column ? "  " : "", (int)widths[column],
				   cell->text);
		}
		if (total && totals->count > 1 && (!style->columns || width + SHARE_COLUMNS <= style->columns))
			put_bar(out, style, weight_of(table->spec, total), weight_of(table->spec, totals->items[0]),
				SHARE_COLUMNS);
		put_char(out, '\n');
		for (size_t i = 0; total && i < total->key.count; i++)
			put_text(out, total->key.items[i].lines ?: "");
	}
}

struct bin {
	struct value_range range;
	uint64_t count;
};

typedef vec(struct bin) bin_vec;

/* The buckets of each power of two together, from the first that is used to the last. */
static void make_bins(const struct distribution *values, bin_vec *bins)
{
	for (size_t bucket = 0; bucket < BUCKET_COUNT; bucket++) {
		struct value_range range = bucket_range(bucket);
		uint64_t edge = range.from < 0 ? -range.from + 1 : range.from;

		if (bucket == BUCKETS_PER_SIGN - 1 ||
		    (!bins->count && range.to <= values->minimum && edge & (edge - 1)))
			continue;
		if (!(edge & (edge - 1))) {
			if (range.from > values->maximum)
				return;
			if (bins->count == 1 && !bins->items[0].count)
				bins->count = 0;
			vec_push(bins, { range, 0 });
		} else if (!bins->count) {
			vec_push(bins, { range, 0 });
		}
		vec_last(bins)->range.to = range.to;
		vec_last(bins)->count += values->buckets[bucket];
	}
}

static void put_histogram(struct buffer *out, const struct stat_table *table, struct grid *grid,
			  const struct measure_spec *measure, const struct distribution *values)
{
	cleanup_vec bin_vec bins = { 0 };
	uint64_t tallest = 0;
	int width = 7;

	make_bins(values, &bins);
	vec_each (bin, &bins) {
		tallest = MAX(tallest, bin->count);
		width = MAX(width, (int)strlen(amount_text(grid, bin->range.from < 0 ? bin->range.from : bin->range.to,
							   measure->unit)));
	}
	put_format(out, "  %s", safe_text(grid, measure->expression));
	if (measure->name)
		put_format(out, ": p50 %s, p99 %s, max %s",
			   amount_text(grid, distribution_quantile(values, 50), measure->unit),
			   amount_text(grid, distribution_quantile(values, 99), measure->unit),
			   amount_text(grid, values->maximum, measure->unit));
	put_char(out, '\n');
	vec_each (bin, &bins) {
		/* Of a long stretch without values only the first bin is shown. */
		if (!bin->count && bin > bins.items && !bin[-1].count) {
			put_text(out, bin - 1 > bins.items && !bin[-2].count ? "" : "        ...\n");
			continue;
		}
		put_format(out, "    %*s .. %-*s %9llu", width, amount_text(grid, bin->range.from, measure->unit),
			   width, amount_text(grid, bin->range.to - (measure->unit == UNIT_NONE), measure->unit),
			   (unsigned long long)bin->count);
		put_bar(out, &table->printer->style, bin->count, tallest, BAR_COLUMNS);
		put_char(out, '\n');
	}
}

static void put_details(struct buffer *out, const struct stat_table *table, struct grid *grid,
			const struct total *total)
{
	put_char(out, '\n');
	put_ink(out, &table->printer->style, INK_NAME);
	put_text(out, probe_text(grid, total->probe));
	put_text(out, total->is_other ? "  (other)" : "");
	vec_each (part, &total->key)
		put_format(out, "  %s=%s", safe_text(grid, part->name), part->text);
	put_ink(out, &table->printer->style, INK_PLAIN);
	put_char(out, '\n');
	for (size_t i = 0; i < table->spec->measure_count; i++)
		if (total->measures[i].buckets)
			put_histogram(out, table, grid, &table->spec->measures[i], &total->measures[i]);
	if (total->exemplars.count)
		put_text(out,
			 table->spec->measures[0].unit == UNIT_NANOSECONDS ? "  the slowest:\n" : "  the greatest:\n");
	vec_each (exemplar, &total->exemplars)
		put_text(out, exemplar->shown);
}

static void put_notes(struct buffer *out, const struct stat_table *table, const total_vec *totals)
{
	uint64_t unreadable = 0;
	bool overflowed = false;

	vec_each (total, totals) {
		overflowed |= (*total)->is_other;
		for (size_t i = 0; i < table->spec->measure_count; i++)
			unreadable += (*total)->measures[i].unreadable;
	}
	if (overflowed)
		put_text(out, "(other) has the keys that found no room; see --max-keys\n");
	if (unreadable)
		put_format(out, "%llu values could not be read, and are only counted\n",
			   (unsigned long long)unreadable);
}

static void put_totals(struct buffer *out, const struct stat_table *table, const total_vec *totals)
{
	bool has_details = (table->spec->measures[0].has_histogram && !table->is_brief) || table->spec->keeps_exemplars;
	struct grid grid = { 0 };

	add_row(&grid, table, NULL, totals->items[0]->probe);
	vec_each (total, totals)
		add_row(&grid, table, *total, totals->items[0]->probe);
	put_grid(out, table, &grid, totals);
	put_notes(out, table, totals);
	for (size_t i = 0; has_details && i < MIN(totals->count, HISTOGRAMS_MAX); i++)
		put_details(out, table, &grid, totals->items[i]);
	if (has_details && totals->count > HISTOGRAMS_MAX)
		put_format(out, "\n--format json has the histograms of the other %zu rows\n",
			   totals->count - HISTOGRAMS_MAX);
	vec_free(&grid.cells);
	arena_free(&grid.arena);
	buffer_free(&grid.scratch);
}

/* Keeps what was written since `start` from scrolling. */
static void fit_to_screen(struct buffer *out, size_t start, unsigned int lines)
{
	for (size_t at = start, line = 2; at + 1 < out->size; at++) {
		if (out->bytes[at] == '\n' && ++line == lines) {
			out->size = at + 1;
			put_text(out, "...\n");
			return;
		}
	}
}

static void put(const struct stat_table *table, const total_vec *totals, uint64_t elapsed_ns)
{
	struct buffer *out = &table->printer->output->buffer;
	unsigned int lines = table->spec->interval_ns ? table->printer->style.lines : 0;
	time_t now = time(NULL);
	size_t start = out->size;
	struct tm local;
	char clock[16];

	put_text(out, lines ? CLEAR_SCREEN : "");
	if (table->spec->interval_ns && strftime(clock, sizeof(clock), "%T", localtime_r(&now, &local))) {
		put_format(out, "%s, over ", clock);
		put_duration(out, elapsed_ns);
		put_char(out, '\n');
	}
	if (totals->count)
		put_totals(out, table, totals);
	else
		put_text(out, "no calls\n");
	if (lines)
		fit_to_screen(out, start, lines);
	else if (table->spec->interval_ns)
		put_char(out, '\n');
}

const struct stat_format text_stats = { put, &text_events, false };
