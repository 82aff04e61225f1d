#include "live/sites.h"

#include <bpf/bpf.h>
#include <errno.h>

struct error *site_describe(const struct hooks *hooks, uint64_t key, const struct site *site)
{
	if (bpf_map_update_elem(hooks->loader->maps.fds[MAP_SITES], &key, site, BPF_ANY))
		return error_os(errno, "cannot describe a probe to the kernel");
	return NULL;
}

struct site site_of_entry(const struct subject *subject, bool starts_path)
{
	return (struct site){
		.id = subject->graph.first_site + subject->graph.count,
		.watch = WATCH_ENTRY,
		.starts_path = starts_path,
		.location = subject->entry_site,
	};
}

struct site site_of_node(const struct subject *subject, uint32_t index)
{
	const struct site_state *state = &subject->sites[index];
	const struct node *node = &subject->graph.nodes[index];

	return (struct site){
		.id = subject->graph.first_site + index,
		.watch = node->watch,
		.base = register_offset(state->operand.base),
		.index = register_offset(state->operand.index),
		.scale = state->operand.scale,
		.in_memory = state->operand.in_memory,
		.displacement = state->operand.displacement,
		.location = subject_probe_address(subject, index),
	};
}

void subject_drop(struct subject *subject, const struct log *log, struct error *refusal)
{
	cleanup_free char *consequence = xasprintf("no path inside %s", subject->symbol->name);

	log_error(log, refusal, consequence);
	subject->dropped = true;
}
