/* Trampolines on many kernel functions, which share a program and a link. */
#include "host/bpf/calls.h"
#include "host/kernel/types.h"
#include "live/attach/attacher.h"

static enum bpf_attach_type attach_type(bool at_exit)
{
	return at_exit ? ATTACH_FEXIT_MULTI : ATTACH_FENTRY_MULTI;
}

static struct error *aim(struct loader *loader, const struct target *target, enum stage stage, struct recipe *recipe)
{
	recipe->type = BPF_PROG_TYPE_TRACING;
	recipe->attach_type = attach_type(stage_is_exit(stage));
	recipe->settings[SET_CONTEXT] = CONTEXT_TRAMPOLINE;
	if (!target->match->probe.module)
		return NULL;
	return kernel_types_fd(loader->host, target->match->probe.module, &recipe->attach_btf_fd);
}

static struct error *link_all(struct loader *loader, struct target *const *targets, size_t count,
			      struct linking linking)
{
	cleanup_free uint32_t *btf_ids = xcalloc(count, sizeof(*btf_ids));
	cleanup_free uint64_t *cookies = xcalloc(count, sizeof(*cookies));
	int link;

	(void)loader;
	for (size_t i = 0; i < count; i++) {
		btf_ids[i] = targets[i]->attachment->btf_id;
		cookies[i] = targets[i]->id;
	}
	link = fentry_multi_link(linking.program, attach_type(linking.at_return), btf_ids, cookies, count);
	if (link < 0)
		return error_os(-link, "fentry.multi refuses it");
	vec_push(linking.links, link);
	return NULL;
}

const struct attacher fentry_multi_attacher = { .aim = aim, .link = link_all, .takes_many = true };
