#include "source/soft/batch.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "event/encoder.h"
#include "source/soft/soft.h"

#define ENTRY_REFUSED "the kernel refuses a probe on its entry"

struct error *site_describe(const struct maps *maps, uint64_t key, const struct probe_site *site)
{
	if (bpf_map_update_elem(maps->fds[MAP_SITES], &key, site, BPF_ANY))
		return error_os(errno, "cannot describe a probe to the kernel");
	return NULL;
}

struct probe_site site_of_entry(const struct probed_function *probed, bool starts_path)
{
	return (struct probe_site){
		.id = probed->graph.first_site + probed->graph.count,
		.watch = WATCH_ENTRY,
		.starts_path = starts_path,
		.location = probed->entry_site,
	};
}

struct probe_site site_of_node(const struct probed_function *probed, uint32_t index)
{
	const struct site_state *state = &probed->sites[index];
	const struct node *node = &probed->graph.nodes[index];

	return (struct probe_site){
		.id = probed->graph.first_site + index,
		.watch = node->watch,
		.base = arch.saved_at(state->operand.base),
		.index = arch.saved_at(state->operand.index),
		.scale = state->operand.scale,
		.in_memory = state->operand.in_memory,
		.displacement = state->operand.displacement,
		.location = probed_function_probe_address(probed, index),
	};
}

struct target *probe_batch_target(const struct probe_batch *batch, const struct probed_function *probed)
{
	vec_each (target, &batch->loader->targets)
		if (!(*target)->skipped && (*target)->attachment->source == SOURCE_SOFT &&
		    (*target)->attachment->address == probed->graph.start)
			return *target;
	return NULL;
}

void probe_batch_drop(struct probe_batch *batch, struct probed_function *probed, struct error *refusal)
{
	cleanup_free char *consequence = xasprintf("no path inside %s", probed->symbol->name);
	struct target *target = probe_batch_target(batch, probed);
	struct attachment way;

	log_error(batch->loader->host->log, refusal, consequence);
	probed->dropped = true;
	if (!target)
		return;
	way = *target->attachment;
	way.no_path = ENTRY_REFUSED;
	target_reattach(target, way, &batch->loader->arena);
}

static bool holds(const struct probe_batch *batch, uint64_t function)
{
	vec_each (probed, &batch->functions)
		if ((*probed)->graph.start == function)
			return true;
	return false;
}

static bool is_armed(const struct probe_batch *batch, const batch_vec *armed, uint64_t function)
{
	vec_each (other, armed)
		if ((*other)->source == batch->batch.source && holds((const struct probe_batch *)*other, function))
			return true;
	return holds(batch, function);
}

static void add_copy(struct probe_batch *batch, const struct probed_function *original)
{
	struct probed_function *copy = arena_memdup(&batch->arena, original, sizeof(*copy));
	struct graph *graph = &copy->graph;

	graph->nodes = arena_memdup(&batch->arena, graph->nodes, graph->count * sizeof(*graph->nodes));
	copy->sites = arena_memdup(&batch->arena, copy->sites, graph->count * sizeof(*copy->sites));
	graph->first_site = batch->end_site;
	batch->end_site += graph->count + 1;
	vec_push(&batch->functions, copy);
}

static void add_functions(struct probe_batch *batch, const batch_vec *armed, const u64_vec *functions)
{
	struct source *source = batch->batch.source;
	const struct probed_function *probed;

	for (size_t i = 0; !functions && (probed = soft_chosen(source, i)); i++)
		add_copy(batch, probed);
	for (size_t i = 0; functions && i < functions->count; i++) {
		probed = soft_function(source, functions->items[i]);
		if (probed && !is_armed(batch, armed, functions->items[i]))
			add_copy(batch, probed);
	}
}

static void count_probes(struct probe_batch *batch)
{
	batch->batch.probe_count = 0;
	vec_each (probed, &batch->functions)
		batch->batch.probe_count += probed_function_probe_count(*probed);
}

static struct error *describe_function(const struct probed_function *probed, const struct arming *arming)
{
	const struct graph *graph = &probed->graph;
	bool is_in_module = probed->symbol->kind == SYMBOL_KERNEL && probed->symbol->module;

	/* A module can be unloaded before its last calls are read, and its names go with it. */
	if (is_in_module || probed->dropped)
		catalog_symbol(arming->catalog, graph->start);
	for (const struct node *node = graph->nodes; is_in_module && node < graph->nodes + graph->count; node++)
		if (node->target)
			catalog_symbol(arming->catalog, node->target);
	if (probed->dropped)
		return encode_refusal(arming->sink, graph->start, ENTRY_REFUSED);
	return encode_graph(arming->sink, graph);
}

static struct error *put_in_place(struct probe_batch *batch, const struct arming *arming)
{
	struct error *error =
		maps_add_sites(&batch->maps, batch->end_site - batch->first_site) ?: maps_add_switch(&batch->maps);

	if (error)
		return error;
	count_probes(batch);
	error = probe_batch_place_in_kernel(batch) ?: probe_batch_place_in_user_code(batch);
	count_probes(batch);
	vec_each (probed, &batch->functions)
		error = error ?: describe_function(*probed, arming);
	if (error)
		return error;
	/* All at once: from a function with only some of its probes, wrong branches would be inferred. */
	return maps_switch(&batch->maps, true) ?: probe_batch_switch_user_entries(batch, true);
}

struct error *probe_batch_arm(struct source *source, const struct arming *arming, const u64_vec *functions,
			      struct batch **armed)
{
	struct probe_batch *batch = xcalloc(1, sizeof(*batch));
	struct error *error;

	*batch = (struct probe_batch){ .batch.source = source,
				       .loader = arming->loader,
				       .maps = maps_inside(&arming->loader->maps) };
	batch->first_site = batch->end_site = *arming->next_site;
	if (arming->gauges) {
		error = probe_batch_place_gauges(batch, arming);
	} else {
		add_functions(batch, arming->armed, functions);
		*arming->next_site = batch->end_site;
		error = batch->functions.count ? put_in_place(batch, arming) : NULL;
	}
	if (error)
		return error_first(error, probe_batch_disarm(&batch->batch, NULL));
	*armed = &batch->batch;
	return NULL;
}

struct error *probe_batch_disarm(struct batch *armed, const struct record_sink *sink)
{
	struct probe_batch *batch = (struct probe_batch *)armed;
	const struct log *log = batch->loader->host->log;
	struct error *error = NULL;

	/* The stream hears of it first, so every call that can have lost hits is decoded afterwards. */
	if (sink && batch->functions.count) {
		error = encode_withdrawal(sink, batch->first_site, batch->end_site);
		error = error_first(error, probe_batch_switch_user_entries(batch, false));
		error = error_first(error, maps_switch(&batch->maps, false));
	}
	kprobe_events_close(&batch->events, &batch->links, log);
	maps_close(&batch->maps);
	vec_free(&batch->functions);
	arena_free(&batch->arena);
	free(batch);
	return error;
}

uint64_t probe_batch_count_missed(const struct batch *armed)
{
	const struct probe_batch *batch = (const struct probe_batch *)armed;

	return kprobe_events_missed(&batch->events, &batch->links);
}
