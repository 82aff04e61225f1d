#include "source/breakpoints/slots.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/ioctl.h>

#include "host/user/processes.h"

/* Each thread takes a descriptor for each slot. */
#define THREADS_MAX 128

static void release_from(struct slot_holder *holder, size_t first)
{
	for (size_t i = first; i < SLOTS_HELD_MAX; i++)
		close_indirect(&holder->events[i]);
}

/* Gives how many it got, or a negative errno if that is none. */
static int take_slots(const struct breakpoint_slots *slots, struct slot_holder *holder)
{
	int count = 0, status = 0;

	for (size_t i = 0; i < SLOTS_HELD_MAX; i++)
		holder->events[i] = -1;
	while ((size_t)count < slots->count && status >= 0) {
		status = holder->events[count] = breakpoint_open(holder->owner, slots->idle_address);
		if (status >= 0 && ioctl(status, PERF_EVENT_IOC_SET_BPF, slots->program))
			status = -errno;
		count += status >= 0;
	}
	release_from(holder, count);
	return count ?: status;
}

/* A hook starts a path only on a CPU whose first event is in this map, and running. */
static void show_to_hooks(const struct breakpoint_slots *slots, const struct slot_holder *holder)
{
	int map = maps_fd(&slots->loader->maps, MAP_BREAKPOINTS);

	if (map >= 0 && holder->owner.cpu >= 0)
		bpf_map_update_elem(map, &holder->owner.cpu, &holder->events[0], BPF_ANY);
}

/* A CPU or a task that has just gone is no error. */
static struct error *add_holder(struct breakpoint_slots *slots, struct breakpoint_owner owner, bool may_get_fewer)
{
	struct slot_holder holder = { .owner = owner };
	int count = take_slots(slots, &holder);

	if (count == -ENODEV || count == -ESRCH)
		return NULL;
	if (count < 0 || ((size_t)count < slots->count && !may_get_fewer)) {
		release_from(&holder, 0);
		return breakpoint_error(count < 0 ? count : -ENOSPC);
	}
	slots->count = count;
	show_to_hooks(slots, vec_push(&slots->holders, holder));
	return NULL;
}

/* A command is started later, and inherits them from this process. Appends nothing if all tasks are traced. */
static void list_tasks(const struct loader *loader, u64_vec *tasks)
{
	const struct task_filter *filter = loader->commons->tasks;

	if (loader->settings[SET_COMMAND_ONLY]) {
		vec_push(tasks, 0);
		return;
	}
	vec_each (pid, &filter->pids) {
		size_t before = tasks->count;

		process_threads(loader->host, (pid_t)*pid, tasks);
		if (tasks->count == before)
			vec_push(tasks, *pid);
		if (!*pid || tasks->count > THREADS_MAX) {
			tasks->count = 0;
			return;
		}
	}
}

struct error *slots_open(struct breakpoint_slots *slots, size_t wanted, bool may_bind_to_tasks)
{
	cleanup_vec u64_vec tasks = { 0 };
	cleanup_vec cpu_vec cpus = { 0 };
	struct error *error;

	if (may_bind_to_tasks)
		list_tasks(slots->loader, &tasks);
	slots->count = MIN(wanted, SLOTS_HELD_MAX);
	slots->is_bound_to_tasks = tasks.count;
	error = tasks.count ? NULL : cpus_online(slots->loader->host, &cpus);
	vec_each (task, &tasks)
		error = error ?: add_holder(slots, (struct breakpoint_owner){ -1, (pid_t)*task }, true);
	vec_each (cpu, &cpus)
		error = error ?: add_holder(slots, (struct breakpoint_owner){ (int)*cpu, -1 }, true);
	vec_each (holder, &slots->holders)
		release_from(holder, slots->count);
	return error;
}

struct error *slots_move(struct breakpoint_slots *slots, const u64_vec *addresses)
{
	for (size_t i = 0; i < slots->count; i++) {
		uint64_t address = i < addresses->count ? addresses->items[i] : 0;

		slots->addresses[i] = address;
		vec_each (holder, &slots->holders) {
			/* The first stays on, since it shows that the CPU has them. */
			int status = breakpoint_move(holder->events[i], holder->owner, address ?: slots->idle_address,
						     address || !i);

			if (status && status != -ESRCH && status != -ENODEV)
				return breakpoint_error(status);
		}
	}
	return NULL;
}

static struct slot_holder *holder_on(const struct breakpoint_slots *slots, uint32_t cpu)
{
	vec_each (holder, &slots->holders)
		if (holder->owner.cpu == (int)cpu)
			return holder;
	return NULL;
}

static void list_lacking_cpus(const struct breakpoint_slots *slots, cpu_vec *lacking)
{
	cleanup_vec cpu_vec online = { 0 };

	if (slots->count && !slots->is_bound_to_tasks)
		error_free(cpus_online(slots->loader->host, &online));
	vec_each (cpu, &online) {
		const struct slot_holder *holder = holder_on(slots, *cpu);

		if (!holder || !breakpoint_is_alive(holder->events[0]))
			vec_push(lacking, *cpu);
	}
}

bool slots_lack_cpu(const struct breakpoint_slots *slots)
{
	cleanup_vec cpu_vec lacking = { 0 };

	list_lacking_cpus(slots, &lacking);
	return lacking.count;
}

static void drop_holder(struct breakpoint_slots *slots, struct slot_holder *holder)
{
	int map = maps_fd(&slots->loader->maps, MAP_BREAKPOINTS);

	if (map >= 0 && holder->owner.cpu >= 0)
		bpf_map_delete_elem(map, &holder->owner.cpu);
	release_from(holder, 0);
	*holder = slots->holders.items[--slots->holders.count];
}

struct error *slots_cover_cpus(struct breakpoint_slots *slots)
{
	cleanup_vec cpu_vec lacking = { 0 };
	struct error *error = NULL;

	list_lacking_cpus(slots, &lacking);
	vec_each (cpu, &lacking) {
		struct slot_holder *dead = holder_on(slots, *cpu);

		if (dead)
			drop_holder(slots, dead);
		error = error_first(error, add_holder(slots, (struct breakpoint_owner){ (int)*cpu, -1 }, false));
	}
	return error;
}

void slots_close(struct breakpoint_slots *slots)
{
	while (slots->holders.count)
		drop_holder(slots, vec_last(&slots->holders));
	vec_free(&slots->holders);
	slots->count = 0;
}
