#include "source/sampling/reader.h"

#include <string.h>

#include "base/cursor.h"
#include "event/encoder.h"
#include "event/sample.h"
#include "host/host.h"
#include "host/user/processes.h"
#include "live/process/perf_ring.h"

/* Interrupts and system calls enter the stack without being counted. */
#define UNCOUNTED_ALLOWANCE 4

/*
 * The index says how far the stack has turned, but not whether it also went all the way round. In a loop the
 * entries look the same either way, so only the counter can rule that out.
 */
size_t readings_overlap(const struct stack_reading *earlier, const struct stack_reading *later, uint32_t depth)
{
	size_t fresh = (later->top + depth - earlier->top) % depth, shared = depth - fresh;

	if (earlier->tid != later->tid || earlier->count != depth || later->count != depth || earlier->top >= depth ||
	    later->top >= depth || later->counted <= earlier->counted)
		return 0;
	if (later->counted - earlier->counted + UNCOUNTED_ALLOWANCE >= depth + fresh)
		return 0;
	return memcmp(later->entries + fresh, earlier->entries, shared * sizeof(*later->entries)) ? 0 : shared;
}

#define WORD sizeof(uint64_t)

struct batch_item {
	uint64_t time_ns;
	size_t offset;
	size_t cpu_index;
};

/* A task that the kernel has said nothing about is older than the run, and still has the name it had then. */
static char *name_of(struct sampling_reader *reader, uint32_t tid, bool look_up)
{
	char *name = table_get(&reader->names, tid);
	cleanup_free char *path = NULL;
	cleanup_free char *current = NULL;

	if (name)
		return name;
	name = xcalloc(1, COMM_SIZE);
	table_put(&reader->names, tid, name);
	path = look_up ? process_file(reader->events->host, (pid_t)tid, "comm") : NULL;
	current = path ? host_line(reader->events->host, path) : NULL;
	snprintf(name, COMM_SIZE, "%s", current ?: "");
	return name;
}

static void note_name(struct sampling_reader *reader, struct cursor *body)
{
	uint32_t tid = cursor_integer(body, WORD) >> 32;

	snprintf(name_of(reader, tid, false), COMM_SIZE, "%.*s", (int)body->left, (const char *)body->next);
}

static void note_fork(struct sampling_reader *reader, struct cursor *body)
{
	const struct {
		uint32_t pid, parent_pid, tid, parent_tid;
	} *ids = cursor_bytes(body, sizeof(*ids));

	if (ids)
		memmove(name_of(reader, ids->tid, false), name_of(reader, ids->parent_tid, true), COMM_SIZE);
}

static bool parse_sample(const struct sampling_events *events, struct cursor *body, struct sample_record *sample,
			 struct stack_reading *reading)
{
	const void *entries;

	sample->ip = cursor_integer(body, WORD);
	sample->pid = cursor_integer(body, sizeof(uint32_t));
	sample->tid = reading->tid = cursor_integer(body, sizeof(uint32_t));
	sample->time_ns = cursor_integer(body, WORD);
	if (events->sample_type & PERF_SAMPLE_READ) {
		reading->counted = cursor_integer(body, WORD);
		cursor_bytes(body, WORD); /* of PERF_FORMAT_LOST */
	}
	reading->count = cursor_integer(body, WORD);
	if (!reading->count || reading->count > STACK_READING_MAX)
		return false;
	reading->top = events->lbr.sample_type & PERF_SAMPLE_BRANCH_HW_INDEX ? cursor_integer(body, WORD) : UINT64_MAX;
	entries = cursor_bytes(body, reading->count * sizeof(*reading->entries));
	if (entries)
		memcpy(reading->entries, entries, reading->count * sizeof(*reading->entries));
	return entries;
}

/* The sample is at the start of reader->record, and its ranges are at the end. */
static void add_range(struct sampling_reader *reader, uint64_t address)
{
	struct sample_record *sample = (void *)reader->record.bytes;
	uint64_t location, into_page = address % PAGE_BYTES;

	if ((int64_t)address <= 0 || sample_locate(sample, address) != address)
		return;
	location = mappings_locate(reader->mappings, sample->pid, sample->time_ns, address);
	if (!location)
		return;
	sample->range_count++;
	put_bytes(&reader->record, &(struct sample_range){ address - into_page, PAGE_BYTES, location - into_page },
		  sizeof(struct sample_range));
}

/* The hardware's filter may let more kinds through than were asked for. */
static bool is_wanted(struct sampling_reader *reader, const struct sample_record *sample,
		      const struct perf_branch_entry *entry)
{
	uint64_t ends[] = { entry->from, entry->to };

	if ((!entry->from && !entry->to) || entry->spec == PERF_BR_SPEC_WRONG_PATH)
		return false;
	if (!(reader->events->lbr.recorded.kinds & ~reader->wanted_kinds))
		return true;
	for (size_t i = 0; i < COUNT_OF(ends); i++)
		if ((int64_t)ends[i] > 0)
			ends[i] = mappings_locate(reader->mappings, sample->pid, sample->time_ns, ends[i]) ?: ends[i];
	return reader->possible_kinds(reader->catalog, ends[0], ends[1]) & reader->wanted_kinds;
}

static struct error *write_sample(struct sampling_reader *reader, struct sample_record *sample,
				  const struct perf_branch_entry *entries, size_t count)
{
	struct perf_branch_entry kept[STACK_READING_MAX];
	struct buffer *record = &reader->record;

	for (size_t i = 0; i < count; i++)
		if (is_wanted(reader, sample, &entries[i]))
			kept[sample->entry_count++] = entries[i];
	if (!sample->entry_count)
		return NULL;
	memcpy(sample->comm, name_of(reader, sample->tid, true), COMM_SIZE);
	record->size = 0;
	put_bytes(record, sample, sizeof(*sample));
	put_bytes(record, kept, sample->entry_count * sizeof(*kept));
	add_range(reader, sample->ip);
	for (size_t i = 0; i < sample->entry_count; i++) {
		add_range(reader, kept[i].from);
		add_range(reader, kept[i].to);
	}
	reader->summary.events++;
	reader->summary.branches_captured += sample->entry_count;
	return reader->sink->write(reader->sink->context,
				   &(struct record){ RECORD_SAMPLE, record->bytes, record->size });
}

static struct error *take_sample(struct sampling_reader *reader, struct cursor *body, size_t cpu_index)
{
	const struct sampling_events *events = reader->events;
	struct sample_record sample = { .flags = SAMPLE_HAS_TIME | SAMPLE_HAS_CPU | SAMPLE_HAS_TASK,
					.cpu = events->cpus.items[cpu_index].number };
	struct stack_reading reading = { 0 }, *previous = &reader->previous[cpu_index];
	size_t shared = 0;

	if (!parse_sample(events, body, &sample, &reading)) {
		previous->count = 0;
		return NULL;
	}
	if (!events->lbr.recorded.call_stack)
		shared = readings_overlap(previous, &reading, events->pmu.depth);
	if (shared)
		sample.flags |= SAMPLE_JOINS;
	*previous = reading;
	return write_sample(reader, &sample, reading.entries, reading.count - shared);
}

struct error *sampling_note_loss(struct sampling_reader *reader, uint64_t count)
{
	reader->summary.lost += count;
	return encode_loss(reader->sink, count);
}

static struct error *take_item(struct sampling_reader *reader, const struct batch_item *item)
{
	const struct perf_event_header *header = perf_record_at(&reader->batch, item->offset);
	struct cursor body = cursor_over(header + 1, header->size - sizeof(*header));

	switch (header->type) {
	case PERF_RECORD_SAMPLE:
		return take_sample(reader, &body, item->cpu_index);
	case PERF_RECORD_LOST:
		reader->previous[item->cpu_index].count = 0;
		cursor_bytes(&body, WORD); /* the event's ID */
		return sampling_note_loss(reader, cursor_integer(&body, WORD));
	case PERF_RECORD_THROTTLE:
		reader->previous[item->cpu_index].count = 0;
		reader->summary.throttled++;
		return NULL;
	case PERF_RECORD_COMM:
		note_name(reader, &body);
		return NULL;
	case PERF_RECORD_FORK:
		note_fork(reader, &body);
		return NULL;
	default:
		return NULL;
	}
}

/* In a sample it follows the header, the IP and the task. Any other record ends with it. */
static uint64_t time_of(const struct perf_event_header *header)
{
	const uint64_t *words = (const void *)header;

	return words[header->type == PERF_RECORD_SAMPLE ? 3 : header->size / WORD - 1];
}

static int compare_items(const void *left, const void *right)
{
	const struct batch_item *a = left, *b = right;

	return ORDER(a->time_ns, b->time_ns) ?: ORDER(a->offset, b->offset);
}

static void gather_batch(struct sampling_reader *reader)
{
	struct buffer *batch = &reader->batch;
	size_t offset = 0;

	batch->size = reader->order.count = 0;
	for (size_t i = 0; i < reader->events->cpus.count; i++) {
		perf_ring_take(reader->events->cpus.items[i].ring, batch);
		for (; offset < batch->size; offset += perf_record_at(batch, offset)->size)
			vec_push(&reader->order,
				 (struct batch_item){ time_of(perf_record_at(batch, offset)), offset, i });
	}
	vec_sort(&reader->order, compare_items);
}

bool sampling_has_enough(const struct sampling_reader *reader)
{
	return reader->sample_limit && reader->summary.events >= reader->sample_limit;
}

struct error *sampling_read(struct sampling_reader *reader)
{
	struct error *error = NULL;

	if (!reader->previous)
		reader->previous = xcalloc(reader->events->cpus.count, sizeof(*reader->previous));
	gather_batch(reader);
	/* A batch can take long, since new functions need debug symbols. The sink knows when a flush is due. */
	vec_each (item, &reader->order)
		if (!error && !sampling_has_enough(reader))
			error = take_item(reader, item) ?: reader->sink->flush(reader->sink->context);
	return error;
}

void sampling_reader_free(struct sampling_reader *reader)
{
	table_each (slot, &reader->names)
		free(slot->value);
	table_free(&reader->names);
	free(take(reader->previous));
	buffer_free(&reader->batch);
	buffer_free(&reader->record);
	vec_free(&reader->order);
}
