/* The network interfaces of this namespace, and the BPF programs at their hooks. */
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
