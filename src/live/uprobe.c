/* Hooks on functions of user programs. */
#include "live/uprobe.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "host/features.h"
#include "host/objects.h"
#include "host/processes.h"
#include "host/uprobes.h"
#include "live/kprobe.h"
#include "live/mechanism.h"

#define UPROBE_PMU_TYPE "/sys/bus/event_source/devices/uprobe/type"

/*
 * The one process that needs the breakpoints, which spares all others their cost; else 0. The kernel finds the
 * address space through the main thread, so that has to be alive.
 */
static pid_t only_process(const struct plan *plan)
{
	const struct request *request = plan->request;
	pid_t pid = request->pids.count == 1 ? (pid_t)request->pids.items[0] : 0;
	cleanup_free char *program = process_file(plan->host, pid, "exe");
	bool leads_its_threads = pid && (!tgkill(pid, pid, 0) || errno == EPERM);

	return leads_its_threads && program && !access(program, F_OK) ? pid : 0;
}

static struct error *link_one(int program, const struct uprobe_set *set, int *link)
{
	struct perf_event_attr event = {
		.config = set->at_return ? PMU_CONFIG_RETURN : 0,
		.uprobe_path = (uintptr_t)set->path,
		.probe_offset = *set->offsets,
	};
	int64_t type;

	if (!file_read_number(UPROBE_PMU_TYPE, &type))
		return error_new("cannot read " UPROBE_PMU_TYPE);
	event.type = type;
	return perf_event_link_in(set->pid ?: -1, &event, program, *set->cookies, link);
}

static struct error *link_set(enum mechanism mechanism, int program, const struct uprobe_set *set, int *link)
{
	if (mechanism == VIA_UPROBE)
		return link_one(program, set, link);
	*link = uprobe_multi_create(program, set);
	return *link < 0 ? error_os(errno, "the kernel refuses the uprobe") : NULL;
}

struct error *uprobe_link(const struct plan *plan, enum mechanism mechanism, int program, const u64_vec *locations,
			  const uint64_t *cookies, bool at_return, fd_vec *links)
{
	cleanup_free char *path = locations->count ? user_object_held_path(plan->host, *locations->items) : NULL;
	size_t step = mechanism == VIA_UPROBE_MULTI ? locations->count : 1, before = links->count;
	cleanup_free uint64_t *offsets = xcalloc(locations->count, sizeof(*offsets));
	struct error *error = mechanism == VIA_UPROBE ? feature_require(plan->host, FEATURE_UPROBE) : NULL;

	for (size_t i = 0; i < locations->count && !error; i++)
		if (!user_file_offset(plan->host, locations->items[i], &offsets[i]))
			return error_new("its code is not in the file");
	for (size_t i = 0; i < locations->count && !error; i += step) {
		const struct uprobe_set set = {
			.path = path,
			.offsets = offsets + i,
			.cookies = cookies + i,
			.count = step,
			.at_return = at_return,
			.pid = only_process(plan),
		};
		int link = -1;

		error = link_set(mechanism, program, &set, &link);
		if (!error)
			vec_push(links, link);
	}
	while (error && links->count > before)
		close(links->items[--links->count]);
	return error;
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
	recipe->settings[SET_EXIT_ON_RET] = target->return_span > 0;
	uprobe_aim(target->probe.mechanism, recipe);
	return NULL;
}

/* Targets that share a program all take a return probe, or none does. */
static struct error *link_targets(struct loader *loader, struct target *const *targets, size_t count, int program,
				  bool at_exit, fd_vec *links)
{
	bool on_returns = at_exit && (*targets)->return_span;
	cleanup_vec u64_vec locations = { 0 };
	cleanup_vec u64_vec cookies = { 0 };

	for (struct target *const *target = targets; target < targets + count; target++) {
		for (size_t i = 0; i < (on_returns ? (*target)->return_count : 1); i++) {
			vec_push(&locations, on_returns ? (*target)->returns[i] : (*target)->probe.address);
			vec_push(&cookies, (*target)->probe.id);
		}
	}
	return uprobe_link(loader->plan, (*targets)->probe.mechanism, program, &locations, cookies.items,
			   at_exit && !on_returns, links);
}

const struct attacher uprobe_attacher = { .aim = aim, .add_links = link_targets };
const struct attacher uprobe_multi_attacher = { .aim = aim, .add_links = link_targets, .takes_many = true };
