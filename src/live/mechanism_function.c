/* Hooks on functions of the kernel and of BPF programs. */
#include <bpf/bpf.h>
#include <errno.h>

#include "host/types.h"
#include "live/kprobe.h"
#include "live/mechanism.h"

struct error *raw_tracepoint_link(const char *tracepoint, int program, int *link)
{
	*link = bpf_raw_tracepoint_open(tracepoint, program);
	return *link < 0 ? error_os(errno, "cannot attach to %s", tracepoint ?: "a trampoline") : NULL;
}

static struct error *aim_trampoline(struct loader *loader, const struct target *target, enum stage stage,
				    struct recipe *recipe)
{
	recipe->type = BPF_PROG_TYPE_TRACING;
	recipe->attach_type = stage_is_exit(stage) ? BPF_TRACE_FEXIT : BPF_TRACE_FENTRY;
	recipe->attach_btf_id = target->btf_id;
	recipe->settings[SET_CONTEXT] = CONTEXT_TRAMPOLINE;
	recipe->settings[SET_PROBE] = target->probe.id;
	recipe->settings[SET_FUNCTION] = target->probe.address;
	if (target->program)
		return program_open(target->program, &recipe->attach_program_fd);
	return target->probe.module ? kernel_types_fd(loader->plan->host, target->probe.module, &recipe->attach_btf_fd)
				    : NULL;
}

static struct error *link_trampoline(struct loader *loader, struct target *const *targets, size_t count, int program,
				     bool at_exit, int *link)
{
	(void)loader, (void)targets, (void)count, (void)at_exit;
	return raw_tracepoint_link(NULL, program, link);
}

static struct error *aim_kprobe(struct loader *loader, const struct target *target, enum stage stage,
				struct recipe *recipe)
{
	(void)stage;
	recipe->type = BPF_PROG_TYPE_KPROBE;
	recipe->settings[SET_CONTEXT] = CONTEXT_REGISTERS;
	if (target->probe.mechanism == VIA_KPROBE_MULTI) {
		recipe->attach_type = BPF_TRACE_KPROBE_MULTI;
		/* Where kprobe.multi is built on the function graph tracer, it keeps the order itself. */
		recipe->settings[SET_PAIR_BY_ORDER] = loader->plan->returns_by_function_graph;
	}
	return NULL;
}

static struct error *link_kprobe(struct loader *loader, struct target *const *targets, size_t count, int program,
				 bool at_exit, int *link)
{
	(void)loader, (void)count;
	return kprobe_link(program, (*targets)->probe.address, at_exit, (*targets)->probe.id, link);
}

static struct error *link_kprobe_multi(struct loader *loader, struct target *const *targets, size_t count, int program,
				       bool at_exit, int *link)
{
	cleanup_free uint64_t *addresses = xcalloc(count, sizeof(*addresses));
	cleanup_free uint64_t *cookies = xcalloc(count, sizeof(*cookies));

	(void)loader;
	for (size_t i = 0; i < count; i++) {
		addresses[i] = targets[i]->probe.address;
		cookies[i] = targets[i]->probe.id;
	}
	return kprobe_multi_link(program, addresses, cookies, count, at_exit, link);
}

const struct attacher trampoline_attacher = { .aim = aim_trampoline, .link = link_trampoline };
const struct attacher kprobe_attacher = { .aim = aim_kprobe, .link = link_kprobe };
const struct attacher kprobe_multi_attacher = { .aim = aim_kprobe, .link = link_kprobe_multi, .takes_many = true };
