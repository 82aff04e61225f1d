/* The classic tc hooks of this network namespace, as rtnetlink lists them. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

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
