#include "source/sampling/events.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "host/perf_events.h"
#include "host/user/processes.h"
#include "live/attach/links.h"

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
