#include "host/net/interfaces.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>

#include "base/text.h"
#include "host/net/traffic_control.h"

/* From Linux 6.6, which is newer than the headers that the build needs. */
#define ATTACH_TCX_INGRESS 46
#define ATTACH_TCX_EGRESS 47
#define TCX_PROGRAMS_MAX 64

struct error *interfaces_select(const char *pattern, interface_vec *interfaces)
{
	struct if_nameindex *all = if_nameindex();
	struct nearest nearest = { .wanted = pattern };
	size_t count_before = interfaces->count;
	struct error *error = NULL;

	if (!all)
		return error_os(errno, "cannot list the network interfaces");
	for (const struct if_nameindex *each = all; each->if_index; each++) {
		struct interface interface = { .index = (int)each->if_index };

		nearest_offer(&nearest, each->if_name);
		(void)snprintf(interface.name, sizeof(interface.name), "%s", each->if_name);
		if (glob_match(pattern, interface.name))
			vec_push(interfaces, interface);
	}
	if (interfaces->count == count_before)
		error = error_suggest(
			error_new("no network interface %s '%s'", has_wildcard(pattern) ? "matches" : "is named",
				  pattern),
			&nearest, "'ip link' lists them; for another namespace, run lbrtrace under 'nsenter --net'");
	if_freenameindex(all);
	return error;
}

enum bpf_attach_type hook_attach_type(enum packet_hook hook)
{
	return hook == HOOK_XDP ? BPF_XDP : hook == HOOK_INGRESS ? ATTACH_TCX_INGRESS : ATTACH_TCX_EGRESS;
}

const char *hook_name(enum packet_hook hook)
{
	return hook == HOOK_XDP ? "XDP" : hook == HOOK_INGRESS ? "tc ingress" : "tc egress";
}

bool interface_has_tcx(const struct interface *interface)
{
	uint32_t count = 0;

	return bpf_prog_query(interface->index, hook_attach_type(HOOK_INGRESS), 0, NULL, NULL, &count) != -EINVAL;
}

static struct error *add_xdp_programs(const struct interface *interface, u64_vec *ids)
{
	struct bpf_xdp_query_opts found = { .sz = sizeof(found) };
	int code = -bpf_xdp_query(interface->index, 0, &found);
	const uint32_t by_mode[] = { found.drv_prog_id, found.skb_prog_id, found.hw_prog_id };

	for (size_t i = 0; i < COUNT_OF(by_mode); i++)
		if (by_mode[i])
			vec_push(ids, by_mode[i]);
	return code ? error_os(code, "cannot find the XDP program of %s", interface->name) : NULL;
}

static struct error *add_tcx_programs(const struct interface *interface, enum packet_hook hook, u64_vec *ids)
{
	uint32_t found[TCX_PROGRAMS_MAX] = { 0 }, count = COUNT_OF(found);
	int code = -bpf_prog_query(interface->index, hook_attach_type(hook), 0, NULL, found, &count);

	for (size_t i = 0; !code && i < count; i++)
		vec_push(ids, found[i]);
	return code ? error_os(code, "cannot list the tcx programs of %s", interface->name) : NULL;
}

struct error *interface_programs(const struct interface *interface, enum packet_hook hook, u64_vec *ids)
{
	cleanup_vec tc_filter_vec filters = { 0 };
	struct tc_qdisc qdisc;
	struct error *error;

	if (hook == HOOK_XDP)
		return add_xdp_programs(interface, ids);
	error = interface_has_tcx(interface) ? add_tcx_programs(interface, hook, ids) : NULL;
	error = error ?: tc_inspect(interface->index, &qdisc, &filters);
	vec_each (filter, &filters)
		if (filter->program_id && filter->is_egress == (hook == HOOK_EGRESS))
			vec_push(ids, filter->program_id);
	return error;
}
