/* The software engine's probes in user code. */
#include <bpf/bpf.h>

#include "host/user/objects.h"
#include "live/attach/uprobe.h"
#include "live/process/progress.h"
#include "source/soft/batch.h"

struct placer {
	struct probe_batch *batch;
	enum mechanism mechanism;
	struct linking linking;
};

static struct error *describe(struct host *host, const struct maps *maps, uint64_t key, struct probe_site site)
{
	uint64_t start, end;

	user_code_bounds(host, user_object_at(host, site.location), &start, &end);
	site.code_start = start;
	site.code_end = end;
	return site_describe(maps, key, &site);
}

struct error *probe_batch_switch_user_entries(const struct probe_batch *batch, bool on)
{
	const struct loader *loader = batch->loader;
	struct error *error = NULL;

	vec_each (probed, &batch->functions) {
		const struct target *target =
			(*probed)->symbol->kind == SYMBOL_USER ? probe_batch_target(batch, *probed) : NULL;

		if (!target || (*probed)->dropped || error)
			continue;
		if (on)
			error = describe(loader->host, &loader->maps, target->id, site_of_entry(*probed, true));
		else
			bpf_map_delete_elem(loader->maps.fds[MAP_SITES], &(uint64_t){ target->id });
	}
	return error;
}

/* Appends the locations that need a probe. A target's entry needs none. */
static struct error *describe_function(const struct probe_batch *batch, const struct probed_function *probed,
				       u64_vec *locations)
{
	const struct graph *graph = &probed->graph;
	struct host *host = batch->loader->host;
	struct error *error = NULL;

	if (!probe_batch_target(batch, probed)) {
		error = describe(host, &batch->maps, probed->entry_site, site_of_entry(probed, false));
		vec_push(locations, probed->entry_site);
	}
	for (uint32_t index = 0; index < graph->count && !error; index++) {
		struct probe_site site = site_of_node(probed, index);

		if (!site.watch)
			continue;
		error = describe(host, &batch->maps, site.location, site);
		vec_push(locations, site.location);
	}
	return error;
}

/* The functions are in one object. A refusal fails the whole link, so halve until its probed is found. */
static struct error *place(struct placer *placer, struct probed_function *const *functions, size_t count,
			   struct progress *progress)
{
	cleanup_vec u64_vec locations = { 0 };
	struct error *refusal, *error = progress_check(progress);

	for (size_t i = 0; i < count && !error; i++)
		error = describe_function(placer->batch, functions[i], &locations);
	if (error)
		return error;
	refusal = uprobe_link(placer->linking, placer->batch->loader, placer->mechanism, &locations, locations.items);
	if (refusal && count > 1) {
		error_free(refusal);
		return place(placer, functions, count / 2, progress)
			       ?: place(placer, functions + count / 2, count - count / 2, progress);
	}
	if (refusal)
		probe_batch_drop(placer->batch, *functions, refusal);
	progress_advance(progress, count);
	return NULL;
}

/* A switch table may not be in memory yet, and only a program that may sleep can fault it in. */
static struct error *load(struct placer *placer)
{
	struct loader *loader = placer->batch->loader;
	struct recipe recipe = loader_recipe(loader, TEMPLATE_SITE, BPF_PROG_TYPE_KPROBE);
	struct error *error;

	recipe.own_maps = &placer->batch->maps;
	uprobe_aim(placer->mechanism, &recipe);
	recipe.settings[SET_MAY_SLEEP] = true;
	error = loader_load(loader, &recipe, &placer->linking.program);
	if (!error)
		return NULL;
	log_debug(loader->host->log, "probes in user code cannot sleep: %s", error->message);
	error_free(error);
	recipe.settings[SET_MAY_SLEEP] = false;
	return loader_load(loader, &recipe, &placer->linking.program);
}

static uint32_t object_of(const struct probed_function *probed)
{
	return location_object(probed->symbol->start);
}

enum mechanism probe_batch_user_mechanism(const struct probe_batch *batch)
{
	enum mechanism mechanism = VIA_UPROBE;

	vec_each (target, &batch->loader->targets)
		if ((*target)->match->probe.kind == PROBE_USER_FUNCTION)
			mechanism = (*target)->attachment->mechanism;
	return mechanism;
}

struct error *probe_batch_place_in_user_code(struct probe_batch *batch)
{
	struct placer placer = { batch, probe_batch_user_mechanism(batch),
				 .linking = { .program = -1, .links = &batch->links } };
	cleanup(progress_end) struct progress progress =
		progress_start(batch->loader->host->log, "placing probes", batch->functions.count);
	struct probed_function *const *functions = batch->functions.items;
	struct error *error = NULL;

	for (size_t first = 0, end; first < batch->functions.count && !error; first = end) {
		for (end = first + 1; end < batch->functions.count && placer.mechanism == VIA_UPROBE_MULTI &&
				      object_of(functions[end]) == object_of(functions[first]);)
			end++;
		if (!object_of(functions[first]))
			continue;
		error = placer.linking.program < 0 ? load(&placer) : NULL;
		error = error ?: place(&placer, functions + first, end - first, &progress);
	}
	return error;
}
