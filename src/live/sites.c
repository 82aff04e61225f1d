#include "live/sites.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <inttypes.h>

#include "host/symbols.h"
#include "live/kprobe.h"
#include "live/progress.h"
#include "live/sites_user.h"
#include "plan/software.h"

struct placer {
	struct hooks *hooks;
	struct kprobe_events *events;
	uint64_t text_start;
	int program;
	bool one_by_one; /* tracefs is out of reach */
	struct progress progress;
};

static struct error *add_probe(struct placer *placer, uint64_t address)
{
	struct error *error;
	int link, code;

	if (!placer->one_by_one) {
		code = kprobe_events_add_path(placer->events, address - placer->text_start);
		return code ? error_os(code, "the kernel refuses a probe") : NULL;
	}
	error = kprobe_link(placer->program, address, NULL, false, 0, &link);
	if (!error)
		vec_push(&placer->hooks->links, link);
	return error;
}

/* Sets `*refusal` if the kernel does not take a probe there. */
static struct error *place(struct placer *placer, uint64_t address, const struct site *site, struct error **refusal)
{
	struct error *error = progress_check(&placer->progress);

	*refusal = NULL;
	if (!error && bpf_map_update_elem(placer->hooks->loader->maps.fds[MAP_SITES], &address, site, BPF_ANY))
		error = error_os(errno, "cannot describe a probe to the kernel");
	if (!error)
		*refusal = add_probe(placer, address);
	progress_advance(&placer->progress, !*refusal);
	return error;
}

static struct error *place_node(struct placer *placer, struct subject *subject, uint32_t index)
{
	const struct node *node = &subject->graph.nodes[index];
	struct site_state *state = &subject->sites[index];
	const struct site site = {
		.id = subject->graph.first_site + index,
		.watch = node->watch,
		.base = register_offset(state->operand.base),
	};
	struct error *refusal, *error = place(placer, subject_probe_address(subject, index), &site, &refusal);

	state->placed = !refusal;
	if (!refusal)
		return error;
	log_debug(placer->progress.log, "%s at %#" PRIx64 ": %s", subject->symbol->name, node->address,
		  refusal->message);
	error_free(refusal);
	state->possible = WATCH_NONE;
	subject_place_probes(subject);
	return error;
}

static struct error *place_subject(struct placer *placer, struct subject *subject)
{
	const struct graph *graph = &subject->graph;
	const struct site entry = { .id = graph->first_site + graph->count,
				    .watch = WATCH_ENTRY,
				    .starts_path = subject->starts_path };
	struct error *refusal, *error = place(placer, subject->entry_site, &entry, &refusal);

	if (refusal) {
		cleanup_free char *consequence = xasprintf("no path inside %s", subject->symbol->name);

		log_error(placer->progress.log, refusal, consequence);
		subject->dropped = true;
		return NULL;
	}
	for (uint32_t index = 0; index < graph->count && !error;) {
		if (!graph->nodes[index].watch || subject->sites[index].placed) {
			index++;
			continue;
		}
		error = place_node(placer, subject, index);
		/* A refusal changes the plan, for earlier nodes too. */
		index = subject->sites[index].placed ? index : 0;
	}
	return error;
}

static struct error *kernel_sites_attach(struct hooks *hooks)
{
	struct plan *plan = hooks->loader->plan;
	struct recipe recipe = loader_recipe(hooks->loader, TEMPLATE_SITE, BPF_PROG_TYPE_KPROBE);
	struct placer placer = { hooks, &hooks->loader->kprobe_events, kernel_symbol_address(plan->host, NULL, "_text"),
				 .progress = progress_start(plan->host->log, "placing probes", plan_site_count(plan)) };
	struct error *error =
		placer.text_start ? kprobe_events_open(placer.events, plan->host) : error_new("kallsyms lacks _text");
	int link;

	placer.one_by_one = error;
	if (error)
		log_error(plan->host->log, error, "placing probes one by one, which is slower");
	error = loader_load(hooks->loader, &recipe, &placer.program);
	vec_each (subject, &plan->subjects)
		if ((*subject)->symbol->kind == SYMBOL_KERNEL)
			error = error ?: place_subject(&placer, *subject);
	if (error || !placer.events->has_path_probes)
		return error;
	error = kprobe_events_link_path(placer.events, placer.program, &link);
	if (!error)
		vec_push(&hooks->links, link);
	return error;
}

struct error *sites_attach(struct hooks *hooks)
{
	bool has_kernel_code = false;

	vec_each (subject, &hooks->loader->plan->subjects)
		has_kernel_code |= (*subject)->symbol->kind == SYMBOL_KERNEL;
	return (has_kernel_code ? kernel_sites_attach(hooks) : NULL) ?: user_sites_attach(hooks);
}
