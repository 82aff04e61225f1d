#include "live/attach/uprobe.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "codegen/values.h"
#include "host/bpf/calls.h"
#include "host/features.h"
#include "host/user/objects.h"
#include "host/user/processes.h"
#include "live/attach/attacher.h"

#define PMU_SEMAPHORE_SHIFT 32

/*
 * The one process that needs the breakpoints, which spares all others their cost; else 0. The kernel finds the
 * address space through the main thread, so that has to be alive.
 */
static pid_t only_process(const struct loader *loader)
{
	const struct task_filter *tasks = loader->commons->tasks;
	pid_t pid = tasks->pids.count == 1 ? (pid_t)tasks->pids.items[0] : 0;
	cleanup_free char *program = process_file(loader->host, pid, "exe");
	bool leads_its_threads = pid && (!tgkill(pid, pid, 0) || errno == EPERM);

	return leads_its_threads && program && !access(program, F_OK) ? pid : 0;
}

static struct error *link_one(struct linking linking, const struct host *host, const struct uprobe_set *set)
{
	struct perf_event_attr event = {
		.config = (set->at_return ? PMU_CONFIG_RETURN : 0) |
			  (set->semaphores ? *set->semaphores << PMU_SEMAPHORE_SHIFT : 0),
		.uprobe_path = (uintptr_t)set->path,
		.probe_offset = *set->offsets,
	};

	if (!pmu_type(host, "uprobe", &event.type))
		return error_new("cannot read " PMU_FOLDER "uprobe/type");
	return perf_event_link(linking, &event, set->pid ?: -1, *set->cookies);
}

static struct error *link_many(struct linking linking, const struct uprobe_set *set)
{
	int link = uprobe_multi_create(linking.program, set);

	if (link < 0)
		return error_os(errno, "the kernel refuses the uprobe");
	vec_push(linking.links, link);
	return NULL;
}

static struct error *link_sites(struct linking linking, const struct loader *loader, enum mechanism mechanism,
				const u64_vec *locations, const uint64_t *cookies, const uint64_t *semaphores)
{
	cleanup_free char *path = locations->count ? user_object_held_path(loader->host, *locations->items) : NULL;
	size_t step = mechanism == VIA_UPROBE_MULTI ? locations->count : 1, before = linking.links->count;
	cleanup_free uint64_t *offsets = xcalloc(locations->count, sizeof(*offsets));
	struct error *error = mechanism == VIA_UPROBE ? feature_require(loader->host, FEATURE_UPROBE) : NULL;
	const pid_t pid = only_process(loader);

	for (size_t i = 0; i < locations->count && !error; i++)
		if (!user_file_offset(loader->host, locations->items[i], &offsets[i]))
			return error_new("its code is not in the file");
	for (size_t i = 0; i < locations->count && !error; i += step) {
		const struct uprobe_set set = {
			.path = path,
			.offsets = offsets + i,
			.cookies = cookies + i,
			.semaphores = semaphores ? semaphores + i : NULL,
			.count = step,
			.at_return = linking.at_return,
			.pid = pid,
		};

		error = mechanism == VIA_UPROBE ? link_one(linking, loader->host, &set) : link_many(linking, &set);
	}
	if (error)
		close_after(linking.links, before);
	return error;
}

struct error *uprobe_link(struct linking linking, const struct loader *loader, enum mechanism mechanism,
			  const u64_vec *locations, const uint64_t *cookies)
{
	return link_sites(linking, loader, mechanism, locations, cookies, NULL);
}

void uprobe_aim(enum mechanism mechanism, struct recipe *recipe)
{
	recipe->type = BPF_PROG_TYPE_KPROBE;
	recipe->settings[SET_CONTEXT] = CONTEXT_USER;
	if (mechanism == VIA_UPROBE_MULTI)
		recipe->attach_type = ATTACH_UPROBE_MULTI;
}

static struct error *aim(struct loader *loader, const struct target *target, enum stage stage, struct recipe *recipe)
{
	(void)loader, (void)stage;
	recipe->settings[SET_EXIT_ON_RET] = target->match->return_span > 0;
	recipe->settings[SET_GOROUTINES] = target->match->runs_on_goroutine;
	uprobe_aim(target->attachment->mechanism, recipe);
	return NULL;
}

/* Targets that share a program all take a return probe, or none does. */
static struct error *link_targets(struct loader *loader, struct target *const *targets, size_t count,
				  struct linking linking)
{
	bool on_returns = linking.at_return && (*targets)->match->return_span;
	cleanup_vec u64_vec locations = { 0 };
	cleanup_vec u64_vec cookies = { 0 };
	cleanup_vec u64_vec semaphores = { 0 };

	for (struct target *const *target = targets; target < targets + count; target++) {
		for (size_t i = 0; i < (on_returns ? (*target)->match->return_count : 1); i++) {
			vec_push(&locations, on_returns
						     ? (*target)->match->returns[i]
						     : (*target)->attachment->address + (*target)->match->entry_offset);
			vec_push(&semaphores, (*target)->match->semaphore);
			vec_push(&cookies, (*target)->id);
		}
	}
	linking.at_return &= !on_returns;
	return link_sites(linking, loader, (*targets)->attachment->mechanism, &locations, cookies.items,
			  semaphores.items);
}

/* A call that has no result cannot be filtered by one, or counted. */
static bool can_report_throws(const struct loader *loader)
{
	const struct capture_request *request = loader->plan->captures.request;

	vec_each (target, &loader->targets)
		for (size_t i = 0; i < (*target)->capture->filter_count; i++)
			if (!(*target)->skipped && waits_for_exit(&(*target)->capture->filters[i]))
				return false;
	return !request->stat && !request->times_calls && !request->errors.codes.count &&
	       !loader->plan->request->tree_depth;
}

struct error *uprobe_watch_exceptions(struct loader *loader, struct linking linking)
{
	struct recipe recipe = loader_recipe(loader, TEMPLATE_CATCH, BPF_PROG_TYPE_KPROBE);
	enum mechanism mechanism = uprobe_multi_works() ? VIA_UPROBE_MULTI : VIA_UPROBE;
	struct error *error;

	if (loader->maps.fds[MAP_FRAMES] < 0 || !can_report_throws(loader))
		return NULL;
	vec_each (target, &loader->targets)
		if (!(*target)->skipped && (*target)->match->return_span)
			recipe.settings[SET_PAYLOAD_SIZE] =
				MAX(recipe.settings[SET_PAYLOAD_SIZE], (*target)->capture->probe.payload_size);
	uprobe_aim(mechanism, &recipe);
	error = loader_load(loader, &recipe, &linking.program);
	vec_each (site, &loader->plan->matches.catch_sites)
		error = error
				?: uprobe_link(linking, loader, mechanism,
					       &(u64_vec){ (uint64_t *)&site->location, 1, 1 },
					       &(uint64_t){ site->ends_all });
	return error;
}

const struct attacher uprobe_attacher = { .aim = aim, .link = link_targets };
const struct attacher uprobe_multi_attacher = { .aim = aim, .link = link_targets, .takes_many = true };
