#include "live/placements.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/if_link.h>

#include "live/clsact.h"

static bool is_traced(const struct plan *plan, const struct pass_through *pass)
{
	vec_each (target, &plan->targets)
		if ((*target)->program && (*target)->program->id == pass->id && !(*target)->skipped)
			return true;
	return false;
}

static struct error *attach_pass_through(struct placements *placements, const struct pass_through *pass,
					 const struct log *log)
{
	/* Generic mode, since a driver may reset the device to make room for XDP. */
	LIBBPF_OPTS(bpf_link_create_opts, options, .flags = pass->hook == HOOK_XDP ? XDP_FLAGS_SKB_MODE : 0);
	int *descriptor = vec_push(&placements->descriptors, -1);
	struct error *error;

	if (pass->hook == HOOK_XDP || interface_has_tcx(&pass->interface)) {
		struct offloads *offloads = vec_push(&placements->offloads, offloads_before(pass->interface.name));

		*descriptor =
			bpf_link_create(pass->program, pass->interface.index, hook_attach_type(pass->hook), &options);
		offloads_after(offloads, log);
		return *descriptor < 0 ? error_os(-*descriptor, "the kernel refused the link") : NULL;
	}
	error = clsact_attach(pass, log, descriptor);
	if (!error)
		vec_push(&placements->filters, pass);
	return error;
}

static const char *missing_place(const struct bpf_program *program)
{
	switch (bpf_program__type(program)) {
	case BPF_PROG_TYPE_XDP:
	case BPF_PROG_TYPE_SCHED_CLS:
	case BPF_PROG_TYPE_SCHED_ACT:
		return "interface";
	default:
		return "place to attach to";
	}
}

static struct error *attach_object(struct placements *placements, const struct bpf_object *object,
				   const struct log *log)
{
	struct bpf_program *program;

	bpf_object__for_each_program (program, object) {
		const char *name = bpf_program__name(program), *section = bpf_program__section_name(program);
		struct bpf_link *link;

		if (bpf_program__fd(program) < 0)
			continue;
		link = bpf_program__attach(program);
		if (link)
			vec_push(&placements->links, link);
		else if (errno == EOPNOTSUPP)
			log_notice(log, "%s is loaded but not attached: its section '%s' names no %s", name, section,
				   missing_place(program));
		else
			return error_fix(error_os(errno, "cannot attach %s to '%s'", name, section),
					 "check that this kernel has that hook; -v shows the log of libbpf");
	}
	return NULL;
}

struct error *placements_attach(struct placements *placements, const struct plan *plan)
{
	const struct log *log = plan->host->log;
	struct error *error = NULL;

	vec_each (pass, &plan->pass_throughs) {
		error = is_traced(plan, pass) ? attach_pass_through(placements, pass, log) : NULL;
		if (error)
			return error_wrap(error, "cannot attach a pass-through at %s of %s", hook_name(pass->hook),
					  pass->interface.name);
	}
	vec_each (object, &plan->objects)
		error = error ?: attach_object(placements, *object, log);
	return error;
}

void placements_detach(struct placements *placements, const struct log *log)
{
	vec_each (link, &placements->links)
		bpf_link__destroy(*link);
	vec_each (pass, &placements->filters)
		clsact_detach(*pass, log);
	vec_each (descriptor, &placements->descriptors)
		close_indirect(descriptor);
	vec_each (offloads, &placements->offloads)
		offloads_restore(offloads, log);
	vec_free(&placements->offloads);
	vec_free(&placements->links);
	vec_free(&placements->filters);
	vec_free(&placements->descriptors);
}
