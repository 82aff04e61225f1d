#include "live/hook_set.h"

#include "base/text.h"
#include "event/encoder.h"
#include "sym/demangle.h"

struct error *hook_set_arm(struct hook_set *set, struct source *source, struct arming arming, const u64_vec *functions)
{
	struct batch *batch = NULL;
	struct error *error;

	arming.loader = &set->loader;
	arming.armed = &set->batches;
	error = source->kind->arm(source, &arming, functions, &batch);
	if (!error)
		vec_push(&set->batches, batch);
	return error;
}

struct error *hook_set_arm_sources(struct hook_set *set, struct arming arming)
{
	const struct plan *plan = set->loader.plan;
	struct source *bodies = plan->has_watched_bodies ? plan->sources[SOURCE_BREAKPOINTS] : NULL;
	struct error *error = NULL;

	for (enum branch_source id = SOURCE_LBR; id < SOURCE_AUTO && !error; id++)
		if (targets_use_source(&set->loader.targets, id) && plan->sources[id]->kind->arm)
			error = hook_set_arm(set, plan->sources[id], arming, NULL);
	/* They only add to the paths of probes, so the run can do without them. */
	if (!error && !targets_use_source(&set->loader.targets, SOURCE_BREAKPOINTS) && bodies && bodies->kind->arm) {
		struct error *lack = hook_set_arm(set, bodies, arming, NULL);

		if (lack)
			log_error(set->loader.host->log, lack, "no paths inside the system calls that take no probes");
	}
	return error ?: plan_check_paths(plan, &set->loader.targets);
}

struct error *hook_set_disarm(struct hook_set *set, struct batch *batch, const struct record_sink *sink)
{
	vec_remove(&set->batches, batch);
	return batch->source->kind->disarm(batch, sink);
}

struct error *hook_set_describe(const struct hook_set *set, const struct record_sink *sink)
{
	struct error *error = NULL;

	vec_each (target, &set->loader.targets) {
		struct probe probe = target_probe(*target);

		if (!error && !(*target)->skipped)
			error = encode_probe(sink, &probe);
	}
	return error;
}

static void put_readable(struct buffer *out, const char *symbol)
{
	cleanup_free char *readable = demangled(symbol, false);

	put_text(out, readable ?: symbol);
}

void hook_set_put_summary(const struct hook_set *set, struct buffer *out)
{
	const struct plan *plan = set->loader.plan;
	const target_vec *targets = &set->loader.targets;
	size_t count = targets_traced_count(targets), callees = targets_callee_count(targets), names_end;

	vec_each (target, targets)
		if (count == 1 && !(*target)->skipped && !(*target)->match->is_implied)
			put_readable(out, (*target)->match->probe.name);
	if (count > 1)
		put_format(out, "%zu targets", count);
	if (plan->request->tree_depth)
		put_format(out, " and %zu callee%s", callees, plural(callees));
	names_end = out->size;
	for (enum branch_source id = SOURCE_LBR; id < SOURCE_AUTO; id++) {
		size_t probes = 0;

		if (!targets_use_source(targets, id))
			continue;
		vec_each (batch, &set->batches)
			probes += (*batch)->source == plan->sources[id] ? (*batch)->probe_count : 0;
		put_text(out, ", branches ");
		plan->sources[id]->kind->describe(plan->sources[id], probes, out);
	}
	if (out->size == names_end && capture_shows_calls(plan->captures.request))
		put_text(out, ", without branches");
}

uint64_t hook_set_count_missed(const struct hook_set *set)
{
	uint64_t missed = loader_count_missed(&set->loader, BPF_PROG_TYPE_UNSPEC) +
			  kprobe_events_missed(&set->loader.kprobe_events, &set->hooks.links);

	vec_each (batch, &set->batches)
		missed += (*batch)->source->kind->count_missed ? (*batch)->source->kind->count_missed(*batch) : 0;
	return missed;
}

void hook_set_free(struct hook_set *set)
{
	attached_programs_detach(&set->programs, set->loader.host->log);
	while (set->batches.count)
		error_free(hook_set_disarm(set, *vec_last(&set->batches), NULL));
	hooks_detach(&set->hooks);
	loader_close(&set->loader);
	vec_free(&set->batches);
	vec_free(&set->modules);
	free(set);
}
