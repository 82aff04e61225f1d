/*
 * A function's control flow as the software engine sees it: a node per instruction, and what is watched there.
 *
 * A probe on a conditional jump reads the flags, which gives its outcome. A fork without one is told by the next
 * observation, so the plan watches enough nodes that no observation can come from both sides of such a fork.
 */
#pragma once

#include "abi/record.h"
#include "base/vec.h"
#include "event/branch.h"

#define NO_NODE UINT32_MAX

struct node {
	uint64_t address;
	uint64_t target;       /* of its branch; 0 if the code does not say */
	uint32_t next;	       /* where it falls through or a call returns to; NO_NODE if it does neither */
	uint32_t jump;	       /* the target's node; NO_NODE for a call, and for a branch that leaves the function */
	enum branch_kind kind; /* BRANCH_UNKNOWN if it is no branch; BRANCH_FAR if a fault goes to a fixup */
	enum watch watch;
	uint8_t size;
	uint8_t condition; /* of a conditional jump, as the opcode numbers it */
};

/* What watches a graph's nodes. The numbers are part of the record format. */
enum graph_placement {
	PLACED_PROBES,
	PLACED_BREAKPOINTS,
	PLACED_IN_TURNS, /* breakpoints, but too few to tell all paths apart */
	PLACEMENT_COUNT,
};

/* Its sites are numbered from `first_site`: one per node, then one for the function's entry. */
struct graph {
	uint64_t start;
	uint32_t first_site;
	uint32_t entry; /* the first node after the hook site */
	uint32_t count;
	struct node *nodes;
	enum graph_placement placement;
	bool is_withdrawn; /* its probes have been removed, so the hits of a call may end early */
};

static inline bool node_is_call(const struct node *node)
{
	return branch_kind_is_call(node->kind);
}

/* Whether it is a branch other than a call. */
static inline bool node_jumps(const struct node *node)
{
	return node->kind != BRANCH_UNKNOWN && !node_is_call(node);
}

static inline bool node_forks(const struct node *node)
{
	return node_jumps(node) && node->next != NO_NODE;
}

/* The node at an address, or NO_NODE. */
uint32_t graph_node_at(const struct graph *graph, uint64_t address);

/* What can be observed next. Start with a zeroed one and reuse it. */
struct outlook {
	vec(uint32_t) watched;
	bool ends;     /* the function can be left with nothing observed */
	bool anything; /* an indirect jump that is not watched can lead anywhere */

	vec(uint32_t) visits, pending;
	uint32_t visit;
};

/* From one side of a fork. */
void outlook_from(struct outlook *outlook, const struct graph *graph, const struct node *fork, bool taken);
/* `node` is watched, or NO_NODE for the end of the call. */
bool outlook_has(const struct outlook *outlook, uint32_t node);
void outlook_free(struct outlook *outlook);
