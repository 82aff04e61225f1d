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

struct error *uprobe_link(const struct plan *plan, enum mechanism mechanism, int program, const uint64_t *locations,
			  const uint64_t *cookies, size_t count, bool at_return, int *link)
{
	cleanup_free uint64_t *offsets = xcalloc(count, sizeof(*offsets));
	const struct uprobe_set set = {
		.path = user_object_at(plan->host, locations[0])->access_path,
		.offsets = offsets,
		.cookies = cookies,
		.count = count,
		.at_return = at_return,
		.pid = only_process(plan),
	};

	for (size_t i = 0; i < count; i++)
		if (!user_file_offset(plan->host, locations[i], &offsets[i]))
			return error_new("its code is not in the file");
	if (mechanism == VIA_UPROBE)
		return feature_require(plan->host, FEATURE_UPROBE) ?: link_one(program, &set, link);
	*link = uprobe_multi_create(program, &set);
	return *link < 0 ? error_os(errno, "the kernel refuses the uprobe") : NULL;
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
	uprobe_aim(target->probe.mechanism, recipe);
	return NULL;
}

static struct error *link_targets(struct loader *loader, struct target *const *targets, size_t count, int program,
				  bool at_exit, int *link)
{
	cleanup_free uint64_t *locations = xcalloc(count, sizeof(*locations));
	cleanup_free uint64_t *cookies = xcalloc(count, sizeof(*cookies));

	for (size_t i = 0; i < count; i++) {
		locations[i] = targets[i]->probe.address;
		cookies[i] = targets[i]->probe.id;
	}
	return uprobe_link(loader->plan, (*targets)->probe.mechanism, program, locations, cookies, count, at_exit,
			   link);
}

const struct attacher uprobe_attacher = { .aim = aim, .link = link_targets };
const struct attacher uprobe_multi_attacher = { .aim = aim, .link = link_targets, .takes_many = true };
