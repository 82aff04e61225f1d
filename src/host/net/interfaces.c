#include "host/net/interfaces.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/pkt_cls.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <sys/socket.h>

#include "base/text.h"
#include "host/bpf/programs.h"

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

#define REPLY_MAX 32768

struct attributes {
	const struct rtattr *first;
	int size;
};

typedef void visitor(const struct tcmsg *message, struct attributes attributes, void *context);

static const struct rtattr *find_attribute(struct attributes list, unsigned int type)
{
	for (const struct rtattr *each = list.first; RTA_OK(each, list.size); each = RTA_NEXT(each, list.size))
		if ((each->rta_type & NLA_TYPE_MASK) == type)
			return each;
	return NULL;
}

static const char *find_text(struct attributes list, unsigned int type)
{
	const struct rtattr *found = find_attribute(list, type);

	return found ? RTA_DATA(found) : "";
}

/* Returns 0 or an errno value. */
static int read_dump(int channel, visitor *visit, void *context)
{
	cleanup_free struct nlmsghdr *replies = xmalloc(REPLY_MAX);

	for (;;) {
		ssize_t size = recv(channel, replies, REPLY_MAX, 0);

		if (size < 0 && errno != EINTR)
			return errno;
		for (const struct nlmsghdr *reply = replies; NLMSG_OK(reply, size); reply = NLMSG_NEXT(reply, size)) {
			const struct tcmsg *message = NLMSG_DATA(reply);

			if (reply->nlmsg_type == NLMSG_DONE || reply->nlmsg_type == NLMSG_ERROR)
				return -*(const int *)NLMSG_DATA(reply);
			visit(message, (struct attributes){ TCA_RTA(message), (int)TCA_PAYLOAD(reply) }, context);
		}
	}
}

static struct error *dump(uint16_t type, struct tcmsg selection, visitor *visit, void *context)
{
	const struct {
		struct nlmsghdr header;
		struct tcmsg body;
	} request = { { .nlmsg_len = sizeof(request), .nlmsg_type = type, .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP },
		      selection };
	cleanup_close int channel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	bool sent = channel >= 0 && send(channel, &request, sizeof(request), 0) >= 0;
	int code = sent ? read_dump(channel, visit, context) : errno;

	return code ? error_os(code, "cannot list the tc %s", type == RTM_GETQDISC ? "qdiscs" : "filters") : NULL;
}

static void add_qdisc(const struct tcmsg *message, struct attributes attributes, void *context)
{
	const char *kind = find_text(attributes, TCA_KIND);
	tc_qdisc_vec *qdiscs = context;

	if (text_equal(kind, "clsact") || text_equal(kind, "ingress"))
		vec_push(qdiscs, { message->tcm_ifindex, text_equal(kind, "clsact") });
}

struct error *tc_list_qdiscs(tc_qdisc_vec *qdiscs)
{
	return dump(RTM_GETQDISC, (struct tcmsg){ 0 }, add_qdisc, qdiscs);
}

static void add_filter(const struct tcmsg *message, struct attributes attributes, void *context)
{
	const struct rtattr *options = find_attribute(attributes, TCA_OPTIONS), *id;
	tc_filter_vec *filters = context;
	struct tc_filter *filter = vec_push(filters, { .is_egress = TC_H_MIN(message->tcm_parent) == TC_H_MIN_EGRESS,
						       .priority = TC_H_MAJ(message->tcm_info) >> 16,
						       .handle = message->tcm_handle });

	if (!options || !text_equal(find_text(attributes, TCA_KIND), "bpf"))
		return;
	attributes = (struct attributes){ RTA_DATA(options), (int)RTA_PAYLOAD(options) };
	id = find_attribute(attributes, TCA_BPF_ID);
	filter->program_id = id ? *(const uint32_t *)RTA_DATA(id) : 0;
	filter->is_own = id && is_pass_through(find_text(attributes, TCA_BPF_NAME));
}

static struct error *list_filters(int interface, uint32_t direction, tc_filter_vec *filters)
{
	struct tcmsg selection = { .tcm_ifindex = interface, .tcm_parent = TC_H_MAKE(TC_H_CLSACT, direction) };

	return dump(RTM_GETTFILTER, selection, add_filter, filters);
}

struct error *tc_inspect(int interface, struct tc_qdisc *qdisc, tc_filter_vec *filters)
{
	cleanup_vec tc_qdisc_vec qdiscs = { 0 };
	struct error *error = tc_list_qdiscs(&qdiscs);

	*qdisc = (struct tc_qdisc){ 0 };
	vec_each (each, &qdiscs)
		if (each->interface == interface)
			*qdisc = *each;
	if (!error && qdisc->interface)
		error = list_filters(interface, TC_H_MIN_INGRESS, filters);
	/* An ingress qdisc would answer with its ingress filters again. */
	if (!error && qdisc->has_egress)
		error = list_filters(interface, TC_H_MIN_EGRESS, filters);
	return error;
}

static const char *const names[] = {
	[HOOK_XDP] = "lbrtrace_xdp",
	[HOOK_INGRESS] = "lbrtrace_tc_in",
	[HOOK_EGRESS] = "lbrtrace_tc_out",
};

bool is_pass_through(const char *program_name)
{
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (starts_with(program_name, names[i]))
			return true;
	return false;
}

/* A trampoline attaches only to a function that BTF describes. Returns its id, or a negative errno value. */
static int describe(struct btf *btf, enum packet_hook hook)
{
	int result = btf__add_int(btf, "int", sizeof(int), BTF_INT_SIGNED);
	int context = btf__add_ptr(btf, btf__add_struct(btf, hook == HOOK_XDP ? "xdp_md" : "__sk_buff", 0));
	int prototype = btf__add_func_proto(btf, result);
	int status = btf__add_func_param(btf, hook == HOOK_XDP ? "ctx" : "skb", context);
	int function = status ?: btf__add_func(btf, names[hook], BTF_FUNC_GLOBAL, prototype);

	if (function < 0)
		return function;
	return btf__load_into_kernel(btf) ?: function;
}

/* Returns a descriptor, or a negative errno value. */
static int load(struct btf *btf, enum packet_hook hook)
{
	/* TC_ACT_UNSPEC, which tcx calls TCX_NEXT, lets the later filters run. */
	const struct bpf_insn code[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = hook == HOOK_XDP ? XDP_PASS : TC_ACT_UNSPEC },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	int function = describe(btf, hook);
	struct bpf_func_info info = { .type_id = function };
	LIBBPF_OPTS(bpf_prog_load_opts, options, .prog_btf_fd = btf__fd(btf), .func_info = &info, .func_info_cnt = 1,
		    .func_info_rec_size = sizeof(info));

	if (function < 0)
		return function;
	return bpf_prog_load(hook == HOOK_XDP ? BPF_PROG_TYPE_XDP : BPF_PROG_TYPE_SCHED_CLS, names[hook], "GPL", code,
			     COUNT_OF(code), &options);
}

struct error *pass_through_load(struct pass_through *pass)
{
	struct btf *btf = btf__new_empty();

	pass->program = btf ? load(btf, pass->hook) : -ENOMEM;
	btf__free(btf);
	if (pass->program < 0)
		return error_os(-pass->program, "cannot load a pass-through for %s", hook_name(pass->hook));
	pass->id = program_id_of(pass->program);
	return NULL;
}
