#include "store/perf/tasks.h"

#include "base/search.h"
#include "base/text.h"
#include "store/perf/format.h"

#define TASK_BYTES (sizeof(struct perf_task) + sizeof(struct perf_space) + 4 * sizeof(struct table_slot))
#define OFFSET_END (UINT64_C(1) << OBJECT_SHIFT)
/* In an MMAP2 record, either a device and an inode, or a size and a build ID. */
#define FILE_IDENTITY_SIZE 24

static void reserve_ranges(struct perf_tasks *tasks, struct perf_space *space, size_t count)
{
	size_t before = space->ranges.room;

	vec_reserve(&space->ranges, count);
	tasks->bytes += (space->ranges.room - before) * sizeof(struct sample_range);
}

static void leave_space(struct perf_tasks *tasks, struct perf_space *space)
{
	if (!space || --space->users)
		return;
	tasks->bytes -= space->ranges.room * sizeof(struct sample_range);
	vec_free(&space->ranges);
	free(space);
}

/* NULL stands for an empty one. */
static void enter_space(struct perf_tasks *tasks, struct perf_task *task, struct perf_space *space)
{
	space = space ?: xcalloc(1, sizeof(*space));
	space->users++;
	leave_space(tasks, task->space);
	task->space = space;
}

static struct perf_task *find_or_add(struct perf_tasks *tasks, uint32_t tid)
{
	struct perf_task *task = table_get(&tasks->by_tid, tid);

	if (!task) {
		task = xcalloc(1, sizeof(*task));
		task->pid = tid;
		strncpy(task->comm, tid ? "" : "swapper", sizeof(task->comm));
		enter_space(tasks, task, NULL);
		table_put(&tasks->by_tid, tid, task);
		tasks->bytes += TASK_BYTES;
	}
	return task;
}

struct perf_task *perf_task_get(struct perf_tasks *tasks, uint32_t pid, uint32_t tid)
{
	struct perf_task *task = find_or_add(tasks, tid);

	if (task->pid != pid) {
		task->pid = pid;
		enter_space(tasks, task, pid == tid ? NULL : find_or_add(tasks, pid)->space);
	}
	return task;
}

/* How many ranges end at or before `address`. */
static size_t ranges_below(const struct perf_space *space, uint64_t address)
{
	return count_leading(i, space->ranges.count,
			     space->ranges.items[i].start + space->ranges.items[i].size <= address);
}

struct sample_range perf_space_find(const struct perf_space *space, uint64_t address)
{
	const struct sample_range *ranges = space->ranges.items;
	size_t at = ranges_below(space, address);
	uint64_t start = at ? ranges[at - 1].start + ranges[at - 1].size : 0;
	uint64_t end = at < space->ranges.count ? ranges[at].start : UINT64_MAX;

	return at < space->ranges.count && end <= address ? ranges[at] : (struct sample_range){ start, end - start, 0 };
}

/* Replaces whatever was there. A range without a location leaves a gap. */
static void map_range(struct perf_tasks *tasks, struct perf_space *space, struct sample_range added)
{
	uint64_t end = added.start + added.size;
	size_t first = ranges_below(space, added.start), last = ranges_below(space, end), count = 0;
	struct sample_range pieces[3], *ranges;

	reserve_ranges(tasks, space, space->ranges.count + 2);
	ranges = space->ranges.items;
	if (first < space->ranges.count && ranges[first].start < added.start)
		pieces[count++] = (struct sample_range){ ranges[first].start, added.start - ranges[first].start,
							 ranges[first].location };
	if (added.location)
		pieces[count++] = added;
	if (last < space->ranges.count && ranges[last].start < end) {
		uint64_t covered = end - ranges[last].start;

		pieces[count++] =
			(struct sample_range){ end, ranges[last].size - covered, ranges[last].location + covered };
		last++;
	}
	memmove(ranges + first + count, ranges + last, (space->ranges.count - last) * sizeof(*ranges));
	memcpy(ranges + first, pieces, count * sizeof(*ranges));
	space->ranges.count = space->ranges.count - (last - first) + count;
}

static void map_user_code(struct perf_tasks *tasks, struct perf_objects *objects, struct perf_space *space,
			  const struct perf_mapping *mapping)
{
	bool has_file = !starts_with(mapping->path, "//anon") && mapping->offset < OFFSET_END &&
			mapping->size <= OFFSET_END - mapping->offset;
	const struct perf_object *object = has_file ? perf_objects_add(objects, mapping) : NULL;

	if (mapping->start + mapping->size > mapping->start)
		map_range(tasks, space,
			  (struct sample_range){ mapping->start, mapping->size,
						 object ? user_location(object->number, mapping->offset) : 0 });
}

static void read_mapping(struct perf_tasks *tasks, struct perf_objects *objects, struct perf_event_header header,
			 struct cursor *body)
{
	unsigned int mode = header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
	uint32_t pid = cursor_integer(body, 4), tid = cursor_integer(body, 4);
	struct perf_mapping mapping = { .in_kernel = mode == PERF_RECORD_MISC_KERNEL };

	mapping.start = cursor_integer(body, 8);
	mapping.size = cursor_integer(body, 8);
	mapping.offset = cursor_integer(body, 8);
	if (header.type == PERF_RECORD_MMAP2) {
		const uint8_t *identity = cursor_bytes(body, FILE_IDENTITY_SIZE + 2 * sizeof(uint32_t));

		if (identity && header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
			perf_build_id_set(&mapping.build_id, identity + FILE_IDENTITY_SIZE - PERF_BUILD_ID_SIZE,
					  identity[0]);
	}
	mapping.path = cursor_text(body);
	if (!mapping.path || header.misc & PERF_RECORD_MISC_MMAP_DATA)
		return;
	if (mapping.in_kernel)
		perf_objects_add(objects, &mapping);
	else if (mode != PERF_RECORD_MISC_GUEST_KERNEL && mode != PERF_RECORD_MISC_GUEST_USER)
		map_user_code(tasks, objects, perf_task_get(tasks, pid, tid)->space, &mapping);
}

static void read_comm(struct perf_tasks *tasks, struct perf_event_header header, struct cursor *body)
{
	uint32_t pid = cursor_integer(body, 4), tid = cursor_integer(body, 4);
	const char *comm = cursor_text(body);
	struct perf_task *task = perf_task_get(tasks, pid, tid);

	strncpy(task->comm, comm ?: "", sizeof(task->comm) - 1);
	task->has_exited = false;
	if (header.misc & PERF_RECORD_MISC_COMM_EXEC)
		enter_space(tasks, task, NULL);
}

static void read_fork(struct perf_tasks *tasks, struct perf_event_header header, struct cursor *body)
{
	uint32_t pid = cursor_integer(body, 4), parent_pid = cursor_integer(body, 4);
	uint32_t tid = cursor_integer(body, 4), parent_tid = cursor_integer(body, 4);
	const struct perf_task *parent = perf_task_get(tasks, parent_pid, parent_tid);
	struct perf_task *child = perf_task_get(tasks, pid, tid);
	size_t count = parent->space->ranges.count;

	if (child == parent)
		return;
	memcpy(child->comm, parent->comm, sizeof(child->comm));
	child->has_exited = false;
	enter_space(tasks, child, pid == parent_pid ? parent->space : NULL);
	/* The flag marks a process that ran before perf did, whose own mappings follow. */
	if (pid == parent_pid || !count || header.misc & PERF_RECORD_MISC_FORK_EXEC)
		return;
	reserve_ranges(tasks, child->space, count);
	memcpy(child->space->ranges.items, parent->space->ranges.items, count * sizeof(struct sample_range));
	child->space->ranges.count = count;
}

static void task_free(struct perf_tasks *tasks, struct perf_task *task)
{
	leave_space(tasks, task->space);
	tasks->bytes -= TASK_BYTES;
	free(task);
}

static void read_exit(struct perf_tasks *tasks, struct cursor *body)
{
	uint32_t *slot = &tasks->exits[tasks->exit_count++ % PERF_EXITS_KEPT];
	struct perf_task *task = table_get(&tasks->by_tid, *slot);

	if (task && task->has_exited)
		task_free(tasks, table_remove(&tasks->by_tid, *slot));
	cursor_bytes(body, 2 * sizeof(uint32_t));
	*slot = cursor_integer(body, 4);
	task = table_get(&tasks->by_tid, *slot);
	if (task)
		task->has_exited = true;
}

bool perf_tasks_update(struct perf_tasks *tasks, struct perf_objects *objects, const void *record)
{
	struct perf_event_header header = perf_header_at(record);
	struct cursor body = perf_record_body(record);

	if (header.type == PERF_RECORD_COMM)
		read_comm(tasks, header, &body);
	else if (header.type == PERF_RECORD_FORK)
		read_fork(tasks, header, &body);
	else if (header.type == PERF_RECORD_EXIT)
		read_exit(tasks, &body);
	else
		read_mapping(tasks, objects, header, &body);
	return !body.failed;
}

void perf_tasks_free(struct perf_tasks *tasks)
{
	table_each (slot, &tasks->by_tid)
		task_free(tasks, slot->value);
	table_free(&tasks->by_tid);
}
