#include "live/attach/attach.h"

#include <unistd.h>

#include "live/attach/attacher.h"
#include "live/attach/tail_call_dispatch.h"
#include "live/attach/uprobe.h"
#include "live/process/progress.h"
#include "live/process/signals.h"

static const struct attacher *const attachers[MECHANISM_COUNT] = {
	[VIA_BLOCK] = &block_attacher,
	[VIA_RUNQ] = &runq_attacher,
	[VIA_TICK] = &tick_attacher,
	[VIA_FENTRY] = &trampoline_attacher,
	[VIA_FENTRY_MULTI] = &fentry_multi_attacher,
	[VIA_KPROBE] = &kprobe_attacher,
	[VIA_UPROBE] = &uprobe_attacher,
	[VIA_UPROBE_MULTI] = &uprobe_multi_attacher,
	[VIA_KPROBE_MULTI] = &kprobe_multi_attacher,
	[VIA_SYSCALL] = &syscall_attacher,
	[VIA_TRACEPOINT] = &tracepoint_attacher,
	[VIA_RAW_TRACEPOINT] = &raw_tracepoint_attacher,
};

/* -1 for a hook that is not needed. */
struct program_pair {
	int exit, entry;
};

/* Targets that share their programs and links. */
struct group {
	struct program_pair programs;
	target_vec targets;
};

typedef vec(struct group) group_vec;

/* Runs a template that reports nothing itself on a raw tracepoint. */
static struct error *add_housekeeping(struct hooks *hooks, enum template_id template, const char *tracepoint)
{
	struct recipe recipe = loader_recipe(hooks->loader, template, BPF_PROG_TYPE_RAW_TRACEPOINT);
	struct linking linking = { .links = &hooks->links };

	return loader_load(hooks->loader, &recipe, &linking.program) ?: raw_tracepoint_link(linking, tracepoint);
}

static struct error *provide_frames(struct hooks *hooks)
{
	struct loader *loader = hooks->loader;
	struct error *error;

	if (loader->maps.fds[MAP_FRAMES] >= 0)
		return NULL;
	error = maps_add_frames(&loader->maps, loader->plan)
			?: add_housekeeping(hooks, TEMPLATE_TASK_FREE, "sched_process_free");
	if (error || !loader->maps.counts_blind_spells)
		return error;
	return add_housekeeping(hooks, TEMPLATE_LEAVING_CPU, "sched_switch");
}

/* A program that serves several targets needs what any of them does. */
static void add_settings(const struct plan *plan, const struct target *target, enum stage stage, uint64_t *settings)
{
	settings[SET_PHASE] = stage_is_exit(stage) ? PHASE_EXIT : target->match->is_hit ? PHASE_HIT : PHASE_ENTRY;
	settings[SET_PAYLOAD_SIZE] = MAX(settings[SET_PAYLOAD_SIZE], target->capture->probe.payload_size);
	settings[SET_BLINDED_BY] = target_blinding(&plan->preemption, target);
	settings[SET_SOFTWARE] |= source_logs_hits(target->attachment->source);
	settings[SET_BREAKPOINTS] |= target->attachment->source == SOURCE_BREAKPOINTS;
	settings[SET_MARKS_ENTRY] |= target->attachment->marks_entry;
	settings[SET_TREE_ROLE] = target->match->tree_role;
	/* The function of a system call is not a level of its own. */
	if (target->match->tree_role == TREE_ROOT)
		settings[SET_TREE_DEPTH] = plan->request->tree_depth + (target->match->probe.kind == PROBE_SYSCALL);
	if (plan->captures.mode == MODE_BOTH && settings[SET_REPORT_ENTRY] != ENTRY_WITH_EXIT)
		settings[SET_REPORT_ENTRY] = target->capture->filters_at_exit ? ENTRY_WITH_EXIT : ENTRY_AT_ONCE;
	/* An entry that is not reported would only push the caller's branches out of another hook's window. */
	if (stage != STAGE_PAIRED_ENTRY || settings[SET_REPORT_ENTRY] == ENTRY_AT_ONCE)
		settings[SET_SNAPSHOT] |= target->attachment->source == SOURCE_LBR;
}

static struct error *load_stage(struct loader *loader, const struct target *target, enum stage stage, int *program)
{
	static const enum template_id templates[] = {
		[STAGE_ONLY_ENTRY] = TEMPLATE_SINGLE,
		[STAGE_ONLY_EXIT] = TEMPLATE_SINGLE,
		[STAGE_PAIRED_ENTRY] = TEMPLATE_ENTRY,
		[STAGE_PAIRED_EXIT] = TEMPLATE_EXIT,
	};
	const struct attacher *attacher = attachers[target->attachment->mechanism];
	struct recipe recipe = loader_recipe(loader, templates[stage], BPF_PROG_TYPE_UNSPEC);
	const struct plan *plan = loader->plan;
	struct error *error;

	if (match_is_callee(target->match))
		recipe.template = stage_is_exit(stage) ? TEMPLATE_CALLEE_EXIT : TEMPLATE_CALLEE_ENTRY;
	recipe.settings[SET_SOFTWARE] = false;
	/* A packet is handled in whichever task it interrupts, which says nothing of whose it is. */
	if (target->match->at_interface)
		recipe.settings[SET_COMMAND_ONLY] = false;
	if (attacher->dispatches) {
		vec_each (other, &loader->targets)
			if (!(*other)->skipped && (*other)->attachment->mechanism == target->attachment->mechanism)
				add_settings(plan, *other, stage, recipe.settings);
		generate_dispatch(&plan->captures, &loader->constants, &loader->targets, target->attachment->mechanism,
				  stage, &recipe.examine);
	} else {
		add_settings(plan, target, stage, recipe.settings);
		generate_examine(&plan->captures, &loader->constants, target, stage, &recipe.examine);
	}
	error = attacher->aim(loader, target, stage, &recipe) ?: loader_load(loader, &recipe, program);
	asm_free(&recipe.examine);
	if (recipe.attach_program_fd > 0)
		close(recipe.attach_program_fd);
	return error;
}

static struct error *load_programs(struct hooks *hooks, const struct target *target, struct program_pair *programs)
{
	struct loader *loader = hooks->loader;

	*programs = (struct program_pair){ -1, -1 };
	if (target_is_paired(&loader->plan->captures, target))
		return provide_frames(hooks) ?: load_stage(loader, target, STAGE_PAIRED_EXIT, &programs->exit)
						?: load_stage(loader, target, STAGE_PAIRED_ENTRY, &programs->entry);
	if (loader->plan->captures.mode == MODE_ENTRY || target->match->is_hit)
		return load_stage(loader, target, STAGE_ONLY_ENTRY, &programs->entry);
	return load_stage(loader, target, STAGE_ONLY_EXIT, &programs->exit);
}

static struct error *link_program(struct hooks *hooks, int program, bool at_exit, struct target *const *targets,
				  size_t count)
{
	const struct attacher *attacher = attachers[(*targets)->attachment->mechanism];
	struct linking linking = { program, at_exit, &hooks->links };

	return program < 0 ? NULL : attacher->link(hooks->loader, targets, count, linking);
}

/* The exit comes first: the later kprobe runs earlier, so the entry still sees the real return address. */
static struct error *link_programs(struct hooks *hooks, struct program_pair programs, struct target *const *targets,
				   size_t count)
{
	size_t before = hooks->links.count;
	struct error *error = link_program(hooks, programs.exit, true, targets, count)
				      ?: link_program(hooks, programs.entry, false, targets, count);

	if (error)
		close_after(&hooks->links, before);
	return error;
}

static bool attaches_alone(const struct target *target)
{
	const struct attacher *attacher = attachers[target->attachment->mechanism];

	return !target->skipped && !attacher->takes_many && !attacher->dispatches;
}

static void attach_alone(struct hooks *hooks, struct target *target, struct progress *progress)
{
	while (attaches_alone(target)) {
		struct program_pair programs;
		struct error *error =
			load_programs(hooks, target, &programs) ?: link_programs(hooks, programs, &target, 1);

		for (const struct companion *more = attachers[target->attachment->mechanism]->companions;
		     !error && more && more->tracepoint; more++)
			error = add_housekeeping(hooks, more->template, more->tracepoint);
		if (!error) {
			progress_advance(progress, 1);
			return;
		}
		plan_fall_back(hooks->loader->plan, target, error, &hooks->loader->arena);
	}
}

static struct error *join_group(struct hooks *hooks, struct target *target, group_vec *groups)
{
	struct program_pair programs;
	struct error *error;

	vec_each (group, groups) {
		if (attachers[target->attachment->mechanism]->dispatches &&
		    group->targets.items[0]->attachment->mechanism == target->attachment->mechanism) {
			vec_push(&group->targets, target);
			return NULL;
		}
	}
	error = load_programs(hooks, target, &programs);
	if (error)
		return error;
	vec_each (group, groups) {
		if (group->programs.exit == programs.exit && group->programs.entry == programs.entry &&
		    group->targets.items[0]->match->return_span == target->match->return_span &&
		    location_object(group->targets.items[0]->attachment->address) ==
			    location_object(target->attachment->address)) {
			vec_push(&group->targets, target);
			return NULL;
		}
	}
	vec_push(groups, { .programs = programs });
	vec_push(&vec_last(groups)->targets, target);
	return NULL;
}

/* Not one with an LBR, whose window the tail call would shorten. */
static bool can_merge(const struct loader *loader, const struct group *group)
{
	return group->targets.items[0]->attachment->mechanism == VIA_KPROBE_MULTI &&
	       !targets_use_source(&loader->targets, SOURCE_LBR);
}

static bool has_same_hooks(const struct group *one, const struct group *other)
{
	return (one->programs.exit < 0) == (other->programs.exit < 0) &&
	       (one->programs.entry < 0) == (other->programs.entry < 0);
}

typedef vec(struct group *) member_vec;

/* Replaces `program`, unless that hook is not needed, with one that leads to those of all the members. */
static struct error *switch_between(struct loader *loader, const member_vec *members, bool at_exit, int *program)
{
	struct tail_call_dispatch board = { -1, -1 };
	uint32_t last_probe = 0;
	struct error *error;

	if (*program < 0)
		return NULL;
	vec_each (target, &loader->targets)
		last_probe = MAX(last_probe, (*target)->id);
	error = tail_call_dispatch_open(&board, loader, last_probe);
	vec_each (member, members) {
		int own = at_exit ? (*member)->programs.exit : (*member)->programs.entry;

		vec_each (target, &(*member)->targets)
			error = error ?: tail_call_dispatch_connect(&board, (*target)->id, own);
	}
	*program = board.program;
	return error;
}

/* Moves into `first` the targets of the later groups that can share its links. */
static void merge_groups(struct loader *loader, struct group *first, const struct group *end)
{
	struct program_pair programs = first->programs;
	cleanup_vec member_vec members = { 0 };
	struct error *error;

	for (struct group *group = first; group < end; group++)
		if (group->targets.count && can_merge(loader, group) && has_same_hooks(group, first))
			vec_push(&members, group);
	if (members.count < 2 || members.items[0] != first)
		return;
	error = switch_between(loader, &members, true, &programs.exit)
			?: switch_between(loader, &members, false, &programs.entry);
	if (error) {
		log_debug(loader->host->log, "using a link for each signature: %s", error->message);
		error_free(error);
		return;
	}
	first->programs = programs;
	for (size_t i = 1; i < members.count; i++) {
		vec_each (target, &members.items[i]->targets)
			vec_push(&first->targets, *target);
		members.items[i]->targets.count = 0;
	}
}

/* One function that the kernel refuses fails the whole link, so halve until it is found. */
static struct error *attach_together(struct hooks *hooks, struct program_pair programs, struct target *const *targets,
				     size_t count, struct progress *progress)
{
	struct error *error = progress_check(progress) ?: link_programs(hooks, programs, targets, count);

	if (error && (stop_signal() || attachers[(*targets)->attachment->mechanism]->dispatches))
		return error;
	if (error && count > 1) {
		error_free(error);
		return attach_together(hooks, programs, targets, count / 2, progress)
			       ?: attach_together(hooks, programs, targets + count / 2, count - count / 2, progress);
	}
	if (error) {
		plan_fall_back(hooks->loader->plan, *targets, error, &hooks->loader->arena);
		attach_alone(hooks, *targets, progress);
	}
	if (!attaches_alone(*targets))
		progress_advance(progress, count);
	return NULL;
}

/* A function shares a `ret` with the one that it jumps to, whose hook must run first there, and so come later. */
static void put_in_order(const struct loader *loader, target_vec *ordered)
{
	size_t widest = 0;

	vec_each (target, &loader->targets)
		widest = MAX(widest, (*target)->match->return_span);
	for (size_t span = widest + 1; span--;)
		vec_each (target, &loader->targets)
			if ((*target)->match->return_span == span)
				vec_push(ordered, *target);
}

struct error *hooks_attach(struct hooks *hooks, struct loader *loader)
{
	size_t count = targets_traced_count(&loader->targets) + targets_callee_count(&loader->targets);
	cleanup(progress_end) struct progress progress = progress_start(loader->host->log, "attaching", count);
	cleanup_vec group_vec groups = { 0 };
	cleanup_vec target_vec ordered = { 0 };
	struct error *error = NULL;

	hooks->loader = loader;
	put_in_order(loader, &ordered);
	/* These come first, since one that is refused may fall back on a shared link. */
	vec_each (target, &ordered)
		if (!(error = error ?: progress_check(&progress)))
			attach_alone(hooks, *target, &progress);
	vec_each (target, &ordered)
		if (!error && !(*target)->skipped && !attaches_alone(*target))
			error = progress_check(&progress) ?: join_group(hooks, *target, &groups);
	vec_each (group, &groups) {
		if (!error && group->targets.count) {
			merge_groups(hooks->loader, group, groups.items + groups.count);
			error = attach_together(hooks, group->programs, group->targets.items, group->targets.count,
						&progress);
		}
		vec_free(&group->targets);
	}
	if (!error && loader->plan->matches.catch_sites.count) {
		struct error *lack = uprobe_watch_exceptions(loader, (struct linking){ .links = &hooks->links });

		if (lack)
			log_error(loader->host->log, lack, "calls that an exception leaves count as unmatched");
	}
	return error ?: progress_check(&progress) ?: targets_check(&loader->targets);
}

struct error *hooks_follow_command(struct hooks *hooks, struct loader *loader)
{
	hooks->loader = loader;
	return loader->settings[SET_COMMAND_ONLY] ? add_housekeeping(hooks, TEMPLATE_FORK, "sched_wakeup_new") : NULL;
}

void hooks_detach(struct hooks *hooks)
{
	if (!hooks->loader)
		return;
	kprobe_events_close(&hooks->loader->kprobe_events, &hooks->links, hooks->loader->host->log);
}
