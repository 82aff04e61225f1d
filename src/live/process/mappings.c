#include "live/process/mappings.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/table.h"
#include "base/text.h"
#include "host/user/objects.h"
#include "host/user/processes.h"
#include "live/process/sideband.h"

#define SWEEP_INTERVAL_NS (5 * NS_PER_SECOND)
/* Each takes up to three descriptors. */
#define OPEN_FILES_MAX 300

struct file {
	const char *path;
	struct build_id build_id;
	uint64_t inode;
	const struct user_object *object;
	uint32_t failed_pid; /* the last process through which it could not be reached */
};

/* It hides the earlier ones that it overlaps. */
struct mapping {
	uint64_t time_ns, start, size, offset;
	struct file *file; /* NULL if there is none */
};

struct process {
	vec(struct mapping) history;
	size_t swept_count;
	bool is_gone;
};

struct mappings {
	struct host *host;
	struct sideband sideband;
	change_vec pending;
	struct table processes, files;
	struct arena arena;
	uint64_t known_until_ns, swept_ns;
	unsigned int open_files;
	bool told_of_loss, told_of_limit;
};

static struct file *file_of(struct mappings *mappings, const struct change *change)
{
	uint64_t key = hash_string(change->path) ^ hash_string(change->build_id.hex) ^ change->inode;
	struct file *file = table_get(&mappings->files, key);

	if (*change->path != '/' || (!change->inode && !*change->build_id.hex))
		return NULL;
	if (file && text_equal(file->path, change->path))
		return file;
	file = arena_new(&mappings->arena, struct file);
	*file = (struct file){ .path = arena_strdup(&mappings->arena, change->path),
			       .build_id = change->build_id,
			       .inode = change->inode };
	table_put(&mappings->files, key, file);
	return file;
}

static bool hides(const struct mapping *later, const struct mapping *earlier)
{
	return later->start <= earlier->start && later->start + later->size >= earlier->start + earlier->size;
}

static void inherit(struct process *child, const struct process *parent, uint64_t time_ns)
{
	size_t first = parent->history.count;

	while (first && parent->history.items[first - 1].size != UINT64_MAX)
		first--;
	for (size_t i = first; i < parent->history.count; i++)
		vec_push(&child->history, parent->history.items[i])->time_ns = time_ns;
}

static void apply(struct mappings *mappings, const struct change *change)
{
	struct process *process = table_get(&mappings->processes, change->pid);
	const struct process *parent = table_get(&mappings->processes, change->parent);

	if (!process) {
		process = xcalloc(1, sizeof(*process));
		table_put(&mappings->processes, change->pid, process);
	}
	process->is_gone = false;
	if (change->kind == CHANGE_MAP) {
		vec_push(&process->history, (struct mapping){ change->time_ns, change->start, change->size,
							      change->offset, file_of(mappings, change) });
		return;
	}
	/* A new address space is a mapping of nothing over everything. */
	vec_push(&process->history, (struct mapping){ .time_ns = change->time_ns, .size = UINT64_MAX });
	if (change->kind == CHANGE_FORK && parent)
		inherit(process, parent, change->time_ns);
}

/* "START-END r-xp OFFSET DEVICE INODE PATH" */
static bool parse_code_line(char *line, struct change *change)
{
	change->start = strtoull(line, &line, 16);
	change->size = *line ? strtoull(line + 1, &line, 16) - change->start : 0;
	if (strlen(line) < strlen(" r-xp 0") || line[3] != 'x')
		return false;
	change->offset = strtoull(line + strlen(" r-xp"), &line, 16);
	line = *line ? strchr(line + 1, ' ') : NULL;
	if (!line)
		return false;
	change->inode = strtoull(line, &line, 10);
	change->path = line + strspn(line, " ");
	return true;
}

static void read_process(struct mappings *mappings, uint32_t pid, uint64_t time_ns)
{
	cleanup_free char *path = process_file(mappings->host, (pid_t)pid, "maps");
	struct change change = { .kind = CHANGE_MAP, .time_ns = time_ns, .pid = pid };
	cleanup_buffer struct buffer text = { 0 };
	struct error *error = path ? file_read(path, &text) : NULL;

	for (char *rest = error ? NULL : (char *)text.bytes; rest;)
		if (parse_code_line(strsep(&rest, "\n"), &change))
			apply(mappings, &change);
	error_free(error);
}

static void read_processes(struct mappings *mappings, uint64_t time_ns)
{
	cleanup_vec u64_vec pids = { 0 };

	processes_list(mappings->host, &pids);
	vec_each (pid, &pids)
		read_process(mappings, *pid, time_ns);
}

static void process_free(struct process *process)
{
	vec_free(&process->history);
	free(process);
}

static void forget_processes(struct mappings *mappings)
{
	table_each (slot, &mappings->processes)
		process_free(slot->value);
	table_free(&mappings->processes);
}

static void start_over(struct mappings *mappings)
{
	if (!mappings->told_of_loss)
		log_notice(mappings->host->log, "processes map code faster than can be followed: some user code "
						"will have no symbol, and its stacks one frame");
	mappings->told_of_loss = true;
	forget_processes(mappings);
	read_processes(mappings, monotonic_ns());
}

static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	return ORDER(a->time_ns, b->time_ns);
}

/* A change from after the reading began waits, since one that led to it may be in a buffer that was read before. */
static void catch_up(struct mappings *mappings)
{
	change_vec *pending = &mappings->pending;
	size_t kept = 0;

	mappings->known_until_ns = monotonic_ns();
	sideband_read(&mappings->sideband, pending);
	vec_sort(pending, compare_changes);
	vec_each (change, pending) {
		if (change->time_ns > mappings->known_until_ns) {
			pending->items[kept++] = *change;
			continue;
		}
		if (change->kind == CHANGE_LOSS)
			start_over(mappings);
		else
			apply(mappings, change);
		free(change->path);
	}
	pending->count = kept;
}

struct error *mappings_open(struct host *host, bool read_existing, struct mappings **opened)
{
	struct mappings *mappings = *opened = xcalloc(1, sizeof(*mappings));
	struct error *error = sideband_open(&mappings->sideband, host);

	mappings->host = host;
	if (!error && read_existing)
		read_processes(mappings, 0);
	return error;
}

/* NULL unless `path` leads to the very file that was mapped. */
static const struct user_object *open_as(struct mappings *mappings, const struct file *file, const char *path)
{
	const struct user_object *object = NULL;
	struct stat status;
	struct error *error;

	if (!path || stat(path, &status) || !S_ISREG(status.st_mode) || (file->inode && status.st_ino != file->inode))
		return NULL;
	error = user_object_open(mappings->host, path, 0, &object);
	if (error) {
		log_debug(mappings->host->log, "user stacks end in %s: %s", file->path, error->message);
		error_free(error);
		return NULL;
	}
	mappings->open_files = MAX(mappings->open_files, object->number);
	return starts_with(object->build.id.hex, file->build_id.hex) ? object : NULL;
}

static void open_file(struct mappings *mappings, uint32_t pid, const struct mapping *mapping)
{
	struct file *file = mapping->file;
	cleanup_free char *in_map =
		xasprintf("map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->start + mapping->size);
	cleanup_free char *in_root = xasprintf("root%s", file->path);
	cleanup_free char *mapped = process_file(mappings->host, (pid_t)pid, in_map);
	cleanup_free char *rooted = process_file(mappings->host, (pid_t)pid, in_root);

	if (mappings->open_files < OPEN_FILES_MAX) {
		file->object = open_as(mappings, file, file->path)
				       ?: open_as(mappings, file, rooted) ?: open_as(mappings, file, mapped);
	} else if (!mappings->told_of_limit) {
		log_notice(mappings->host->log,
			   "%d programs and libraries are open: any other has no symbols and ends a stack",
			   OPEN_FILES_MAX);
		mappings->told_of_limit = true;
	}
	file->failed_pid = file->object ? 0 : pid;
}

uint64_t mappings_locate(struct mappings *mappings, uint32_t pid, uint64_t time_ns, uint64_t address)
{
	const struct process *process;

	if (time_ns > mappings->known_until_ns)
		catch_up(mappings);
	process = table_get(&mappings->processes, pid);
	for (size_t i = process ? process->history.count : 0; i--;) {
		const struct mapping *mapping = &process->history.items[i];
		const struct file *file = mapping->file;

		if (mapping->time_ns > time_ns || address - mapping->start >= mapping->size)
			continue;
		if (file && !file->object && file->failed_pid != pid)
			open_file(mappings, pid, mapping);
		if (!file || !file->object)
			return 0;
		return user_location_of_offset(mappings->host, file->object,
					       address - mapping->start + mapping->offset);
	}
	return 0;
}

/* Drops what was already hidden at `time_ns`. */
static void shorten_history(struct process *process, uint64_t time_ns)
{
	const struct mapping *end = process->history.items + process->history.count;
	size_t kept = 0;

	vec_each (mapping, &process->history) {
		const struct mapping *later = mapping + 1;

		while (later < end && (later->time_ns > time_ns || !hides(later, mapping)))
			later++;
		if (later == end)
			process->history.items[kept++] = *mapping;
	}
	process->swept_count = process->history.count = kept;
}

/* A process is kept for one more round after it has gone, for its events that are still on their way. */
static void sweep(struct mappings *mappings)
{
	cleanup_vec u64_vec gone = { 0 };

	table_each (slot, &mappings->processes) {
		struct process *process = slot->value;

		if (process->is_gone)
			vec_push(&gone, slot->key);
		else if (process->history.count > 2 * process->swept_count)
			shorten_history(process, mappings->swept_ns);
		process->is_gone = kill((pid_t)slot->key, 0) && errno == ESRCH;
	}
	vec_each (pid, &gone)
		process_free(table_remove(&mappings->processes, *pid));
	mappings->swept_ns = mappings->known_until_ns;
}

void mappings_maintain(struct mappings *mappings)
{
	catch_up(mappings);
	if (mappings->known_until_ns - mappings->swept_ns > SWEEP_INTERVAL_NS)
		sweep(mappings);
}

void mappings_close(struct mappings *mappings)
{
	if (!mappings)
		return;
	sideband_close(&mappings->sideband);
	vec_each (change, &mappings->pending)
		free(change->path);
	vec_free(&mappings->pending);
	forget_processes(mappings);
	table_free(&mappings->files);
	arena_free(&mappings->arena);
	free(mappings);
}
