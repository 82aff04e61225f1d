#include "live/collector.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/clock.h"

/* A bucket counts in 32 bits, and keys that are no longer seen should make room. */
#define EPOCH_MAX_NS (5 * NS_PER_SECOND)

static uint32_t key_size(const struct stat_spec *spec)
{
	return spec->area_size - offsetof(struct stat_area, key);
}

static uint32_t first_keyed_row(const struct collector *collector)
{
	return collector->targets->count + 1;
}

static size_t mapped_size(const struct collector *collector)
{
	return (size_t)2 * collector->rows_per_epoch * collector->spec->row_size;
}

struct error *collector_open(struct collector *collector, struct loader *loader, const struct stat_sink *sink)
{
	const struct stat_spec *spec = &loader->plan->captures.stat;
	struct maps *maps = &loader->maps;
	uint32_t keys = spec->has_keys ? spec->keys_max : 0;
	struct error *error;
	void *rows;

	*collector = (struct collector){ .spec = spec, .targets = &loader->targets, .maps = maps, .sink = sink };
	collector->rows_per_epoch = first_keyed_row(collector) + keys;
	maps->state->rows_taken[0] = maps->state->rows_taken[1] = first_keyed_row(collector);
	error = maps_add(maps, MAP_ROWS,
			 (struct map_shape){ "lbrtrace_rows", BPF_MAP_TYPE_ARRAY, sizeof(uint32_t), spec->row_size,
					     2 * collector->rows_per_epoch, BPF_F_MMAPABLE });
	if (!error && keys)
		error = stat_keys_open(&collector->keys, maps, key_size(spec), 2 * keys);
	if (error)
		return keys ? error_fix(error, "give a smaller --max-keys") : error;
	rows = mmap(NULL, mapped_size(collector), PROT_READ | PROT_WRITE, MAP_SHARED, maps->fds[MAP_ROWS], 0);
	if (rows == MAP_FAILED)
		return error_os(errno, "cannot map the rows");
	collector->rows = rows;
	return NULL;
}

void collector_add_settings(const struct collector *collector, uint64_t *settings)
{
	const struct stat_spec *spec = collector->spec;

	settings[SET_AREA_SIZE] = spec->area_size;
	settings[SET_ROWS] = collector->rows_per_epoch;
	settings[SET_EXEMPLARS] = spec->keeps_exemplars;
	for (size_t i = 0; i < spec->measure_count; i++) {
		const struct measure_spec *measure = &spec->measures[i];

		settings[SET_MEASURE + i] = (uint64_t)measure->offset << MEASURE_OFFSET_SHIFT | MEASURE_USED |
					    (measure->has_histogram ? MEASURE_HISTOGRAM : 0) |
					    (measure->is_signed ? MEASURE_SIGNED : 0);
	}
}

static void schedule_epoch(struct collector *collector, uint64_t now)
{
	collector->next_epoch_ns = MIN(now + EPOCH_MAX_NS, collector->next_show_ns);
}

void collector_start(struct collector *collector)
{
	uint64_t interval = collector->spec->interval_ns;

	collector->probes = xcalloc(collector->targets->count, sizeof(*collector->probes));
	vec_each (target, collector->targets)
		collector->probes[(*target)->id - 1] = target_probe(*target);
	collector->shown_ns = monotonic_ns();
	collector->next_show_ns = interval ? collector->shown_ns + interval : UINT64_MAX;
	schedule_epoch(collector, collector->shown_ns);
}

uint64_t collector_time_left(const struct collector *collector)
{
	uint64_t now = monotonic_ns();

	return collector->next_epoch_ns - MIN(now, collector->next_epoch_ns);
}

void collector_end_epoch(struct collector *collector)
{
	collector->maps->state->epoch++;
	collector->next_epoch_ns = monotonic_ns();
}

static void pass_on_row(struct collector *collector, uint32_t epoch, uint32_t index, const struct probe *probe,
			const uint8_t *payload)
{
	uint32_t row_size = collector->spec->row_size;
	struct stat_row *row =
		(void *)(collector->rows + ((size_t)epoch * collector->rows_per_epoch + index) * row_size);

	if (!row->count)
		return;
	collector->counted += row->count;
	collector->sink->add(collector->sink->context, &(struct stat_sample){ probe, payload, row });
	memset(row, 0, row_size);
}

static struct error *pass_on_keyed_rows(struct collector *collector, uint32_t epoch)
{
	uint32_t size = collector->keys.size;
	cleanup_free uint8_t *payload = xcalloc(2, PAYLOAD_MAX);
	cleanup_buffer struct buffer keys = { 0 };
	cleanup_vec u64_vec rows = { 0 };
	struct error *error = stat_keys_take(&collector->keys, epoch, &keys, &rows);

	for (size_t i = 0; i < rows.count; i++) {
		const struct stat_key *key = (const struct stat_key *)(keys.bytes + i * size);
		const struct probe *probe = &collector->probes[key->probe - 1];

		memcpy(payload + probe->payload_size - size, key, size);
		pass_on_row(collector, epoch, rows.items[i], probe, payload);
	}
	collector->maps->state->rows_taken[epoch] = first_keyed_row(collector);
	return error;
}

struct error *collector_empty(struct collector *collector, bool is_last)
{
	const struct stat_sink *sink = collector->sink;
	uint32_t epoch = (collector->maps->state->epoch - 1) & 1;
	uint64_t ended = collector->next_epoch_ns, elapsed = ended - collector->shown_ns;
	bool shows = is_last || ended >= collector->next_show_ns;
	struct error *error = collector->spec->has_keys ? pass_on_keyed_rows(collector, epoch) : NULL;

	vec_each (target, collector->targets)
		pass_on_row(collector, epoch, (*target)->id, &collector->probes[(*target)->id - 1], NULL);
	sink->end_epoch(sink->context, epoch);
	if (shows)
		collector->shown_ns = ended;
	/* After a stall, one longer interval stands for those that were due. */
	if (shows && !is_last)
		collector->next_show_ns += ROUND_UP(ended - collector->next_show_ns + 1, collector->spec->interval_ns);
	schedule_epoch(collector, ended);
	return error || !shows ? error : sink->show(sink->context, elapsed, is_last);
}

void collector_close(struct collector *collector)
{
	free(take(collector->probes));
	stat_keys_close(&collector->keys);
	if (collector->rows)
		munmap(take(collector->rows), mapped_size(collector));
}
