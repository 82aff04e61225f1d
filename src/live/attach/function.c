/* Hooks on functions of the kernel and of BPF programs: trampolines and kprobes, one by one or many on a link. */
#include "codegen/gather.h"
#include "host/bpf/calls.h"
#include "host/cpus.h"
#include "host/kernel/symbols.h"
#include "host/kernel/types.h"
#include "live/attach/attacher.h"

/* How many calls the return probes of a run can await at once. Those of tasks that are not traced count too. */
#define AWAITED_CALLS 16384
/* A kretprobe has room for at least this many without asking. */
#define AWAITED_BY_DEFAULT 10

static struct error *aim_trampoline(struct loader *loader, const struct target *target, enum stage stage,
				    struct recipe *recipe)
{
	const uint64_t loadable = trampoline_loadable_words(target);

	recipe->type = BPF_PROG_TYPE_TRACING;
	recipe->attach_type = stage_is_exit(stage) ? BPF_TRACE_FEXIT : BPF_TRACE_FENTRY;
	recipe->attach_btf_id = target->attachment->btf_id;
	recipe->settings[SET_CONTEXT] = CONTEXT_TRAMPOLINE;
	recipe->settings[SET_PROBE] = target->id;
	recipe->settings[SET_FUNCTION] = target->attachment->address;
	for (size_t word = 0; word < DIGESTED_WORDS; word++)
		recipe->settings[SET_DIGESTED + word] = loadable >> word & 1;
	if (target->match->program)
		return program_open(target->match->program, &recipe->attach_program_fd);
	return target->match->probe.module
		       ? kernel_types_fd(loader->host, target->match->probe.module, &recipe->attach_btf_fd)
		       : NULL;
}

static struct error *link_trampoline(struct loader *loader, struct target *const *targets, size_t count,
				     struct linking linking)
{
	(void)loader, (void)targets, (void)count;
	return raw_tracepoint_link(linking, NULL);
}

static struct error *aim_kprobe(struct loader *loader, const struct target *target, enum stage stage,
				struct recipe *recipe)
{
	(void)stage;
	recipe->type = BPF_PROG_TYPE_KPROBE;
	recipe->settings[SET_CONTEXT] = CONTEXT_REGISTERS;
	if (target->attachment->mechanism == VIA_KPROBE_MULTI) {
		recipe->attach_type = BPF_TRACE_KPROBE_MULTI;
		/* The kernel searches for a cookie, which a lone target can do without. */
		recipe->settings[SET_PROBE] = target->match->members || loader->targets.count == 1 ? target->id : 0;
		/* Where kprobe.multi is built on the function graph tracer, it keeps the order itself. */
		recipe->settings[SET_PAIR_BY_ORDER] = target->attachment->returns_by_function_graph;
	}
	return NULL;
}

/* The share of AWAITED_CALLS that falls to `count` of the targets with that mechanism. */
static size_t awaited_share(const struct loader *loader, enum mechanism mechanism, size_t count)
{
	size_t total = 0;

	vec_each (target, &loader->targets)
		total += !(*target)->skipped && (*target)->attachment->mechanism == mechanism;
	return AWAITED_CALLS * count / MAX(total, count);
}

static struct error *link_kretprobe(struct loader *loader, const struct target *target, struct linking linking)
{
	const struct probe own = target_probe(target), *probe = &own;
	size_t calls = awaited_share(loader, VIA_KPROBE, 1);
	struct error *error;

	if (calls > AWAITED_BY_DEFAULT && !target->match->hooked_name) {
		error = kprobe_events_open(&loader->kprobe_events, loader->host)
				?: kprobe_events_link_return(&loader->kprobe_events, linking, probe->address,
							     MIN(calls, (size_t)RETURN_PROBE_CALLS_MAX), probe->id);
		if (!error)
			return NULL;
		log_debug(loader->host->log, "the return probe of %s has little room: %s", probe->name, error->message);
		error_free(error);
	}
	error = kprobe_link(linking, loader->host, probe->address, target->match->hooked_name, probe->id);
	loader->returns_are_scarce |= !error;
	return error;
}

static struct error *link_kprobe(struct loader *loader, struct target *const *targets, size_t count,
				 struct linking linking)
{
	const struct target *target = *targets;

	(void)count;
	if (linking.at_return)
		return link_kretprobe(loader, target, linking);
	return kprobe_link(linking, loader->host, target->attachment->address, target->match->hooked_name, target->id);
}

/*
 * Until it moved to the function graph tracer, kprobe.multi awaits two calls for each CPU and address, and takes an
 * address that is repeated as one probe. Even repeats keep the search for a cookie as short as it was.
 */
static size_t repeats_for_room(const struct loader *loader, size_t count)
{
	uint32_t cpus = 0;

	if (!kernel_symbol_address(loader->host, NULL, "fprobe_exit_handler"))
		return 1;
	error_free(cpus_possible(loader->host, &cpus));
	return cpus && count ? awaited_share(loader, VIA_KPROBE_MULTI, count) / (2 * count * cpus) + 1 : 1;
}

static struct error *link_functions(struct loader *loader, struct target *const *targets, size_t count,
				    struct linking linking)
{
	bool by_name = (*targets)->match->hooked_name;
	size_t listed = count * (linking.at_return && !by_name && !(*targets)->attachment->returns_by_function_graph
					 ? repeats_for_room(loader, count)
					 : 1);
	cleanup_free uint64_t *addresses = xcalloc(listed, sizeof(*addresses));
	cleanup_free uint64_t *cookies = xcalloc(listed, sizeof(*cookies));
	cleanup_free const char **names = xcalloc(listed, sizeof(*names));

	for (size_t i = 0; i < listed; i++) {
		addresses[i] = targets[i % count]->attachment->address;
		names[i] = targets[i % count]->match->hooked_name;
		cookies[i] = targets[i % count]->id;
	}
	return kprobe_multi_link(linking, by_name ? NULL : addresses, by_name ? names : NULL, cookies, listed);
}

static struct error *link_kprobe_multi(struct loader *loader, struct target *const *targets, size_t count,
				       struct linking linking)
{
	const struct match *match = (*targets)->match;

	if (match->members)
		return kprobe_multi_link(linking, match->members, NULL, NULL, match->member_count);
	return link_functions(loader, targets, count, linking);
}

const struct attacher trampoline_attacher = { .aim = aim_trampoline, .link = link_trampoline };
const struct attacher kprobe_attacher = { .aim = aim_kprobe, .link = link_kprobe };
const struct attacher kprobe_multi_attacher = { .aim = aim_kprobe, .link = link_kprobe_multi, .takes_many = true };

static enum bpf_attach_type fentry_multi_type(bool at_exit)
{
	return at_exit ? ATTACH_FEXIT_MULTI : ATTACH_FENTRY_MULTI;
}

static struct error *aim_fentry_multi(struct loader *loader, const struct target *target, enum stage stage,
				      struct recipe *recipe)
{
	recipe->type = BPF_PROG_TYPE_TRACING;
	recipe->attach_type = fentry_multi_type(stage_is_exit(stage));
	recipe->settings[SET_CONTEXT] = CONTEXT_TRAMPOLINE;
	if (!target->match->probe.module)
		return NULL;
	return kernel_types_fd(loader->host, target->match->probe.module, &recipe->attach_btf_fd);
}

static struct error *link_fentry_multi(struct loader *loader, struct target *const *targets, size_t count,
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
	link = fentry_multi_link(linking.program, fentry_multi_type(linking.at_return), btf_ids, cookies, count);
	if (link < 0)
		return error_os(-link, "fentry.multi refuses it");
	vec_push(linking.links, link);
	return NULL;
}

const struct attacher fentry_multi_attacher = { .aim = aim_fentry_multi,
						.link = link_fentry_multi,
						.takes_many = true };
