#include "live/attach/attached_programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/if_link.h>

#include "live/attach/clsact.h"

static bool is_traced(const struct loader *loader, const struct pass_through *pass)
{
	vec_each (target, &loader->targets)
		if ((*target)->match->program && (*target)->match->program->id == pass->id && !(*target)->skipped)
			return true;
	return false;
}

static struct error *attach_pass_through(struct attached_programs *programs, const struct pass_through *pass,
					 const struct log *log)
{
	/* Generic mode, since a driver may reset the device to make room for XDP. */
	LIBBPF_OPTS(bpf_link_create_opts, options, .flags = pass->hook == HOOK_XDP ? XDP_FLAGS_SKB_MODE : 0);
	int *descriptor = vec_push(&programs->descriptors, -1);
	struct error *error;

	if (pass->hook == HOOK_XDP || interface_has_tcx(&pass->interface)) {
		struct offloads *offloads = vec_push(&programs->offloads, offloads_before(pass->interface.name));

		*descriptor =
			bpf_link_create(pass->program, pass->interface.index, hook_attach_type(pass->hook), &options);
		offloads_after(offloads, log);
		return *descriptor < 0 ? error_os(-*descriptor, "the kernel refused the link") : NULL;
	}
	error = clsact_attach(pass, log, descriptor);
	if (!error)
		vec_push(&programs->filters, pass);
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

static struct error *attach_object(struct attached_programs *programs, const struct bpf_object *object,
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
			vec_push(&programs->links, link);
		else if (errno == EOPNOTSUPP)
			log_notice(log, "%s is loaded but not attached: its section '%s' names no %s", name, section,
				   missing_place(program));
		else
			return error_fix(error_os(errno, "cannot attach %s to '%s'", name, section),
					 "check that this kernel has that hook; -v shows the log of libbpf");
	}
	return NULL;
}

struct error *attached_programs_attach(struct attached_programs *programs, const struct loader *loader)
{
	const struct log *log = loader->host->log;
	struct error *error = NULL;

	vec_each (pass, &loader->plan->matches.pass_throughs) {
		error = is_traced(loader, pass) ? attach_pass_through(programs, pass, log) : NULL;
		if (error)
			return error_wrap(error, "cannot attach a pass-through at %s of %s", hook_name(pass->hook),
					  pass->interface.name);
	}
	vec_each (object, &loader->plan->matches.objects)
		error = error ?: attach_object(programs, *object, log);
	return error;
}

void attached_programs_detach(struct attached_programs *programs, const struct log *log)
{
	vec_each (link, &programs->links)
		bpf_link__destroy(*link);
	vec_each (pass, &programs->filters)
		clsact_detach(*pass, log);
	vec_each (descriptor, &programs->descriptors)
		close_indirect(descriptor);
	vec_each (offloads, &programs->offloads)
		offloads_restore(offloads, log);
	vec_free(&programs->offloads);
	vec_free(&programs->links);
	vec_free(&programs->filters);
	vec_free(&programs->descriptors);
}
