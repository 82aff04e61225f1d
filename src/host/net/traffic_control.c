#include "host/net/traffic_control.h"

#include <errno.h>
#include <linux/pkt_cls.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <sys/socket.h>

#include "base/text.h"
#include "host/net/pass_through.h"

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
