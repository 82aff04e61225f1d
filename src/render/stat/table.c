#include "render/stat/table.h"

#include "analyze/path/stack.h"
#include "base/text.h"
#include "render/event/field.h"
#include "render/event/path.h"
#include "render/place.h"

/* An exemplar comes before its row does. */
struct early_exemplar {
	struct exemplar exemplar;
	const struct probe *probe;
	uint64_t identity;
	uint32_t epoch;
};

void put_wide(struct buffer *out, wide value)
{
	const uint64_t eighteen_digits = 1000000000000000000;

	if (value < 0) {
		put_char(out, '-');
		value = -value;
	}
	if (value >= eighteen_digits)
		put_unsigned(out, value / eighteen_digits);
	put_zero_padded(out, value % eighteen_digits, value >= eighteen_digits ? 18 : 1);
}

const struct measure_spec *summed_measure(const struct stat_spec *spec)
{
	for (size_t i = spec->measure_count; i--;)
		if (!spec->measures[i].name)
			return &spec->measures[i];
	return NULL;
}

/* Leaves the buffer empty. */
static char *take_text(struct buffer *buffer)
{
	char *text = xstrdup(buffer_text(buffer));

	buffer->size = 0;
	return text;
}

static void describe_stack(struct printer *printer, const struct probe *probe, const struct capture *capture,
			   struct key_part *part)
{
	const struct event event = {
		.probe = probe,
		.call = &(struct call_record){ .phase = PHASE_ENTRY },
		.stack = (const uint64_t *)capture->bytes,
		.stack_count = MAX(capture->status, 0) / sizeof(uint64_t),
	};
	cleanup_buffer struct buffer out = { 0 };
	cleanup_vec u64_vec frames = { 0 };

	stack_trim(printer->catalog, &event, &frames);
	vec_each (frame, &frames) {
		put_text(&out, frame == frames.items ? "" : " < ");
		place_put_symbol(&out, &(struct place){ .address = *frame,
							.symbol = place_of_frame(printer->catalog, *frame).symbol });
	}
	part->text = take_text(&out);
	stack_put_json(&out, printer->catalog, frames.items, frames.count);
	part->json = take_text(&out);
	stack_put_text(&out, printer->catalog, &printer->style, "stack", frames.items, frames.count);
	part->lines = take_text(&out);
}

/* In a column of its own, a string needs no quotes, unless it would pass for a mark. */
static bool can_drop_quotes(const char *text)
{
	static const char *const marks[] = { "\"\"", "\"NULL\"", "\"(unreadable)\"", "\"(other)\"", "\"(below)\"" };

	for (size_t i = 0; i < COUNT_OF(marks); i++)
		if (!strcmp(text, marks[i]))
			return false;
	return *text == '"' && ends_with(text, "\"");
}

static struct key_part describe_key(struct printer *printer, const struct probe *probe, const struct field *field,
				    const uint8_t *payload)
{
	struct key_part part = { .name = field->name };
	struct buffer *out = &printer->scratch;

	out->size = 0;
	if (field->format == FORMAT_STACK) {
		describe_stack(printer, probe, (const struct capture *)(payload + field->capture), &part);
	} else if (field_state(field, payload) == FIELD_UNREADABLE) {
		part.text = xstrdup("(unreadable)");
	} else {
		field_put_json(out, printer->catalog, field, payload);
		part.json = take_text(out);
		field_put_text(out, printer->catalog, field, payload);
		part.text =
			can_drop_quotes(buffer_text(out)) ? xstrndup(out->bytes + 1, out->size - 2) : take_text(out);
	}
	return part;
}

static void total_free(struct total *total)
{
	vec_each (part, &total->key) {
		free(part->text);
		free(part->json);
		free(part->lines);
	}
	vec_each (exemplar, &total->exemplars)
		free(exemplar->shown);
	for (size_t i = 0; i < MEASURES_MAX; i++)
		distribution_free(&total->measures[i]);
	vec_free(&total->key);
	vec_free(&total->exemplars);
	free(total);
}

/* An empty total. `payload` is NULL for the probe's own. */
static struct total *total_new(const struct stat_table *table, const struct probe *probe, const uint8_t *payload,
			       uint64_t *identity)
{
	struct total *total = xcalloc(1, sizeof(*total));

	total->probe = probe;
	total->is_other = !payload && table->spec->has_keys;
	*identity = probe->id;
	for (const struct field *field = probe->fields; payload && field < probe->fields + probe->field_count;
	     field++) {
		if (field->role == FIELD_KEY) {
			const struct key_part *part =
				vec_push(&total->key, describe_key(table->printer, probe, field, payload));
			/* JSON spells an invalid byte like the four characters of its escape, and text abridges arrays.
			 */
			uint64_t chain[] = { *identity, hash_string(part->json ?: ""), hash_string(part->text) };

			*identity = hash_bytes(chain, sizeof(chain));
		}
	}
	return total;
}

static struct total *total_for(struct stat_table *table, const struct probe *probe, const uint8_t *payload)
{
	uint64_t identity;
	struct total *fresh = total_new(table, probe, payload, &identity), *known = table_get(&table->totals, identity);

	if (!known && (!payload || table->keyed_count < table->spec->keys_max)) {
		table->keyed_count += payload != NULL;
		table_put(&table->totals, identity, fresh);
		return fresh;
	}
	total_free(fresh);
	return known ?: total_for(table, probe, NULL);
}

static void add(void *context, const struct stat_sample *sample)
{
	struct stat_table *table = context;
	struct total *total = total_for(table, sample->probe, sample->payload);

	total->count += sample->row->count;
	total->errors += sample->row->errors;
	for (size_t i = 0; i < table->spec->measure_count; i++)
		distribution_add(&total->measures[i], &table->spec->measures[i], sample->row);
}

static int greatest_first(const void *a, const void *b)
{
	return ORDER(((const struct exemplar *)b)->rank, ((const struct exemplar *)a)->rank);
}

static void end_epoch(void *context, uint32_t epoch)
{
	struct stat_table *table = context;
	size_t kept = 0;

	vec_each (early, &table->early) {
		struct total *total;

		if (early->epoch != epoch) {
			table->early.items[kept++] = *early;
			continue;
		}
		total = table_get(&table->totals, early->identity) ?: total_for(table, early->probe, NULL);
		vec_push(&total->exemplars, early->exemplar);
		vec_sort(&total->exemplars, greatest_first);
		if (total->exemplars.count > EXEMPLARS_PER_ROW)
			free(total->exemplars.items[--total->exemplars.count].shown);
	}
	table->early.count = kept;
}

static int weightiest_first(const void *a, const void *b, void *context)
{
	const struct total *left = *(struct total *const *)a, *right = *(struct total *const *)b;
	const struct stat_spec *spec = context;
	const struct measure_spec *summed = summed_measure(spec);
	size_t index = summed ? summed - spec->measures : 0;

	return ORDER(left->is_other, right->is_other) ?: ORDER(right->measures[index].sum, left->measures[index].sum)
		       ?: ORDER(right->count, left->count) ?: ORDER(left->probe->id, right->probe->id);
}

static void clear(struct stat_table *table)
{
	table_each (slot, &table->totals)
		total_free(slot->value);
	table_free(&table->totals);
	table->keyed_count = 0;
}

static struct error *show(void *context, uint64_t elapsed_ns, bool is_last)
{
	struct stat_table *table = context;
	struct output *output = table->printer->output;
	cleanup_vec total_vec totals = { 0 };

	table_each (slot, &table->totals)
		vec_push(&totals, slot->value);
	/* The stub of an interval at the end is left out if it is empty. */
	if (is_last && !totals.count && table->spec->interval_ns && !table->format->is_cumulative)
		return NULL;
	if (totals.count)
		qsort_r(totals.items, totals.count, sizeof(struct total *), weightiest_first, (void *)table->spec);
	table->format->put(table, &totals, elapsed_ns);
	if (!table->format->is_cumulative)
		clear(table);
	return table->replaced_path ? output_replace(table->replaced_path, &output->buffer) : output_flush(output);
}

struct stat_sink stat_table_sink(struct stat_table *table)
{
	return (struct stat_sink){ add, end_epoch, show, table };
}

static struct error *take_exemplar(void *context, const struct event *event, const struct findings *findings)
{
	struct stat_table *table = context;
	struct printer *printer = table->printer;
	const struct stat_area *area = payload_area(table->spec, event->probe, event->payload);
	struct early_exemplar early = { .probe = event->probe, .epoch = area->key.epoch % 2 };
	struct output *output = printer->output, aside = { 0 };

	total_free(total_new(table, event->probe, table->spec->has_keys && !area->is_other ? event->payload : NULL,
			     &early.identity));
	printer->output = &aside;
	printer->format->event(printer, event, findings);
	printer->output = output;
	early.exemplar.rank =
		table->spec->measures[0].is_signed ? (wide)(int64_t)area->values[0] : (wide)area->values[0];
	early.exemplar.shown = take_text(&aside.buffer);
	buffer_free(&aside.buffer);
	vec_push(&table->early, early);
	return NULL;
}

static struct error *print_summary(void *context, const struct summary *summary)
{
	return printer_finish(((struct stat_table *)context)->printer, summary);
}

static struct error *check_reader(void *context)
{
	const struct stat_table *table = context;

	return table->replaced_path ? NULL : output_check_reader(table->printer->output);
}

struct findings_sink stat_table_event_sink(struct stat_table *table)
{
	return (struct findings_sink){ .wants = printer_sink(table->printer).wants,
				       .event = take_exemplar,
				       .summary = print_summary,
				       .flush = check_reader,
				       .context = table };
}

void stat_table_free(struct stat_table *table)
{
	clear(table);
	vec_each (early, &table->early)
		free(early->exemplar.shown);
	vec_free(&table->early);
}
