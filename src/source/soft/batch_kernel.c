/* The software engine's probes in the kernel. */
#include <inttypes.h>

#include "host/kernel/symbols.h"
#include "live/process/progress.h"
#include "source/soft/batch.h"

struct placer {
	struct probe_batch *batch;
	uint64_t text_start;
	struct linking linking;
	bool one_by_one; /* tracefs is out of reach */
	struct progress progress;
};

static struct error *add_probe(struct placer *placer, uint64_t address)
{
	int code;

	if (placer->one_by_one)
		return kprobe_link(placer->linking, placer->batch->loader->host, address, NULL, 0);
	code = kprobe_events_add_path(&placer->batch->events, address - placer->text_start);
	return code ? error_os(code, "the kernel refuses a probe") : NULL;
}

/* Sets `*refusal` if the kernel does not take a probe there. */
static struct error *place(struct placer *placer, struct probe_site site, struct error **refusal)
{
	struct error *error =
		progress_check(&placer->progress) ?: site_describe(&placer->batch->maps, site.location, &site);

	*refusal = error ? NULL : add_probe(placer, site.location);
	progress_advance(&placer->progress, !*refusal);
	return error;
}

static struct error *place_node(struct placer *placer, struct probed_function *probed, uint32_t index)
{
	const struct node *node = &probed->graph.nodes[index];
	struct site_state *state = &probed->sites[index];
	struct error *refusal, *error = place(placer, site_of_node(probed, index), &refusal);

	state->placed = !refusal;
	if (!refusal)
		return error;
	log_debug(placer->progress.log, "%s at %#" PRIx64 ": %s", probed->symbol->name, node->address,
		  refusal->message);
	error_free(refusal);
	state->possible = WATCH_NONE;
	probed_function_place_probes(probed);
	return error;
}

static struct error *place_function(struct placer *placer, struct probed_function *probed)
{
	const struct graph *graph = &probed->graph;
	struct error *refusal, *error = place(placer, site_of_entry(probed, probed->starts_path), &refusal);

	if (refusal) {
		probe_batch_drop(placer->batch, probed, refusal);
		return NULL;
	}
	for (uint32_t index = 0; index < graph->count && !error;) {
		if (!graph->nodes[index].watch || probed->sites[index].placed) {
			index++;
			continue;
		}
		error = place_node(placer, probed, index);
		/* A refusal changes the plan, for earlier nodes too. */
		index = probed->sites[index].placed ? index : 0;
	}
	return error;
}

static struct error *place_functions(struct probe_batch *batch)
{
	struct host *host = batch->loader->host;
	struct recipe recipe = loader_recipe(batch->loader, TEMPLATE_SITE, BPF_PROG_TYPE_KPROBE);
	struct placer placer = { batch, kernel_symbol_address(host, NULL, "_text"), .linking.links = &batch->links,
				 .progress = progress_start(host->log, "placing probes", batch->batch.probe_count) };
	struct error *error =
		placer.text_start ? kprobe_events_open(&batch->events, host) : error_new("kallsyms lacks _text");

	placer.one_by_one = error;
	if (error)
		log_error(host->log, error, "placing probes one by one, which is slower");
	recipe.own_maps = &batch->maps;
	error = loader_load(batch->loader, &recipe, &placer.linking.program);
	vec_each (probed, &batch->functions)
		if (!error && (*probed)->symbol->kind == SYMBOL_KERNEL)
			error = place_function(&placer, *probed);
	progress_end(&placer.progress);
	if (error || !batch->events.path_probes.count)
		return error;
	return kprobe_events_link_path(&batch->events, placer.linking);
}

struct error *probe_batch_place_in_kernel(struct probe_batch *batch)
{
	vec_each (probed, &batch->functions)
		if ((*probed)->symbol->kind == SYMBOL_KERNEL)
			return place_functions(batch);
	return NULL;
}
