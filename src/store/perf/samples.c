#include "store/perf/samples.h"

#include "event/encoder.h"

#define TASK_BYTES_MAX (48 << 20)

/* Collects the mappings that one sample touches. */
struct locator {
	const struct perf_objects *objects;
	const struct perf_space *space;
	struct sample_range latest;
	struct sample_range *ranges;
	uint16_t count;
};

static uint32_t recorded_kinds(uint64_t type)
{
	static const struct {
		uint64_t type;
		uint32_t kinds;
	} meanings[] = {
		{ PERF_SAMPLE_BRANCH_ANY, BRANCH_ALL },
		{ PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_CALL_STACK, BRANCH_CALLS },
		{ PERF_SAMPLE_BRANCH_ANY_RETURN, BRANCH_BIT(BRANCH_RETURN) },
		{ PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_ANY_RETURN, BRANCH_BIT(BRANCH_FAR) },
		{ PERF_SAMPLE_BRANCH_IND_CALL, BRANCH_BIT(BRANCH_IND_CALL) },
		{ PERF_SAMPLE_BRANCH_COND, BRANCH_BIT(BRANCH_JCC) },
		{ PERF_SAMPLE_BRANCH_IND_JUMP, BRANCH_BIT(BRANCH_IND_JMP) },
		{ PERF_SAMPLE_BRANCH_CALL, BRANCH_BIT(BRANCH_REL_CALL) },
	};
	uint32_t kinds = 0;

	for (size_t i = 0; i < COUNT_OF(meanings); i++)
		kinds |= type & meanings[i].type ? meanings[i].kinds : 0;
	return kinds ?: BRANCH_ALL;
}

static struct error *begin(struct perf_samples *samples)
{
	const struct perf_event_attr *attr = samples->events->first_with_branches;
	struct session session = { .is_sampled = true };

	if (samples->has_begun)
		return NULL;
	samples->has_begun = true;
	session.filter = (struct branch_filter){ recorded_kinds(attr->branch_sample_type),
						 attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK };
	session.lbr.recorded = session.filter;
	return encode_session(samples->sink, &session);
}

static void change_range(struct locator *locator, uint64_t address)
{
	for (size_t i = 0; i < locator->count; i++) {
		if (address - locator->ranges[i].start < locator->ranges[i].size) {
			locator->latest = locator->ranges[i];
			return;
		}
	}
	locator->latest = perf_space_find(locator->space, address);
	if (locator->latest.location && locator->objects->place)
		locator->latest.location = locator->objects->place(locator->objects->context, &locator->latest);
	if (locator->latest.location)
		locator->ranges[locator->count++] = locator->latest;
}

/* Most addresses are in the same mapping as the one before. */
static inline void locate(struct locator *locator, uint64_t address)
{
	if (address - locator->latest.start >= locator->latest.size)
		change_range(locator, address);
}

static void add_task(struct perf_samples *samples, struct sample_record *sample)
{
	const struct perf_task *task = perf_task_get(&samples->tasks, sample->pid, sample->tid);
	const struct perf_branch_entry *entries = sample_entries(sample);
	struct locator locator = { .objects = samples->objects,
				   .space = task->space,
				   .ranges = (struct sample_range *)sample_ranges(sample) };

	memcpy(sample->comm, task->comm, sizeof(sample->comm));
	locate(&locator, sample->ip);
	for (size_t i = 0; i < sample->entry_count; i++) {
		locate(&locator, entries[i].to);
		locate(&locator, entries[i].from);
	}
	sample->range_count = locator.count;
}

static void copy_entries(struct sample_record *sample, const char *stack)
{
	struct perf_branch_entry *entries = (struct perf_branch_entry *)sample_entries(sample);
	size_t kept = 0, count = sample->entry_count;

	for (size_t i = 0; i < count; i++) {
		memcpy(&entries[kept], stack + i * sizeof(*entries), sizeof(*entries));
		kept += entries[kept].from || entries[kept].to;
	}
	sample->entry_count = (uint16_t)kept;
}

static struct error *take_sample(struct perf_samples *samples, const struct perf_event_attr *attr, const void *bytes)
{
	size_t most_entries = perf_header_at(bytes).size / sizeof(struct perf_branch_entry);
	size_t room = sizeof(struct sample_record) + most_entries * sizeof(struct perf_branch_entry) +
		      (2 * most_entries + 1) * sizeof(struct sample_range);
	struct sample_record *sample = (struct sample_record *)buffer_reserve(&samples->record, room);
	const void *stack = perf_sample_parse(attr, bytes, sample);
	struct record record = { .type = RECORD_SAMPLE, .bytes = sample };

	if (!stack)
		return error_new("a sample is shorter than its fields");
	copy_entries(sample, stack);
	if (sample->flags & SAMPLE_HAS_TASK)
		add_task(samples, sample);
	record.size = (const char *)(sample_ranges(sample) + sample->range_count) - (const char *)sample;
	samples->summary.events++;
	samples->summary.branches_captured += sample->entry_count;
	return begin(samples) ?: samples->sink->write(samples->sink->context, &record);
}

static struct error *take_loss(struct perf_samples *samples, const struct perf_event_attr *attr, const void *record)
{
	struct cursor body = perf_record_body(record);
	uint64_t count;

	if (perf_header_at(record).type == PERF_RECORD_LOST)
		cursor_bytes(&body, sizeof(uint64_t));
	else if (attr->read_format & PERF_FORMAT_LOST && !perf_record_time(attr, record))
		return NULL; /* perf's own total of what the kernel has reported already */
	count = cursor_integer(&body, sizeof(uint64_t));
	if (body.failed)
		return error_new("a record of loss is malformed");
	samples->summary.lost += count;
	return begin(samples) ?: encode_loss(samples->sink, count);
}

bool perf_samples_want(uint32_t type)
{
	switch (type) {
	case PERF_RECORD_SAMPLE:
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
	case PERF_RECORD_THROTTLE:
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return true;
	default:
		return false;
	}
}

struct error *perf_samples_take(struct perf_samples *samples, const void *record)
{
	const struct perf_event_attr *attr = perf_event_of(samples->events, record);
	uint32_t type = perf_header_at(record).type;

	if (samples->tasks.bytes > TASK_BYTES_MAX)
		return error_new("it has too many threads and mappings at once");
	switch (type) {
	case PERF_RECORD_SAMPLE:
		if (!attr)
			return error_new("a sample belongs to none of its events");
		if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
			return take_sample(samples, attr, record);
		samples->passed_over++;
		return NULL;
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		return samples->events->first_with_branches ? take_loss(samples, attr ?: samples->events->first, record)
							    : NULL;
	case PERF_RECORD_THROTTLE:
		samples->summary.throttled++;
		return NULL;
	default:
		if (!perf_tasks_update(&samples->tasks, samples->objects, record))
			return error_new("a record of type %u is malformed", type);
		return NULL;
	}
}

struct error *perf_samples_finish(struct perf_samples *samples)
{
	return begin(samples) ?: encode_summary(samples->sink, &samples->summary);
}

void perf_samples_free(struct perf_samples *samples)
{
	perf_tasks_free(&samples->tasks);
	buffer_free(&samples->record);
}
