/* The software engine's probes in the kernel. */
#include <inttypes.h>

#include "host/kernel/symbols.h"
#include "live/process/progress.h"
#include "source/soft/choice.h"
#include "source/soft/sites.h"

struct placer {
	struct hooks *hooks;
	struct kprobe_events *events;
	uint64_t text_start;
	struct linking linking;
	bool one_by_one; /* tracefs is out of reach */
	struct progress progress;
};

static struct error *add_probe(struct placer *placer, uint64_t address)
{
	int code;

	if (placer->one_by_one)
		return kprobe_link(placer->linking, placer->hooks->loader->plan->host, address, NULL, 0);
	code = kprobe_events_add_path(placer->events, address - placer->text_start);
	return code ? error_os(code, "the kernel refuses a probe") : NULL;
}

/* Sets `*refusal` if the kernel does not take a probe there. */
static struct error *place(struct placer *placer, struct probe_site site, struct error **refusal)
{
	struct error *error = progress_check(&placer->progress) ?: site_describe(placer->hooks, site.location, &site);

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
		probed_function_drop(probed, placer->progress.log, refusal);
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

static struct error *place_functions(struct hooks *hooks)
{
	struct plan *plan = hooks->loader->plan;
	struct recipe recipe = loader_recipe(hooks->loader, TEMPLATE_SITE, BPF_PROG_TYPE_KPROBE);
	struct placer placer = { hooks, &hooks->loader->kprobe_events, kernel_symbol_address(plan->host, NULL, "_text"),
				 .linking.links = &hooks->links,
				 .progress = progress_start(plan->host->log, "placing probes", plan_site_count(plan)) };
	struct error *error =
		placer.text_start ? kprobe_events_open(placer.events, plan->host) : error_new("kallsyms lacks _text");

	placer.one_by_one = error;
	if (error)
		log_error(plan->host->log, error, "placing probes one by one, which is slower");
	error = loader_load(hooks->loader, &recipe, &placer.linking.program);
	vec_each (probed, &plan->functions)
		if ((*probed)->symbol->kind == SYMBOL_KERNEL)
			error = error ?: place_function(&placer, *probed);
	if (error || !placer.events->has_path_probes)
		return error;
	return kprobe_events_link_path(placer.events, placer.linking);
}

struct error *kernel_sites_attach(struct hooks *hooks)
{
	vec_each (probed, &hooks->loader->plan->functions)
		if ((*probed)->symbol->kind == SYMBOL_KERNEL)
			return place_functions(hooks);
	return NULL;
}
