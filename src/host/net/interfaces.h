/* The network interfaces of this namespace, and the BPF programs at their hooks. Nothing here changes an interface. */
#pragma once

#include <linux/bpf.h>
#include <net/if.h>

#include "base/error.h"
#include "base/vec.h"

enum packet_hook {
	HOOK_XDP,
	HOOK_INGRESS,
	HOOK_EGRESS,
};

struct interface {
	int index;
	char name[IF_NAMESIZE];
};

typedef vec(struct interface) interface_vec;

/* Appends those that match a name or wildcard. No match is an error that suggests names. */
must_check struct error *interfaces_select(const char *pattern, interface_vec *interfaces);
/* Appends the ids of the programs at a hook: XDP in any mode, or tcx and cls_bpf. */
must_check struct error *interface_programs(const struct interface *interface, enum packet_hook hook, u64_vec *ids);
bool interface_has_tcx(const struct interface *interface);
/* For a link; tc hooks have one only with tcx. */
enum bpf_attach_type hook_attach_type(enum packet_hook hook);
const char *hook_name(enum packet_hook hook);

/* The classic tc hooks of this network namespace, as rtnetlink lists them. */

/* A clsact or ingress qdisc. An interface has at most one. */
struct tc_qdisc {
	int interface;
	bool has_egress;
};

struct tc_filter {
	bool is_egress;
	uint32_t priority, handle;
	uint32_t program_id; /* 0 unless it runs an eBPF program */
	bool is_own;	     /* that program is a pass-through of some lbrtrace run */
};

typedef vec(struct tc_qdisc) tc_qdisc_vec;
typedef vec(struct tc_filter) tc_filter_vec;

must_check struct error *tc_list_qdiscs(tc_qdisc_vec *qdiscs);
/* The interface of `qdisc` is 0 if there is none. Appends the filters of both directions. */
must_check struct error *tc_inspect(int interface, struct tc_qdisc *qdisc, tc_filter_vec *filters);

/* A program that lets every packet go on, to be traced at a hook that has no other. */

struct pass_through {
	struct interface interface;
	enum packet_hook hook;
	int program; /* a descriptor */
	uint32_t id;
};

/* Sets the program and its id. Attaches nothing. */
must_check struct error *pass_through_load(struct pass_through *pass);
bool is_pass_through(const char *program_name);
