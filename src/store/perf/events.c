#include "store/perf/events.h"

#define EVENTS_MAX 65536
#define IDS_MAX (1 << 19)

#define BEFORE_TIME (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID)
#define BEFORE_ID (BEFORE_TIME | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)
/* Records other than samples end with some fields of a sample. */
#define TRAILER_FROM_ID (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)
#define TRAILER_FROM_TIME (PERF_SAMPLE_TIME | TRAILER_FROM_ID)

static bool is_laid_out_alike(const struct perf_event_attr *a, const struct perf_event_attr *b)
{
	return a->sample_type == b->sample_type && a->read_format == b->read_format &&
	       a->branch_sample_type == b->branch_sample_type;
}

struct error *perf_events_add(struct perf_events *events, struct cursor bytes, struct cursor ids)
{
	struct perf_event_attr *attr;

	if (bytes.left < PERF_ATTR_SIZE_VER0)
		return error_new("the description of an event is too short");
	events->id_count += ids.left / sizeof(uint64_t);
	if (++events->count > EVENTS_MAX || events->id_count > IDS_MAX)
		return error_new("it has too many events");
	attr = memcpy(arena_new(&events->arena, struct perf_event_attr), bytes.next, MIN(bytes.left, sizeof(*attr)));
	events->first = events->first ?: attr;
	if (!events->first_with_branches && attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		events->first_with_branches = attr;
	events->differ |= !is_laid_out_alike(attr, events->first);
	while (ids.left >= sizeof(uint64_t))
		table_put(&events->by_id, cursor_integer(&ids, sizeof(uint64_t)), attr);
	return NULL;
}

/* Of the fields that take one word each. */
static size_t size_of(uint64_t fields)
{
	return __builtin_popcountll(fields) * sizeof(uint64_t);
}

static inline uint64_t next_word(struct cursor *cursor)
{
	const void *bytes = cursor_bytes(cursor, sizeof(uint64_t));
	uint64_t word = 0;

	if (bytes)
		memcpy(&word, bytes, sizeof(word));
	return word;
}

/* The field that has `before` in front of it in a sample, and starts the last fields `trailer` of another record. */
static uint64_t find_field(const struct perf_event_attr *attr, const void *record, uint64_t before, uint64_t trailer)
{
	struct cursor body = perf_record_body(record);

	if (perf_header_at(record).type == PERF_RECORD_SAMPLE)
		cursor_bytes(&body, size_of(attr->sample_type & before));
	else if (attr->sample_id_all)
		cursor_bytes(&body, body.left - size_of(attr->sample_type & trailer));
	else
		return 0;
	return next_word(&body);
}

const struct perf_event_attr *perf_event_of(const struct perf_events *events, const void *record)
{
	const struct perf_event_attr *first = events->first;
	uint64_t id;

	if (!events->differ)
		return first;
	if (first->sample_type & PERF_SAMPLE_IDENTIFIER)
		id = find_field(first, record, 0, PERF_SAMPLE_IDENTIFIER);
	else if (first->sample_type & PERF_SAMPLE_ID)
		id = find_field(first, record, BEFORE_ID, TRAILER_FROM_ID);
	else
		return NULL;
	/* The records that perf makes up have no ID. */
	return id ? table_get(&events->by_id, id) : first;
}

uint64_t perf_record_time(const struct perf_event_attr *attr, const void *record)
{
	return attr->sample_type & PERF_SAMPLE_TIME ? find_field(attr, record, BEFORE_TIME, TRAILER_FROM_TIME) : 0;
}

static const void *next_items(struct cursor *body, uint64_t count, size_t size)
{
	return cursor_bytes(body, count > UINT16_MAX ? SIZE_MAX : count * size);
}

static void skip_counters(struct cursor *body, uint64_t format)
{
	uint64_t count = format & PERF_FORMAT_GROUP ? next_word(body) : 1;

	cursor_bytes(body, size_of(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)));
	next_items(body, count, sizeof(uint64_t) + size_of(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST)));
}

const void *perf_sample_parse(const struct perf_event_attr *attr, const void *record, struct sample_record *sample)
{
	struct cursor body = perf_record_body(record);
	uint64_t type = attr->sample_type, task, count;

	*sample = (struct sample_record){ .flags = (type & PERF_SAMPLE_TIME ? SAMPLE_HAS_TIME : 0) |
						   (type & PERF_SAMPLE_CPU ? SAMPLE_HAS_CPU : 0) |
						   (type & PERF_SAMPLE_TID ? SAMPLE_HAS_TASK : 0) };
	cursor_bytes(&body, size_of(type & PERF_SAMPLE_IDENTIFIER));
	sample->ip = type & PERF_SAMPLE_IP ? next_word(&body) : 0;
	task = type & PERF_SAMPLE_TID ? next_word(&body) : 0;
	sample->pid = (uint32_t)task;
	sample->tid = task >> 32;
	sample->time_ns = type & PERF_SAMPLE_TIME ? next_word(&body) : 0;
	cursor_bytes(&body, size_of(type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)));
	sample->cpu = type & PERF_SAMPLE_CPU ? (uint32_t)next_word(&body) : 0;
	cursor_bytes(&body, size_of(type & PERF_SAMPLE_PERIOD));
	if (type & PERF_SAMPLE_READ)
		skip_counters(&body, attr->read_format);
	if (type & PERF_SAMPLE_CALLCHAIN)
		next_items(&body, next_word(&body), sizeof(uint64_t));
	if (type & PERF_SAMPLE_RAW)
		cursor_bytes(&body, cursor_integer(&body, sizeof(uint32_t)));
	count = next_word(&body);
	if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX)
		next_word(&body);
	sample->entry_count = (uint16_t)count;
	return next_items(&body, count, sizeof(struct perf_branch_entry));
}

void perf_events_free(struct perf_events *events)
{
	table_free(&events->by_id);
	arena_free(&events->arena);
}
