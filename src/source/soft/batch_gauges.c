/* A batch of gauges: probes that read the values on a path. See abi/gauge.h. */
#include <bpf/bpf.h>
#include <errno.h>
#include <inttypes.h>

#include "host/kernel/symbols.h"
#include "live/attach/uprobe.h"
#include "source/soft/batch.h"
#include "source/soft/soft.h"

struct gauger {
	struct probe_batch *batch;
	struct catalog *catalog;
	struct linking kernel, user;
	enum mechanism user_mechanism;
};

/* Whether a probe is safe there. Past an early one lies a call that is not. */
static bool takes_probe(const struct gauger *gauger, const struct symbol *part, uint64_t location)
{
	struct source *source = gauger->batch->batch.source;

	for (size_t i = 0; part; i++) {
		const struct graph *armed = catalog_graph_by_index(gauger->catalog, i);
		uint32_t index = armed ? graph_node_at(armed, location) : NO_NODE;
		const struct probed_function *probed = index == NO_NODE || armed->placement != PLACED_PROBES
							       ? NULL
							       : soft_function(source, armed->start);

		if (!armed || probed)
			return probed && index < probed->graph.count && index >= probed->graph.entry &&
			       probed->sites[index].possible != WATCH_NONE && !probed->sites[index].probed_early;
	}
	return false;
}

/* A plain load may be from a device, where one more read would do harm. Code does not calculate with such memory. */
static void describe_memory(const uint8_t *bytes, const struct instruction *instruction, struct gauge_site *site)
{
	const struct computation made = arch.computation(bytes, instruction->size);
	const struct term_operand *operand = made.left.kind == OPERAND_MEMORY ? &made.left : &made.right;

	site->reads_memory = made.calculation >= CALC_ADD && made.calculation < CALC_PUSH &&
			     made.calculation != CALC_SET && operand->kind == OPERAND_MEMORY && !operand->is_private;
	site->base = operand->base == CPU_NO_REGISTER ? SITE_NO_REGISTER : arch.saved_at(operand->base);
	site->index = operand->index == CPU_NO_REGISTER ? SITE_NO_REGISTER : arch.saved_at(operand->index);
	site->scale = operand->scale;
	site->displacement = operand->number;
	if (operand->is_relative && location_object(instruction->address)) {
		site->base = arch.saved_instruction_pointer;
		site->displacement += instruction->size;
	} else if (operand->is_relative) {
		site->displacement += (int64_t)instruction_end(instruction);
	}
}

struct error *gauges_add_map(struct maps *maps, uint32_t count)
{
	return maps_add(maps, MAP_GAUGES,
			(struct map_shape){ "lbrtrace_gauges", BPF_MAP_TYPE_HASH, sizeof(uint64_t),
					    sizeof(struct gauge_site), .entries = count });
}

struct error *gauge_describe(const struct maps *maps, struct catalog *catalog, const struct gauge *gauge)
{
	const struct symbol *part = catalog_symbol(catalog, gauge->location);
	const uint8_t *code = part ? catalog_code(catalog, part) : NULL;
	uint64_t offset = part ? gauge->location - part->start : 0;
	struct gauge_site site = { .object_count = gauge->object_count };
	struct instruction instruction;

	if (code && instruction_decode(code + offset, part->size - offset, gauge->location, &instruction))
		describe_memory(code + offset, &instruction, &site);
	for (uint8_t i = 0; i < GAUGE_REGISTERS; i++)
		site.registers[i] = arch.saved_at(i);
	for (size_t i = 0; i < gauge->object_count; i++) {
		site.objects[i] = gauge->objects[i];
		site.objects[i].holder = arch.saved_at(gauge->objects[i].holder);
	}
	if (bpf_map_update_elem(maps->fds[MAP_GAUGES], &gauge->location, &site, BPF_ANY))
		return error_os(errno, "cannot describe a gauge to the kernel");
	return NULL;
}

static struct error *load(struct gauger *gauger, bool is_in_user_code)
{
	struct probe_batch *batch = gauger->batch;
	struct recipe recipe = loader_recipe(batch->loader, TEMPLATE_GAUGE, BPF_PROG_TYPE_KPROBE);
	struct linking *linking = is_in_user_code ? &gauger->user : &gauger->kernel;

	if (linking->program >= 0)
		return NULL;
	recipe.own_maps = &batch->maps;
	if (is_in_user_code)
		uprobe_aim(gauger->user_mechanism, &recipe);
	else
		error_free(kprobe_events_open(&batch->events, batch->loader->host));
	return loader_load(batch->loader, &recipe, &linking->program);
}

/* Gives the kernel's refusal, which only costs a value. */
static struct error *place(struct gauger *gauger, uint64_t location)
{
	struct probe_batch *batch = gauger->batch;
	struct host *host = batch->loader->host;
	const u64_vec locations = { &location, 1, 1 };
	int code;

	if (location_object(location))
		return uprobe_link(gauger->user, batch->loader, gauger->user_mechanism, &locations, &location);
	if (!*batch->events.owner)
		return kprobe_link(gauger->kernel, host, location, NULL, 0);
	code = kprobe_events_add_path(&batch->events, location - kernel_symbol_address(host, NULL, "_text"));
	return code ? error_os(code, "the kernel refuses a probe") : NULL;
}

struct error *probe_batch_place_gauges(struct probe_batch *batch, const struct arming *arming)
{
	struct gauger gauger = { batch, arming->catalog, .user_mechanism = probe_batch_user_mechanism(batch) };
	struct error *error = gauges_add_map(&batch->maps, arming->gauges->count) ?: maps_add_switch(&batch->maps);

	gauger.kernel = gauger.user = (struct linking){ .program = -1, .links = &batch->links };
	vec_each (gauge, arming->gauges) {
		const struct symbol *part = catalog_symbol(arming->catalog, gauge->location);
		struct error *refusal;

		if (error || !takes_probe(&gauger, part, gauge->location))
			continue;
		error = load(&gauger, location_object(gauge->location))
				?: gauge_describe(&batch->maps, arming->catalog, gauge);
		refusal = error ? NULL : place(&gauger, gauge->location);
		if (refusal)
			log_debug(batch->loader->host->log, "no gauge at %#" PRIx64 ": %s", gauge->location,
				  refusal->message);
		batch->batch.probe_count += !refusal;
		error_free(refusal);
	}
	if (!error && batch->events.path_probes.count)
		error = kprobe_events_link_path(&batch->events, gauger.kernel);
	return error ?: maps_switch(&batch->maps, true);
}
