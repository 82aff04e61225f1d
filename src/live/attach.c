#include "live/attach.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <unistd.h>

#include "host/types.h"
#include "live/kprobe.h"
#include "live/progress.h"
#include "live/signals.h"
#include "live/sites.h"

/* A target's programs; -1 for a hook that it does not need. */
struct pair {
	struct target *target;
	int exit, entry;
};

typedef vec(struct pair) pair_vec;

static struct error *keep_link(struct hooks *hooks, int link, const char *what)
{
	if (link < 0)
		return error_os(errno, "cannot attach %s", what);
	vec_push(&hooks->links, link);
	return NULL;
}

static void drop_links_after(struct hooks *hooks, size_t kept)
{
	while (hooks->links.count > kept)
		close(hooks->links.items[--hooks->links.count]);
}

static struct error *attach_housekeeping(struct hooks *hooks, enum template_id template, const char *tracepoint)
{
	struct recipe recipe = loader_recipe(hooks->loader, template, BPF_PROG_TYPE_RAW_TRACEPOINT);
	int program;
	struct error *error = loader_load(hooks->loader, &recipe, &program);

	return error ?: keep_link(hooks, bpf_raw_tracepoint_open(tracepoint, program), tracepoint);
}

static struct error *provide_frames(struct hooks *hooks)
{
	struct loader *loader = hooks->loader;

	if (loader->maps.fds[MAP_FRAMES] >= 0)
		return NULL;
	return maps_add_frames(&loader->maps, loader->plan)
		       ?: attach_housekeeping(hooks, TEMPLATE_TASK_FREE, "sched_process_free");
}

static struct error *aim_trampoline(struct plan *plan, const struct target *target, enum stage stage,
				    struct recipe *recipe)
{
	recipe->type = BPF_PROG_TYPE_TRACING;
	recipe->attach_type = stage_is_exit(stage) ? BPF_TRACE_FEXIT : BPF_TRACE_FENTRY;
	recipe->attach_btf_id = target->btf_id;
	recipe->settings[SET_CONTEXT] = CONTEXT_TRAMPOLINE;
	recipe->settings[SET_PROBE] = target->probe.id;
	recipe->settings[SET_FUNCTION] = target->probe.address;
	if (target->program)
		return program_open(target->program, &recipe->attach_program_fd);
	return target->probe.module ? kernel_types_fd(plan->host, target->probe.module, &recipe->attach_btf_fd) : NULL;
}

static void aim_kprobe(struct plan *plan, const struct target *target, struct recipe *recipe)
{
	recipe->settings[SET_CONTEXT] = CONTEXT_REGISTERS;
	if (target->probe.mechanism != VIA_KPROBE_MULTI)
		return;
	recipe->attach_type = BPF_TRACE_KPROBE_MULTI;
	/* Where kprobe.multi is built on the function graph tracer, it keeps the order itself. */
	recipe->settings[SET_PAIR_BY_ORDER] = plan->returns_by_function_graph;
}

static struct error *load_stage(struct loader *loader, const struct target *target, enum stage stage, int *program)
{
	static const enum template_id templates[] = {
		[STAGE_ONLY_ENTRY] = TEMPLATE_SINGLE,
		[STAGE_ONLY_EXIT] = TEMPLATE_SINGLE,
		[STAGE_PAIRED_ENTRY] = TEMPLATE_ENTRY,
		[STAGE_PAIRED_EXIT] = TEMPLATE_EXIT,
	};
	struct recipe recipe = loader_recipe(loader, templates[stage], BPF_PROG_TYPE_KPROBE);
	struct error *error = NULL;

	recipe.settings[SET_PHASE] = stage_is_exit(stage) ? PHASE_EXIT : PHASE_ENTRY;
	recipe.settings[SET_PAYLOAD_SIZE] = target->probe.payload_size;
	if (loader->plan->request->mode == MODE_BOTH)
		recipe.settings[SET_REPORT_ENTRY] = target->filters_at_exit ? ENTRY_WITH_EXIT : ENTRY_AT_ONCE;
	/* An entry that is not reported would only push the caller's branches out of another hook's window. */
	if (stage != STAGE_PAIRED_ENTRY || recipe.settings[SET_REPORT_ENTRY] == ENTRY_AT_ONCE)
		recipe.settings[SET_SNAPSHOT] = target->source == SOURCE_LBR;
	recipe.settings[SET_SOFTWARE] = target->source == SOURCE_SOFT;
	if (target->probe.mechanism == VIA_FENTRY)
		error = aim_trampoline(loader->plan, target, stage, &recipe);
	else
		aim_kprobe(loader->plan, target, &recipe);
	if (error)
		return error;
	generate_examine(loader->plan, target, stage, &recipe.examine);
	error = loader_load(loader, &recipe, program);
	asm_free(&recipe.examine);
	if (recipe.attach_program_fd)
		close(recipe.attach_program_fd);
	return error;
}

static struct error *load_pair(struct hooks *hooks, struct pair *pair)
{
	struct loader *loader = hooks->loader;

	pair->entry = pair->exit = -1;
	if (target_is_paired(loader->plan, pair->target))
		return provide_frames(hooks) ?: load_stage(loader, pair->target, STAGE_PAIRED_EXIT, &pair->exit)
						?: load_stage(loader, pair->target, STAGE_PAIRED_ENTRY, &pair->entry);
	if (loader->plan->request->mode == MODE_ENTRY)
		return load_stage(loader, pair->target, STAGE_ONLY_ENTRY, &pair->entry);
	return load_stage(loader, pair->target, STAGE_ONLY_EXIT, &pair->exit);
}

/* `pairs` share their programs, and only kprobe.multi takes more than one. */
static struct error *link_program(struct hooks *hooks, const struct pair *pairs, size_t count, bool at_exit)
{
	const struct probe *probe = &pairs->target->probe;
	int program = at_exit ? pairs->exit : pairs->entry, link;
	cleanup_free uint64_t *addresses = xcalloc(count, sizeof(*addresses));
	cleanup_free uint64_t *cookies = xcalloc(count, sizeof(*cookies));
	struct error *error;

	if (program < 0)
		return NULL;
	if (probe->mechanism == VIA_FENTRY)
		return keep_link(hooks, bpf_raw_tracepoint_open(NULL, program), "a trampoline");
	for (size_t i = 0; i < count; i++) {
		addresses[i] = pairs[i].target->probe.address;
		cookies[i] = pairs[i].target->probe.id;
	}
	if (probe->mechanism == VIA_KPROBE)
		error = kprobe_link(program, *addresses, at_exit, *cookies, &link);
	else
		error = kprobe_multi_link(program, addresses, cookies, count, at_exit, &link);
	return error ?: keep_link(hooks, link, "a kprobe");
}

/* The exit comes first: the later kprobe runs earlier, so the entry still sees the real return address. */
static struct error *link_pairs(struct hooks *hooks, const struct pair *pairs, size_t count)
{
	size_t before = hooks->links.count;
	struct error *error = link_program(hooks, pairs, count, true) ?: link_program(hooks, pairs, count, false);

	if (error)
		drop_links_after(hooks, before);
	return error;
}

static void attach_alone(struct hooks *hooks, struct target *target)
{
	while (!target->skipped) {
		struct pair pair = { .target = target };
		struct error *error = load_pair(hooks, &pair) ?: link_pairs(hooks, &pair, 1);

		if (!error)
			return;
		plan_demote(hooks->loader->plan, target, error);
	}
}

/* One function that the kernel refuses fails the whole link, so halve until it is found. */
static void attach_group(struct hooks *hooks, const struct pair *pairs, size_t count, struct progress *progress)
{
	struct error *error = link_pairs(hooks, pairs, count);

	if (error && count > 1 && !stop_signal()) {
		error_free(error);
		attach_group(hooks, pairs, count / 2, progress);
		attach_group(hooks, pairs + count / 2, count - count / 2, progress);
		return;
	}
	if (error)
		plan_demote(hooks->loader->plan, pairs->target, error);
	progress_advance(progress, count);
}

static int by_programs(const void *a, const void *b)
{
	const struct pair *left = a, *right = b;

	return ORDER(left->exit, right->exit) ?: ORDER(left->entry, right->entry);
}

static void attach_groups(struct hooks *hooks, pair_vec *pairs, struct progress *progress)
{
	vec_sort(pairs, by_programs);
	for (size_t start = 0, end = 0; start < pairs->count && !stop_signal(); start = end) {
		while (end < pairs->count && !by_programs(&pairs->items[start], &pairs->items[end]))
			end++;
		attach_group(hooks, &pairs->items[start], end - start, progress);
	}
}

struct error *hooks_attach(struct hooks *hooks, struct loader *loader)
{
	struct plan *plan = loader->plan;
	struct progress progress = progress_start(plan->host->log, "attaching", plan_traced_count(plan));
	cleanup_vec pair_vec grouped = { 0 };
	struct error *error = NULL;

	hooks->loader = loader;
	kprobe_events_sweep(plan->host);
	if (loader->settings[SET_COMMAND_ONLY])
		error = attach_housekeeping(hooks, TEMPLATE_FORK, "sched_process_fork");
	vec_each (target, &plan->targets) {
		error = error ?: progress_check(&progress);
		if (error || (*target)->skipped)
			continue;
		if ((*target)->probe.mechanism == VIA_KPROBE_MULTI) {
			error = load_pair(hooks, vec_push(&grouped, { .target = *target }));
		} else {
			attach_alone(hooks, *target);
			progress_advance(&progress, 1);
		}
	}
	if (!error)
		attach_groups(hooks, &grouped, &progress);
	error = error ?: progress_check(&progress) ?: plan_check(plan);
	return error ?: plan_uses_source(plan, SOURCE_SOFT) ? sites_attach(hooks) : NULL;
}

uint64_t hooks_count_missed(const struct hooks *hooks)
{
	uint64_t missed = 0;

	vec_each (link, &hooks->links)
		missed += kprobe_link_missed(*link);
	return missed;
}

void hooks_detach(struct hooks *hooks)
{
	struct progress progress =
		progress_start(hooks->loader ? hooks->loader->plan->host->log : NULL, "detaching", hooks->links.count);

	while (hooks->links.count) {
		drop_links_after(hooks, hooks->links.count - 1);
		progress_advance(&progress, 1);
	}
	vec_free(&hooks->links);
	kprobe_event_close(&hooks->site_event, progress.log);
}
