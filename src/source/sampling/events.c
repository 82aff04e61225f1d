#include "source/sampling/events.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "host/cpus.h"
#include "host/host.h"
#include "host/user/processes.h"
#include "live/attach/links.h"

#define AMD_TAKEN_BRANCHES 0xc4

/* Raw events from Intel's perfmon tables, 0 where there is none. No sysfs alias names them. */
struct cores {
	uint16_t models[32];	  /* of family 6, unless IN_FAMILY() gives another */
	uint16_t taken, inserted; /* the second counts what passes the LBR's filter */
	uint16_t atom_taken;	  /* on the efficient cores of a hybrid */
	uint8_t least_period;
};

#define IN_FAMILY(family, model) ((family) << 8 | (model))
/* The code is architectural: the same on every core that has the event, from Gracemont and Lion Cove on. */
#define LBR_INSERTS 0x01e4

static const struct cores intel_cores[] = {
	/* Nehalem */
	{ { 0x1a, 0x1e, 0x1f, 0x2e }, .least_period = 32 },
	/* Haswell */
	{ { 0x3c, 0x3f, 0x45, 0x46 }, .taken = 0x20c4, .inserted = 0x20cc, .least_period = 32 },
	/* The other large cores from Sandy Bridge to Granite Rapids and Bartlett Lake */
	{ { 0x2a, 0x2d, 0x3a, 0x3e, 0x3d, 0x47, 0x4f, 0x56, 0x4e, 0x5e, 0x55, 0x8e, 0x9e, 0xa5, 0xa6,
	    0x66, 0x6a, 0x6c, 0x7d, 0x7e, 0xa7, 0x8c, 0x8d, 0x8f, 0xcf, 0xad, 0xae, 0x9d, 0xd7 },
	  .taken = 0x20c4,
	  .inserted = 0x20cc },
	/* Alder Lake, Raptor Lake, Meteor Lake */
	{ { 0x97, 0x9a, 0xb7, 0xba, 0xbf, 0xaa, 0xac, 0xb5 },
	  .taken = 0x20c4,
	  .inserted = 0x20cc,
	  .atom_taken = 0xc0c4 },
	/* Lunar Lake, Arrow Lake */
	{ { 0xbd, 0xc5, 0xc6 }, .taken = 0x20c4, .inserted = LBR_INSERTS, .atom_taken = 0xc0c4 },
	/* Panther Lake, Wildcat Lake, Clearwater Forest */
	{ { 0xcc, 0xe5, 0xd5, 0xdd }, .taken = 0xfbc4, .inserted = LBR_INSERTS, .atom_taken = 0xfbc4 },
	/* Nova Lake, whose efficient cores have no event for taken branches */
	{ { IN_FAMILY(18, 0x01), IN_FAMILY(18, 0x03) }, .taken = 0xfbc4, .inserted = LBR_INSERTS },
	/* Diamond Rapids */
	{ { IN_FAMILY(19, 0x01) }, .inserted = LBR_INSERTS },
	/* Gracemont, Crestmont */
	{ { 0xbe, 0xaf, 0xb6 }, .taken = 0xc0c4, .inserted = LBR_INSERTS },
	/* Silvermont, Airmont, Goldmont */
	{ { 0x37, 0x4d, 0x4a, 0x4c, 0x5a, 0x5c, 0x5f, 0x7a }, .taken = 0x80c4 },
};

static long cpuinfo_number(const struct host *host, const char *key)
{
	cleanup_free char *text = host_field(host, "/proc/cpuinfo", key);

	return text ? strtol(text, NULL, 10) : 0;
}

static struct cores identify_cores(const struct host *host, const struct pmu *pmu)
{
	long family, model;

	if (pmu->kind == LBR_AMD_V2)
		return (struct cores){ .taken = AMD_TAKEN_BRANCHES };
	/* Branch Sampling fills its stack after the overflow, and takes that many branches off the period. */
	if (pmu->has_brs)
		return (struct cores){ .taken = AMD_TAKEN_BRANCHES, .least_period = 2 * pmu->depth };
	family = cpuinfo_number(host, "cpu family");
	model = cpuinfo_number(host, "model");
	if (pmu->kind == LBR_UNKNOWN || family <= 0 || model <= 0)
		return (struct cores){ 0 };
	model = family == 6 ? model : IN_FAMILY(family, model);
	for (const struct cores *cores = intel_cores; cores < intel_cores + COUNT_OF(intel_cores); cores++)
		for (size_t i = 0; i < COUNT_OF(cores->models); i++)
			if (cores->models[i] == model)
				return *cores;
	return (struct cores){ 0 };
}

/* If the PMU of that name serves the CPU, this gives its type. */
static bool unit_serves(const struct host *host, const char *name, uint32_t cpu, uint32_t *type)
{
	cleanup_free char *list_path = xasprintf(PMU_FOLDER "%s/cpus", name);
	cleanup_free char *list = host_line(host, list_path);
	cleanup_vec cpu_vec cpus = { 0 };

	if (!list || !cpu_list_parse(list, &cpus))
		return false;
	vec_each (served, &cpus)
		if (*served == cpu)
			return pmu_type(host, name, type);
	return false;
}

struct trigger trigger_for(const struct host *host, const struct pmu *pmu, uint32_t cpu, bool is_filtered)
{
	struct cores cores = identify_cores(host, pmu);
	uint64_t period = MAX(pmu->depth, (uint32_t)cores.least_period);
	uint32_t type = PERF_TYPE_RAW;

	if (pmu->hybrid && !unit_serves(host, "cpu_core", cpu, &type)) {
		bool is_atom =
			unit_serves(host, "cpu_atom", cpu, &type) || unit_serves(host, "cpu_lowpower", cpu, &type);

		cores.taken = is_atom ? cores.atom_taken : 0;
		cores.inserted = is_atom && cores.inserted ? LBR_INSERTS : 0;
	}
	if (is_filtered && cores.inserted)
		return (struct trigger){ type, cores.inserted, period, "branches that pass the filter" };
	/* Without a filter, every taken branch is inserted. */
	if (cores.taken || cores.inserted)
		return (struct trigger){ type, cores.taken ?: cores.inserted, period, "taken branches" };
	return (struct trigger){ PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, period,
				 "branches, taken or not (the generic event: this CPU is unknown)" };
}

#define RING_SIZE_DEFAULT (16 << 20)
#define RING_SIZE_MAX (1 << 30)
#define ALL_RINGS_DEFAULT_MAX (256 << 20)
#define EVERY_TASK (-1)
#define IDENTITY (PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

struct task {
	pid_t id;
	bool with_new_threads;
};

typedef vec(struct task) task_vec;

static int open_event(struct perf_event_attr *attr, pid_t task, uint32_t cpu)
{
	attr->sample_id_all = attr->use_clockid = 1;
	attr->clockid = CLOCK_MONOTONIC;
	return perf_open(attr, task, (int)cpu);
}

static struct error *open_ring(const struct sampling_events *events, struct sampled_cpu *cpu)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = IDENTITY,
		.comm = 1,
		.task = 1,
		.watermark = 1,
		.wakeup_watermark = events->ring_size / 4,
	};
	void *ring;

	cpu->ring_owner = open_event(&attr, EVERY_TASK, cpu->number);
	if (cpu->ring_owner < 0)
		return lbr_open_error(events->host, &events->lbr, cpu->number, errno);
	ring = mmap(NULL, PAGE_BYTES + events->ring_size, PROT_READ | PROT_WRITE, MAP_SHARED, cpu->ring_owner, 0);
	if (ring == MAP_FAILED)
		return error_fix(
			error_os(errno, "cannot make a ring of %zu bytes for CPU %u", events->ring_size, cpu->number),
			"lower --buffer-size, or raise ulimit -l");
	cpu->ring = ring;
	return NULL;
}

/* A task's event would meet a rival only when the task runs, and then fail without a word. */
static struct error *check_for_rival(const struct sampling_events *events, uint32_t cpu)
{
	cleanup_close int trial = lbr_event_open(&events->lbr, cpu);
	uint64_t enabled_ns;

	return trial < 0 || lbr_event_read(trial, &enabled_ns) ? NULL : lbr_conflict(cpu);
}

static int try_counter(const struct sampling_events *events, const struct sampled_cpu *cpu, const struct task *task)
{
	struct perf_event_attr attr = {
		.type = cpu->trigger.type,
		.config = cpu->trigger.config,
		.sample_period = cpu->trigger.period,
		.sample_type = events->sample_type,
		.read_format = events->read_format,
		.branch_sample_type = events->lbr.sample_type,
		.disabled = 1,
		.pinned = 1,
		.exclude_guest = 1, /* as in lbr_event_open() */
		.inherit = events->starts_at_exec || task->with_new_threads,
		.inherit_thread = task->with_new_threads,
		.enable_on_exec = events->starts_at_exec,
	};

	return open_event(&attr, task->id, cpu->number);
}

/* Inherited events have counts in their samples from Linux 6.12, and any has a count of losses from 6.0. */
static bool ask_for_less(struct sampling_events *events)
{
	if (events->counters.count || !events->read_format)
		return false;
	if (events->sample_type & PERF_SAMPLE_READ)
		events->sample_type &= ~(uint64_t)PERF_SAMPLE_READ;
	else
		events->read_format = 0;
	return true;
}

static struct error *open_counter(struct sampling_events *events, const struct sampled_cpu *cpu,
				  const struct task *task)
{
	int counter;

	do
		counter = try_counter(events, cpu, task);
	while (counter < 0 && errno == EINVAL && ask_for_less(events));
	if (counter < 0)
		return errno == ESRCH ? NULL : lbr_open_error(events->host, &events->lbr, cpu->number, errno);
	vec_push(&events->counters, counter);
	if (ioctl(counter, PERF_EVENT_IOC_SET_OUTPUT, cpu->ring_owner))
		return error_os(errno, "cannot send samples to the ring of CPU %u", cpu->number);
	return NULL;
}

static void add_task(task_vec *tasks, struct task task)
{
	vec_each (known, tasks) {
		if (known->id == task.id) {
			known->with_new_threads |= task.with_new_threads;
			return;
		}
	}
	vec_push(tasks, task);
}

static void add_process_or_thread(const struct host *host, pid_t pid, task_vec *tasks)
{
	cleanup_vec u64_vec threads = { 0 };

	process_threads(host, pid, &threads);
	if (!threads.count)
		add_task(tasks, (struct task){ pid, false });
	vec_each (tid, &threads)
		add_task(tasks, (struct task){ (pid_t)*tid, true });
}

static size_t choose_ring_size(uint64_t wanted, size_t cpu_count)
{
	size_t size = wanted ? PAGE_BYTES : RING_SIZE_DEFAULT;

	while (size < wanted && size < RING_SIZE_MAX)
		size *= 2;
	while (!wanted && size > PAGE_BYTES && size * cpu_count > ALL_RINGS_DEFAULT_MAX)
		size /= 2;
	return size;
}

static struct error *choose_recorder(struct sampling_events *events, struct branch_filter wanted)
{
	const struct pmu *pmu = &events->pmu;
	bool is_brs = pmu->has_brs && pmu->kind != LBR_AMD_V2;

	if (!pmu->depth)
		return error_fix(error_wrap(lbr_absence(pmu), "cannot sample branches"),
				 "name targets, as in 'record --continuous -k FUNCTION', which needs no LBR");
	/* Branch Sampling has no filter. */
	if (is_brs)
		wanted.kinds = BRANCH_ALL;
	events->lbr = lbr_request_for(wanted, cpus_use_indirect_thunks(events->host));
	events->lbr.sample_type |= PERF_SAMPLE_BRANCH_USER;
	if (pmu->kind == LBR_INTEL_LEGACY)
		events->lbr.sample_type |= PERF_SAMPLE_BRANCH_HW_INDEX;
	return NULL;
}

static struct error *cover_cpu(struct sampling_events *events, uint32_t number, const task_vec *tasks)
{
	const struct branch_filter *recorded = &events->lbr.recorded;
	bool is_filtered = recorded->kinds != BRANCH_ALL && !recorded->call_stack;
	struct trigger trigger = trigger_for(events->host, &events->pmu, number, is_filtered);
	struct sampled_cpu *cpu = vec_push(&events->cpus, (struct sampled_cpu){ number, trigger, -1, NULL });
	struct error *error = open_ring(events, cpu) ?: check_for_rival(events, number);

	log_debug(events->host->log, "CPU %u samples event %#llx of PMU type %u", number,
		  (unsigned long long)trigger.config, trigger.type);
	vec_each (task, tasks)
		error = error ?: open_counter(events, cpu, task);
	return error;
}

struct error *sampling_events_open(struct sampling_events *events, struct host *host, const struct task_filter *whom,
				   struct branch_filter filter, uint64_t buffer_size)
{
	cleanup_vec cpu_vec online = { 0 };
	cleanup_vec task_vec tasks = { 0 };
	struct error *error;

	*events = (struct sampling_events){
		.host = host,
		.pmu = pmu_describe(host),
		.sample_type = IDENTITY | PERF_SAMPLE_IP | PERF_SAMPLE_READ | PERF_SAMPLE_BRANCH_STACK,
		.read_format = PERF_FORMAT_LOST,
		.starts_at_exec = whom->command && !whom->all_tasks && !whom->pids.count,
	};
	error = choose_recorder(events, filter) ?: cpus_online(host, &online);
	events->ring_size = choose_ring_size(buffer_size, online.count);
	vec_each (pid, &whom->pids)
		add_process_or_thread(host, (pid_t)*pid, &tasks);
	if (!whom->pids.count)
		vec_push(&tasks, (struct task){ events->starts_at_exec ? getpid() : EVERY_TASK, false });
	vec_each (cpu, &online)
		error = error ?: cover_cpu(events, *cpu, &tasks);
	return error;
}

void sampling_events_start(const struct sampling_events *events)
{
	if (events->starts_at_exec)
		return;
	vec_each (counter, &events->counters)
		ioctl(*counter, PERF_EVENT_IOC_ENABLE, 0);
}

void sampling_events_wait(const struct sampling_events *events, int timeout_ms)
{
	cleanup_vec vec(struct pollfd) rings = { 0 };

	vec_each (cpu, &events->cpus)
		vec_push(&rings, (struct pollfd){ .fd = cpu->ring_owner, .events = POLLIN });
	poll(rings.items, rings.count, timeout_ms);
}

struct sampling_totals sampling_events_stop(const struct sampling_events *events)
{
	struct sampling_totals totals = { 0 };

	vec_each (counter, &events->counters) {
		uint64_t count_and_lost[2] = { 0 };

		ioctl(*counter, PERF_EVENT_IOC_DISABLE, 0);
		totals.was_displaced |= read(*counter, count_and_lost, sizeof(count_and_lost)) <= 0;
		totals.counted += count_and_lost[0];
		totals.lost += count_and_lost[1];
	}
	return totals;
}

void sampling_events_close(struct sampling_events *events)
{
	close_after(&events->counters, 0);
	vec_each (cpu, &events->cpus) {
		if (cpu->ring)
			munmap(cpu->ring, PAGE_BYTES + events->ring_size);
		close_indirect(&cpu->ring_owner);
	}
	vec_free(&events->counters);
	vec_free(&events->cpus);
}
