/* The callees of one traced call, nested, with what is known to be missing. */
#pragma once

#include "analyze/tree/pending.h"
#include "event/catalog.h"

/* A call or, if `probe` is NULL, a run of calls that began and of which nothing else is known. */
struct tree_call {
	const struct probe *probe;
	const uint8_t *payload;
	uint64_t end_ns, duration_ns;
	uint32_t missing;
	size_t end; /* the position after the last call inside it */

	const struct symbol *via; /* a function that is not shown, between the call around it and this one */
	bool via_pointer;	  /* the call around it called a pointer, which led here, perhaps through tail jumps */
	int error;		  /* the errno that it returned, or 0 */
	bool on_error_chain;	  /* it is the last to return the root's errno, in a call that is on the chain */
	bool is_cut;		  /* its code has direct calls that would not be shown */
	bool calls_pointers;
	bool was_event; /* it has been in the tree of an earlier event, since it is in or of an inner root */
};

/* In the order in which they began, so the root is first. Never nested deeper than FRAME_DEPTH_MAX. */
typedef vec(struct tree_call) tree_vec;

/* One that outlives its event. A zeroed one is empty. */
struct kept_tree {
	tree_vec calls; /* they own their payloads */
};

/* Declares `child`, the position of each call that is directly inside the one at `parent`. */
#define tree_each_child(child, tree, parent)                                                                           \
	for (size_t child = (parent) + 1; child < (tree)->items[parent].end; child = (tree)->items[child].end)

/* Replaces `tree`, which then points into the event and the pending calls. `depth` is 0 for all that there is. */
void tree_build(struct catalog *catalog, struct pending_trees *pending, const struct event *event, uint64_t depth,
		tree_vec *tree);
/* Asks the catalog what building will ask about a callee. */
void tree_learn(struct catalog *catalog, const struct event *callee);
/* Replaces `kept` with a copy. */
void tree_keep(struct kept_tree *kept, const tree_vec *tree);
void kept_tree_free(struct kept_tree *kept);
