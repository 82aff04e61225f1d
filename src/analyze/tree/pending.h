/* Keeps callees, in bounded memory, until their root has returned. What does not fit shows as missing. */
#pragma once

#include "base/buffer.h"
#include "base/table.h"
#include "event/event.h"

struct pending_call {
	const struct probe *probe;
	size_t payload; /* its offset in the tree's payloads */
	uint64_t end_ns, duration_ns, caller;
	struct tree_place place;
	bool was_event;
};

struct pending_tree {
	vec(struct pending_call) calls; /* in the order of their ends */
	struct buffer payloads;
	size_t size;
	uint64_t begun; /* by the clock below */
};

/* A zeroed one is empty. */
struct pending_trees {
	struct table by_id;
	size_t size;
	uint64_t clock; /* counts the bytes that were ever kept */
};

void pending_add(struct pending_trees *pending, const struct event *callee);
/* NULL if none of its calls is kept. */
struct pending_tree *pending_find(const struct pending_trees *pending, uint64_t id);
/* Lets go of the tree if the call that has ended is its outermost. */
void pending_end(struct pending_trees *pending, const struct tree_place *place);
void pending_free(struct pending_trees *pending);
