#include "live/attach/maps.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "abi/trail.h"
#include "abi/user_stack.h"
#include "codegen/generate.h"
#include "host/cpus.h"
#include "host/host.h"
#include "host/kernel/percpu.h"
#include "host/kernel/preemption.h"

#define RING_SIZE_DEFAULT (4U << 20)
#define RING_SIZE_MAX (1U << 30)
#define FRAMES_MIN 16384
#define LOGS_MIN 8192
#define FRAME_BATCH 256

struct maps maps_inside(const struct maps *outer)
{
	struct maps maps = { .outer = outer, .is_open = true, .state = outer ? outer->state : NULL };

	memset(maps.fds, -1, sizeof(maps.fds));
	return maps;
}

int maps_fd(const struct maps *maps, enum map_id id)
{
	return maps->fds[id] < 0 && maps->outer ? maps_fd(maps->outer, id) : maps->fds[id];
}

struct error *maps_add(struct maps *maps, enum map_id id, struct map_shape shape)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = shape.flags);

	close_indirect(&maps->fds[id]);
	maps->fds[id] =
		bpf_map_create(shape.type, shape.name, shape.key_size, shape.value_size, shape.entries, &options);
	return maps->fds[id] < 0 ? error_os(errno, "cannot create the BPF map %s", shape.name) : NULL;
}

struct error *maps_add_data(struct maps *maps, enum map_id id, const char *name, const void *contents, size_t size)
{
	uint32_t flags = id == MAP_STATE ? BPF_F_MMAPABLE : 0, key = 0;
	struct error *error =
		maps_add(maps, id, (struct map_shape){ name, BPF_MAP_TYPE_ARRAY, sizeof(key), size, 1, flags });

	if (!error && contents && bpf_map_update_elem(maps->fds[id], &key, contents, BPF_ANY))
		return error_os(errno, "cannot fill the BPF map %s", name);
	return error;
}

static uint32_t power_of_two_from(uint64_t least)
{
	return least <= 1 ? 1 : 1U << (64 - __builtin_clzll(least - 1));
}

/* With the workspace of generated code. */
static uint32_t largest_payload(const struct plan *plan, struct buffer *constants)
{
	uint32_t size = 0;

	vec_each (target, &plan->targets) {
		uint32_t room = (*target)->skipped ? 0 : target_record_room(&plan->captures, constants, *target);

		size = MAX(size, room);
	}
	return size - sizeof(struct call_record) + (plan->request->tree_depth ? sizeof(struct tree_place) : 0);
}

/* What can follow the payload in a record. */
static uint32_t largest_tail(const struct plan *plan)
{
	return (targets_use_source(&plan->targets, SOURCE_LBR) ? SNAPSHOT_MAX * BRANCH_ENTRY_SIZE : 0) +
	       (targets_log_hits(&plan->targets) ? sizeof(struct path_log) : 0) +
	       (plan->request->capture.user_stack ? sizeof(struct user_capture) : 0) +
	       (plan->request->capture.stack ? STACK_MAX * sizeof(uint64_t) : 0);
}

static struct error *open_state(struct maps *maps)
{
	struct error *error = maps_add_data(maps, MAP_STATE, "lbrtrace_state", NULL, sizeof(*maps->state));
	void *state;

	if (error)
		return error;
	state = mmap(NULL, sizeof(*maps->state), PROT_READ | PROT_WRITE, MAP_SHARED, maps->fds[MAP_STATE], 0);
	if (state == MAP_FAILED)
		return error_os(errno, "cannot map the tracer's state");
	maps->state = state;
	return NULL;
}

/* Puts the address of a value into each CPU's slot, at `offset`. */
static struct error *locate_for_slots(struct host *host, enum percpu_value value, char *slots, uint32_t cpus,
				      size_t offset)
{
	cleanup_free uint64_t *addresses = xcalloc(cpus, sizeof(*addresses));
	struct error *error = percpu_addresses(host, value, addresses, cpus);

	for (uint32_t cpu = 0; cpu < cpus && !error; cpu++)
		memcpy(slots + cpu * sizeof(struct cpu_slot) + offset, &addresses[cpu], sizeof(*addresses));
	return error;
}

static struct error *prepare_for_interrupts(struct maps *maps, const struct plan *plan, char *slots, uint32_t cpus)
{
	struct host *host = plan->host;
	struct error *error = locate_for_slots(host, PERCPU_PREEMPT_COUNT, slots, cpus,
					       offsetof(struct cpu_slot, preempt_count_address))
				      ?: preempt_count_interrupt_bits(host, &maps->interrupt_bits);

	if (error && plan->request->tree_depth)
		return error_wrap(error, "--tree cannot tell the calls of interrupts from callees");
	if (error)
		log_error(host->log, error, "interrupts that land on lbrtrace itself are not traced");
	return NULL;
}

/* For both causes, since a target whose hook is refused takes another kind. */
static void prepare_for_blind_spells(struct maps *maps, const struct plan *plan, char *slots, uint32_t cpus)
{
	struct error *error;

	vec_each (target, &plan->targets)
		maps->counts_blind_spells |= !(*target)->skipped && target_is_paired(&plan->captures, *target) &&
					     target_blinding(&plan->preemption, *target);
	if (!maps->counts_blind_spells)
		return;
	error = locate_for_slots(plan->host, PERCPU_BPF_BUSY, slots, cpus, offsetof(struct cpu_slot, bpf_busy_address))
			?: locate_for_slots(plan->host, PERCPU_PINNED_TASKS, slots, cpus,
					    offsetof(struct cpu_slot, pinned_tasks_address));
	if (error)
		log_error(plan->host->log, error, "if hits are missed, a call may be shown with a later one's result");
}

static struct error *open_cpu_slots(struct maps *maps, const struct plan *plan)
{
	cleanup_free char *slots = NULL; /* not aligned as the struct is */
	uint32_t cpus;
	struct error *error = cpus_possible(plan->host, &cpus);

	if (error)
		return error;
	maps->cpu_mask = power_of_two_from(cpus) - 1;
	slots = xcalloc(maps->cpu_mask + 1, sizeof(struct cpu_slot));
	if (!target_words_ignore_tasks(&plan->request->targets) &&
	    (!plan->request->tasks.command || plan->request->tasks.all_tasks || plan->request->tree_depth))
		error = prepare_for_interrupts(maps, plan, slots, cpus);
	if (!error && targets_use_source(&plan->targets, SOURCE_BREAKPOINTS))
		error = locate_for_slots(plan->host, PERCPU_BPF_BUSY, slots, cpus,
					 offsetof(struct cpu_slot, bpf_busy_address));
	if (error)
		return error;
	prepare_for_blind_spells(maps, plan, slots, cpus);
	return maps_add_data(maps, MAP_CPUS, "lbrtrace_cpus", slots, (maps->cpu_mask + 1) * sizeof(struct cpu_slot));
}

static struct error *open_ring(struct maps *maps, const struct plan *plan, uint64_t record_size)
{
	uint64_t usual = capture_shows_calls(plan->captures.request)
				 ? RING_SIZE_DEFAULT << (largest_tail(plan) || plan->request->tree_depth ||
							 plan->request->capture.times_calls)
				 : 0;
	uint64_t wanted = plan->request->buffer_size ?: usual;
	uint64_t two_records = 2 * record_size;
	struct error *error;

	if (wanted > RING_SIZE_MAX)
		return error_usage("--buffer-size can be at most 1G");
	maps->ring_size = power_of_two_from(MAX(wanted, MAX(two_records, (uint64_t)getpagesize())));
	error = maps_add(maps, MAP_EVENTS,
			 (struct map_shape){ "lbrtrace_events", BPF_MAP_TYPE_RINGBUF, .entries = maps->ring_size });
	return error && error->code == ENOMEM ? error_fix(error, "give a smaller --buffer-size") : error;
}

static struct error *open_cgroup(struct maps *maps, const char *path)
{
	cleanup_free char *mounted = xasprintf("/sys/fs/cgroup/%s", path);
	cleanup_close int fd = -1;
	struct error *error;
	struct statfs system;
	struct stat status;
	uint32_t key = 0;

	/* The path may be a folder, or as /proc/PID/cgroup spells it. */
	if (statfs(path, &system) || system.f_type != CGROUP2_SUPER_MAGIC)
		fd = open(mounted, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	else
		fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &status) || fstatfs(fd, &system) || system.f_type != CGROUP2_SUPER_MAGIC)
		return error_fix(error_new("%s is not a cgroup of version 2", path),
				 "give a folder under /sys/fs/cgroup, or the path after 0:: in /proc/PID/cgroup");
	maps->cgroup_id = status.st_ino;
	error = maps_add(maps, MAP_CGROUP,
			 (struct map_shape){ "lbrtrace_cgroup", BPF_MAP_TYPE_CGROUP_ARRAY, 4, 4, 1, 0 });
	if (!error && bpf_map_update_elem(maps->fds[MAP_CGROUP], &key, &fd, BPF_ANY))
		return error_os(errno, "cannot filter by the cgroup %s", path);
	return error;
}

static uint32_t count_threads(const struct plan *plan)
{
	cleanup_free char *load = host_line(plan->host, "/proc/loadavg");
	const char *threads = load ? strchr(load, '/') : NULL;

	return threads ? strtoul(threads + 1, NULL, 10) : 0;
}

struct error *maps_add_sites(struct maps *maps, uint32_t count)
{
	return maps_add(maps, MAP_SITES,
			(struct map_shape){ "lbrtrace_sites", BPF_MAP_TYPE_HASH, sizeof(uint64_t),
					    sizeof(struct probe_site), count, 0 });
}

struct error *maps_add_switch(struct maps *maps)
{
	return maps_add_data(maps, MAP_SWITCH, "lbrtrace_switch", NULL, sizeof(uint32_t));
}

struct error *maps_switch(const struct maps *maps, bool on)
{
	if (bpf_map_update_elem(maps->fds[MAP_SWITCH], &(uint32_t){ 0 }, &(uint32_t){ on }, BPF_ANY))
		return error_os(errno, "cannot switch the hooks %s", on ? "on" : "off");
	return NULL;
}

struct error *maps_open_for_run(struct maps *maps, const struct task_filter *tasks)
{
	struct error *error;

	*maps = maps_inside(NULL);
	error = open_state(maps);
	if (!error && tasks->command && !tasks->all_tasks)
		error = maps_add_data(maps, MAP_COMMAND, "lbrtrace_tasks", NULL, PID_LIMIT / 8);
	if (!error && tasks->cgroup)
		error = open_cgroup(maps, tasks->cgroup);
	return error;
}

struct error *maps_add_packets(struct maps *maps)
{
	const struct map_shape packets = { "lbrtrace_pkts", BPF_MAP_TYPE_HASH, sizeof(uint64_t),
					   sizeof(struct tracked_packet), .entries = TRACKED_PACKETS_MAX };
	const struct map_shape meetings = { "lbrtrace_meets", BPF_MAP_TYPE_LRU_HASH, sizeof(uint64_t),
					    sizeof(struct packet_meeting), .entries = TRACKED_PACKETS_MAX };

	return maps_add(maps, MAP_PACKETS, packets) ?: maps_add(maps, MAP_MEETINGS, meetings);
}

struct error *maps_open_for_hooks(struct maps *maps, struct maps *of_run, const struct plan *plan,
				  struct buffer *constants)
{
	uint32_t payload_size = largest_payload(plan, constants), tail = largest_tail(plan);
	const struct map_shape scratch = { "lbrtrace_scratch", BPF_MAP_TYPE_PERCPU_ARRAY,
					   sizeof(uint32_t),   sizeof(struct scratch) + payload_size + tail,
					   SCRATCH_LEVELS,     0 };
	const struct map_shape timed = { "lbrtrace_timed", BPF_MAP_TYPE_LRU_HASH, sizeof(uint64_t), sizeof(uint32_t),
					 .entries = 2 * FRAMES_MIN };
	struct map_shape logs = { "lbrtrace_logs",	   BPF_MAP_TYPE_HASH, sizeof(uint64_t),
				  sizeof(struct path_log), LOGS_MIN,	      0 };
	struct error *error;

	maps->frame_size = sizeof(struct open_frame) + payload_size;
	error = of_run->ring_size ? NULL : open_ring(of_run, plan, maps->frame_size + tail);
	if (!error && plan->request->capture.times_calls)
		error = maps_add(of_run, MAP_TIMED, timed);
	if (!error)
		error = open_cpu_slots(maps, plan) ?: maps_add(maps, MAP_SCRATCH, scratch) ?: maps_add_switch(maps);
	if (error || !targets_log_hits(&plan->targets))
		return error;
	logs.entries += count_threads(plan);
	/* These sites are only the entries that hooks log. */
	error = maps_add(maps, MAP_LOGS, logs) ?: maps_add_sites(maps, plan->targets.count);
	if (error || !targets_use_source(&plan->targets, SOURCE_BREAKPOINTS))
		return error;
	return maps_add(maps, MAP_BREAKPOINTS,
			(struct map_shape){ "lbrtrace_breaks", BPF_MAP_TYPE_PERF_EVENT_ARRAY, sizeof(uint32_t),
					    sizeof(int), .entries = maps->cpu_mask + 1 });
}

/* Every thread may hold a frame, and as many again may start. They are allocated now: a hook must never allocate. */
static uint32_t frames_wanted(const struct plan *plan)
{
	return FRAMES_MIN + 2 * count_threads(plan);
}

struct error *maps_add_frames(struct maps *maps, const struct plan *plan)
{
	struct error *error =
		maps_add_data(maps, MAP_ZEROS, "lbrtrace_zeros", NULL, MAX(maps->frame_size, sizeof(struct path_log)));

	error = error
			?: maps_add(maps, MAP_HOMES,
				    (struct map_shape){ "lbrtrace_homes", BPF_MAP_TYPE_ARRAY, sizeof(uint32_t),
							maps->frame_size, 1 << FRAME_HOME_BITS, 0 });
	return error
		       ?: maps_add(maps, MAP_FRAMES,
				   (struct map_shape){ "lbrtrace_frames", BPF_MAP_TYPE_HASH, sizeof(uint64_t),
						       maps->frame_size, frames_wanted(plan), 0 });
}

struct error *maps_update_constants(struct maps *maps, const struct buffer *constants)
{
	if (constants->size == maps->constants_size)
		return NULL;
	maps->constants_size = constants->size;
	return maps_add_data(maps, MAP_CONSTANTS, "lbrtrace_const", constants->bytes, constants->size);
}

static uint64_t count_open_frames(const struct maps *maps, enum map_id id)
{
	cleanup_free char *frames = NULL;
	uint64_t keys[FRAME_BATCH], open_frames = 0;
	uint32_t position, *from = NULL;

	if (maps->fds[id] < 0)
		return 0;
	frames = xcalloc(FRAME_BATCH, maps->frame_size);
	for (int status = 0; !status; from = &position) {
		uint32_t count = FRAME_BATCH;

		status = bpf_map_lookup_batch(maps->fds[id], from, &position, keys, frames, &count, NULL);
		for (size_t i = 0; i < count && (!status || status == -ENOENT); i++)
			open_frames += ((const struct open_frame *)(frames + i * maps->frame_size))->depth;
	}
	return open_frames;
}

uint64_t maps_count_open_frames(const struct maps *maps)
{
	return count_open_frames(maps, MAP_HOMES) + count_open_frames(maps, MAP_FRAMES);
}

void maps_close(struct maps *maps)
{
	if (!maps->is_open)
		return;
	if (maps->state && !maps->outer)
		munmap((void *)maps->state, sizeof(*maps->state));
	for (size_t id = 0; id < MAP_COUNT; id++)
		close_indirect(&maps->fds[id]);
}
