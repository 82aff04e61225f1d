#include "source/soft/sites.h"

#include <bpf/bpf.h>
#include <errno.h>

struct error *site_describe(const struct hooks *hooks, uint64_t key, const struct probe_site *site)
{
	if (bpf_map_update_elem(hooks->loader->maps.fds[MAP_SITES], &key, site, BPF_ANY))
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
		.base = register_offset(state->operand.base),
		.index = register_offset(state->operand.index),
		.scale = state->operand.scale,
		.in_memory = state->operand.in_memory,
		.displacement = state->operand.displacement,
		.location = probed_function_probe_address(probed, index),
	};
}

void probed_function_drop(struct probed_function *probed, const struct log *log, struct error *refusal)
{
	cleanup_free char *consequence = xasprintf("no path inside %s", probed->symbol->name);

	log_error(log, refusal, consequence);
	probed->dropped = true;
}
