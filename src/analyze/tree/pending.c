#include "analyze/tree/pending.h"

#define TREE_SIZE_MAX (16 << 20)
#define TOTAL_SIZE_MAX (64 << 20)
/* With the least that its vectors allocate. */
#define EMPTY_TREE_SIZE 1024

struct pending_tree *pending_find(const struct pending_trees *pending, uint64_t id)
{
	return table_get(&pending->by_id, id);
}

static void tree_free(struct pending_tree *tree)
{
	vec_free(&tree->calls);
	buffer_free(&tree->payloads);
	free(tree);
}

static void forget(struct pending_trees *pending, uint64_t id)
{
	struct pending_tree *tree = table_remove(&pending->by_id, id);

	if (!tree)
		return;
	pending->size -= tree->size;
	tree_free(tree);
}

/* Roots whose ends were lost would stay for ever. This leaves at most half of the room in use. */
static void forget_oldest(struct pending_trees *pending)
{
	cleanup_vec u64_vec old = { 0 };

	table_each (slot, &pending->by_id)
		if (pending->clock - ((struct pending_tree *)slot->value)->begun > TOTAL_SIZE_MAX / 2)
			vec_push(&old, slot->key);
	vec_each (id, &old)
		forget(pending, *id);
}

static void charge(struct pending_trees *pending, struct pending_tree *tree, size_t size)
{
	tree->size += size;
	pending->size += size;
	pending->clock += size;
}

/* Callers end last, so the second half of the room is kept for them. */
static bool has_room(const struct pending_tree *tree, const struct tree_place *place)
{
	return tree->size < (place->last > place->number ? TREE_SIZE_MAX : TREE_SIZE_MAX / 2);
}

void pending_add(struct pending_trees *pending, const struct event *callee)
{
	const struct call_record *call = callee->call;
	struct pending_tree *tree;

	if (!callee->place->number) {
		pending_end(pending, callee->place);
		return;
	}
	if (pending->size > TOTAL_SIZE_MAX)
		forget_oldest(pending);
	tree = pending_find(pending, callee->place->tree);
	if (!tree) {
		tree = xcalloc(1, sizeof(*tree));
		tree->begun = pending->clock;
		table_put(&pending->by_id, callee->place->tree, tree);
		charge(pending, tree, EMPTY_TREE_SIZE);
		buffer_reserve(&tree->payloads, 1);
	}
	if (!has_room(tree, callee->place))
		return;
	vec_push(&tree->calls, { callee->probe, tree->payloads.size, call->time_ns, call->duration_ns, call->caller,
				 .place = *callee->place });
	put_bytes(&tree->payloads, callee->payload, callee->probe->payload_size);
	charge(pending, tree, sizeof(struct pending_call) + callee->probe->payload_size);
}

void pending_end(struct pending_trees *pending, const struct tree_place *place)
{
	if (!place->number)
		forget(pending, place->tree);
}

void pending_free(struct pending_trees *pending)
{
	table_each (slot, &pending->by_id)
		tree_free(slot->value);
	table_free(&pending->by_id);
}
