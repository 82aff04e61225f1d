/* A function that the software engine probes. */
#pragma once

#include "arch/arch.h"
#include "event/function.h"
#include "event/graph.h"
#include "host/kernel/hidden_edges.h"

/* Per node. */
struct site_state {
	struct target_operand operand; /* of an indirect branch */
	enum watch possible;	       /* what a probe there could tell; WATCH_NONE if none can go there */
	bool reachable;
	bool probed_early; /* its probe is on the instruction before, and `operand` holds there */
	bool placed;	   /* its probe exists, so it stays */
};

struct probed_function {
	const struct symbol *symbol;
	uint64_t entry_site; /* its ftrace site; in user code, its first instruction */
	struct graph graph;
	struct site_state *sites;
	bool starts_path;   /* it is a target, whose entry hook runs after the probe on its entry */
	bool flow_is_known; /* jump labels and fixups are in the graph, so outcomes may be inferred */
	bool dropped;	    /* its entry took no probe */
};

/* What the kernel's emulation of a probed instruction can be trusted with. */
struct probe_limits {
	bool no_signed_jumps, no_indirect_calls;
	bool needs_no_hook_site; /* as breakpoints do not */
};

/* Fills the graph and the sites, in `arena`. `hidden_edges` is NULL if they are unknown. */
must_check struct error *probed_function_build(struct probed_function *probed, struct catalog *catalog,
					       const hidden_edge_vec *hidden_edges, struct probe_limits limits,
					       struct arena *arena);
/* The same for a function of a user object. */
must_check struct error *probed_function_build_user(struct probed_function *probed, struct host *host,
						    struct arena *arena);
/* Chooses the nodes to watch: as few as tell all paths apart. Call it again after a site has become impossible. */
void probed_function_place_probes(struct probed_function *probed);
/* Where the probe of a node goes. */
uint64_t probed_function_probe_address(const struct probed_function *probed, uint32_t index);
/* With the one at the entry. */
size_t probed_function_probe_count(const struct probed_function *probed);
size_t probed_function_block_count(const struct probed_function *probed);
/* A wrapper has none. */
size_t probed_function_condition_count(const struct probed_function *probed);
