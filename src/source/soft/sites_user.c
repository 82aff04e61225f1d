/* The software engine's probes in user code. */
#include <bpf/bpf.h>

#include "host/user/objects.h"
#include "live/attach/uprobe.h"
#include "live/process/progress.h"
#include "source/soft/sites.h"

struct placer {
	struct hooks *hooks;
	struct plan *plan;
	enum mechanism mechanism;
	struct linking linking;
};

static const struct target *target_of(const struct plan *plan, const struct probed_function *probed)
{
	vec_each (target, &plan->targets)
		if ((*target)->probed == probed && !(*target)->skipped)
			return *target;
	return NULL;
}

static struct error *describe(const struct placer *placer, uint64_t key, struct probe_site site)
{
	struct host *host = placer->plan->host;
	uint64_t start, end;

	user_code_bounds(host, user_object_at(host, site.location), &start, &end);
	site.code_start = start;
	site.code_end = end;
	return site_describe(placer->hooks, key, &site);
}

/* Appends the locations that need a probe. A target's entry needs none, since its entry hook logs that hit. */
static struct error *describe_function(const struct placer *placer, const struct probed_function *probed,
				       u64_vec *locations)
{
	const struct graph *graph = &probed->graph;
	const struct target *target = target_of(placer->plan, probed);
	const struct probe_site entry = site_of_entry(probed, target);
	struct error *error = describe(placer, target ? target->probe.id : entry.location, entry);

	if (!target)
		vec_push(locations, entry.location);
	for (uint32_t index = 0; index < graph->count && !error; index++) {
		struct probe_site site = site_of_node(probed, index);

		if (!site.watch)
			continue;
		error = describe(placer, site.location, site);
		vec_push(locations, site.location);
	}
	return error;
}

static void drop(struct placer *placer, struct probed_function *probed, struct error *refusal)
{
	const struct target *target = target_of(placer->plan, probed);

	probed_function_drop(probed, placer->plan->host->log, refusal);
	if (target)
		bpf_map_delete_elem(placer->hooks->loader->maps.fds[MAP_SITES], &(uint64_t){ target->probe.id });
}

/* The functions are in one object. A refusal fails the whole link, so halve until its probed is found. */
static struct error *place(struct placer *placer, struct probed_function *const *functions, size_t count,
			   struct progress *progress)
{
	cleanup_vec u64_vec locations = { 0 };
	struct error *refusal, *error = progress_check(progress);

	for (size_t i = 0; i < count && !error; i++)
		error = describe_function(placer, functions[i], &locations);
	if (error)
		return error;
	refusal = uprobe_link(placer->linking, placer->plan, placer->mechanism, &locations, locations.items);
	if (refusal && count > 1) {
		error_free(refusal);
		return place(placer, functions, count / 2, progress)
			       ?: place(placer, functions + count / 2, count - count / 2, progress);
	}
	if (refusal)
		drop(placer, *functions, refusal);
	progress_advance(progress, count);
	return NULL;
}

/* A switch table may not be in memory yet, and only a program that may sleep can fault it in. */
static struct error *load(struct placer *placer)
{
	struct loader *loader = placer->hooks->loader;
	struct recipe recipe = loader_recipe(loader, TEMPLATE_SITE, BPF_PROG_TYPE_KPROBE);
	struct error *error;

	uprobe_aim(placer->mechanism, &recipe);
	recipe.settings[SET_MAY_SLEEP] = true;
	error = loader_load(loader, &recipe, &placer->linking.program);
	if (!error)
		return NULL;
	log_debug(placer->plan->host->log, "probes in user code cannot sleep: %s", error->message);
	error_free(error);
	recipe.settings[SET_MAY_SLEEP] = false;
	return loader_load(loader, &recipe, &placer->linking.program);
}

static uint32_t object_of(const struct probed_function *probed)
{
	return location_object(probed->symbol->start);
}

struct error *user_sites_attach(struct hooks *hooks)
{
	struct plan *plan = hooks->loader->plan;
	struct placer placer = { hooks, plan, .linking = { .program = -1, .links = &hooks->links } };
	struct progress progress = progress_start(plan->host->log, "placing probes", plan->functions.count);
	struct probed_function *const *functions = plan->functions.items;
	struct error *error = NULL;

	vec_each (target, &plan->targets)
		if ((*target)->probe.kind == PROBE_USER_FUNCTION)
			placer.mechanism = (*target)->probe.mechanism;
	for (size_t first = 0, end; first < plan->functions.count && !error; first = end) {
		for (end = first + 1; end < plan->functions.count && placer.mechanism == VIA_UPROBE_MULTI &&
				      object_of(functions[end]) == object_of(functions[first]);)
			end++;
		if (!object_of(functions[first]))
			continue;
		error = placer.linking.program < 0 ? load(&placer) : NULL;
		error = error ?: place(&placer, functions + first, end - first, &progress);
	}
	return error;
}
