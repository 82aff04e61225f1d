#include "live/attach/clsact.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "host/net/interfaces.h"

/* A qdisc has no room for a mark, so each filter's handle tells whether lbrtrace made the qdisc. */
#define HANDLE_IN_FOREIGN_QDISC 0x1b70
#define HANDLE_IN_OWN_QDISC 0x1b71

/*
 * A run binds an abstract socket that is named after its program. The name ends with the process, and belongs to the
 * network namespace as the filter does. Nothing listens on it. Returns a descriptor, or a negative errno value.
 */
static int claim_program(uint32_t id)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	cleanup_close int claim = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	int length = snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "lbrtrace/tc/%u", id);

	if (claim < 0 || bind(claim, (struct sockaddr *)&address, offsetof(struct sockaddr_un, sun_path) + 1 + length))
		return -errno;
	return take_fd(&claim);
}

static struct bpf_tc_hook hook_at(int interface, enum bpf_tc_attach_point point)
{
	return (struct bpf_tc_hook){ .sz = sizeof(struct bpf_tc_hook), .ifindex = interface, .attach_point = point };
}

static void remove_qdisc_if_unused(int interface)
{
	struct bpf_tc_hook both = hook_at(interface, BPF_TC_INGRESS | BPF_TC_EGRESS);
	cleanup_vec tc_filter_vec filters = { 0 };
	struct tc_qdisc qdisc;
	struct error *error = tc_inspect(interface, &qdisc, &filters);

	if (!error && qdisc.has_egress && !filters.count)
		bpf_tc_hook_destroy(&both);
	error_free(error);
}

/* Just before the other filters, which may drop the packet; 0, which lets the kernel choose, if there are none. */
static uint32_t choose_priority(const struct pass_through *pass, const tc_filter_vec *filters, const struct log *log)
{
	uint32_t first = 0;

	vec_each (filter, filters)
		if (filter->is_egress == (pass->hook == HOOK_EGRESS) && (!first || filter->priority < first))
			first = filter->priority;
	if (first == 1)
		log_notice(log,
			   "a filter of priority 1 comes first at %s of %s; the packets that it decides are not shown",
			   hook_name(pass->hook), pass->interface.name);
	return first ? first - 1 : 0;
}

struct error *clsact_attach(const struct pass_through *pass, const struct log *log, int *claim)
{
	struct bpf_tc_hook hook =
		hook_at(pass->interface.index, pass->hook == HOOK_EGRESS ? BPF_TC_EGRESS : BPF_TC_INGRESS);
	LIBBPF_OPTS(bpf_tc_opts, options, .prog_fd = pass->program);
	cleanup_vec tc_filter_vec filters = { 0 };
	struct tc_qdisc qdisc;
	struct error *error = tc_inspect(hook.ifindex, &qdisc, &filters);
	bool owns_qdisc = !qdisc.interface;
	int status;

	if (error)
		return error;
	if (qdisc.interface && !qdisc.has_egress && pass->hook == HOOK_EGRESS)
		return error_fix(error_new("its ingress qdisc leaves no room for an egress hook"),
				 "use --tc %s:ingress", pass->interface.name);
	*claim = claim_program(pass->id);
	status = *claim < 0 ? *claim : owns_qdisc ? bpf_tc_hook_create(&hook) : 0;
	if (status)
		return error_os(-status, "cannot prepare a clsact qdisc");
	vec_each (filter, &filters)
		owns_qdisc |= filter->is_own && filter->handle == HANDLE_IN_OWN_QDISC;
	options.handle = owns_qdisc ? HANDLE_IN_OWN_QDISC : HANDLE_IN_FOREIGN_QDISC;
	options.priority = choose_priority(pass, &filters, log);
	status = bpf_tc_attach(&hook, &options);
	if (status && owns_qdisc)
		remove_qdisc_if_unused(hook.ifindex);
	return status ? error_os(-status, "cannot add a filter") : NULL;
}

/* Returns 0 or an errno value. */
static int remove_filter(int interface, const struct tc_filter *filter)
{
	struct bpf_tc_hook hook = hook_at(interface, filter->is_egress ? BPF_TC_EGRESS : BPF_TC_INGRESS);
	LIBBPF_OPTS(bpf_tc_opts, options, .handle = filter->handle, .priority = filter->priority);
	int code = -bpf_tc_detach(&hook, &options);

	if (!code && filter->handle == HANDLE_IN_OWN_QDISC)
		remove_qdisc_if_unused(interface);
	return code;
}

void clsact_detach(const struct pass_through *pass, const struct log *log)
{
	cleanup_vec tc_filter_vec filters = { 0 };
	struct tc_qdisc qdisc;
	struct error *error = tc_inspect(pass->interface.index, &qdisc, &filters);

	vec_each (filter, &filters) {
		int code = filter->program_id == pass->id ? remove_filter(qdisc.interface, filter) : 0;

		if (code)
			error = error_first(error, error_os(code, "cannot remove it from %s", pass->interface.name));
	}
	if (error)
		log_error(log, error, "a pass-through filter stays until the next run");
}

static void sweep_interface(int interface, const struct log *log)
{
	cleanup_vec tc_filter_vec filters = { 0 };
	struct tc_qdisc qdisc;

	error_free(tc_inspect(interface, &qdisc, &filters));
	vec_each (filter, &filters) {
		cleanup_close int claim = filter->is_own ? claim_program(filter->program_id) : -1;
		char name[IF_NAMESIZE];

		if (claim >= 0 && !remove_filter(interface, filter))
			log_notice(log, "removed the %s filter that a killed run had left on %s",
				   hook_name(filter->is_egress ? HOOK_EGRESS : HOOK_INGRESS),
				   if_indextoname(interface, name) ?: "an interface");
	}
}

void clsact_sweep(const struct log *log)
{
	cleanup_vec tc_qdisc_vec qdiscs = { 0 };

	error_free(tc_list_qdiscs(&qdiscs));
	vec_each (qdisc, &qdiscs)
		sweep_interface(qdisc->interface, log);
}
