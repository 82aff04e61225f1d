#include "live/process/sideband.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "base/cursor.h"
#include "host/cpus.h"
#include "live/process/perf_ring.h"

#define DATA_BYTES (512 << 10)
#define MAPPED_BYTES (PAGE_BYTES + DATA_BYTES)
#define BUILD_ID_ROOM 20

/* The mapping keeps the event alive, so it needs no descriptor. */
static struct error *open_on_cpu(struct sideband *sideband, uint32_t cpu)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.mmap = 1,
		.mmap2 = 1,
		.build_id = 1,
		.comm = 1,
		.comm_exec = 1,
		.task = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
	cleanup_close int fd = perf_open(&attr, -1, (int)cpu);
	void *buffer = fd < 0 ? MAP_FAILED : mmap(NULL, MAPPED_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (buffer == MAP_FAILED)
		return error_os(errno, "cannot watch what processes map on CPU %u", cpu);
	vec_push(&sideband->buffers, buffer);
	return NULL;
}

struct error *sideband_open(struct sideband *sideband, const struct host *host)
{
	cleanup_vec cpu_vec cpus = { 0 };
	struct error *error = cpus_online(host, &cpus);

	vec_each (cpu, &cpus)
		error = error ?: open_on_cpu(sideband, *cpu);
	return error;
}

static void parse_map(struct cursor *body, bool has_build_id, struct change *change)
{
	struct mapped {
		uint32_t pid, tid;
		uint64_t start, size, offset;
		union {
			struct {
				uint64_t device, inode;
			};
			struct {
				uint8_t id_size, unused[3], id[BUILD_ID_ROOM];
			};
		};
		uint32_t protection, flags;
	} const *map = cursor_bytes(body, sizeof(*map));

	if (!map)
		return;
	change->pid = map->pid;
	change->start = map->start;
	change->size = map->size;
	change->offset = map->offset;
	change->inode = has_build_id ? 0 : map->inode;
	if (has_build_id)
		build_id_set(&change->build_id, map->id, MIN(map->id_size, BUILD_ID_ROOM));
	change->path = xstrndup((const char *)body->next, strnlen((const char *)body->next, body->left));
}

static void parse(const struct perf_event_header *header, change_vec *changes)
{
	struct cursor body = cursor_over(header + 1, header->size - sizeof(*header) - sizeof(uint64_t));
	struct change change = { .kind = CHANGE_MAP };

	memcpy(&change.time_ns, body.next + body.left, sizeof(change.time_ns));
	if (header->type == PERF_RECORD_MMAP2) {
		parse_map(&body, header->misc & PERF_RECORD_MISC_MMAP_BUILD_ID, &change);
	} else if (header->type == PERF_RECORD_COMM && header->misc & PERF_RECORD_MISC_COMM_EXEC) {
		change.kind = CHANGE_EXEC;
		change.pid = cursor_integer(&body, sizeof(uint32_t));
	} else if (header->type == PERF_RECORD_FORK) {
		change.kind = CHANGE_FORK;
		change.pid = cursor_integer(&body, sizeof(uint32_t));
		change.parent = cursor_integer(&body, sizeof(uint32_t));
	} else if (header->type == PERF_RECORD_LOST) {
		change.kind = CHANGE_LOSS;
	}
	/* Neither a new thread nor a process outside our namespace is of interest. */
	if (change.kind == CHANGE_LOSS || (change.pid && change.pid != change.parent))
		vec_push(changes, change);
	else
		free(change.path);
}

void sideband_read(struct sideband *sideband, change_vec *changes)
{
	cleanup_buffer struct buffer records = { 0 };

	vec_each (buffer, &sideband->buffers)
		perf_ring_take(*buffer, &records);
	for (size_t offset = 0; offset < records.size; offset += perf_record_at(&records, offset)->size)
		parse(perf_record_at(&records, offset), changes);
}

void sideband_close(struct sideband *sideband)
{
	vec_each (buffer, &sideband->buffers)
		munmap(*buffer, MAPPED_BYTES);
	vec_free(&sideband->buffers);
}
