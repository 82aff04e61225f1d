#include "source/soft/kept_paths.h"

#include "arch/arch.h"
#include "source/soft/replay.h"

/* A longer path seldom comes twice. */
#define KEPT_HITS_MAX 128

/* Calls for which this is equal, up to the last hit, have one path. */
struct call_essence {
	uint64_t probe, caller, count;
	struct hit hits[KEPT_HITS_MAX];
};

/* Follows the essence in the catalog's memory. */
struct kept_path {
	uint64_t start, count;
	struct branch branches[];
};

/* All that a hit adds to a walk. */
static struct hit essence_of(const struct catalog *catalog, const struct hit *hits, size_t position)
{
	struct hit hit = hits[position];
	const struct graph *graph = catalog_graph(catalog, hit.site);
	const struct node *node =
		graph && !hit_is_entry(graph, &hit) ? &graph->nodes[hit.site - graph->first_site] : NULL;

	if (!graph || graph->is_withdrawn || graph->placement != PLACED_PROBES)
		return (struct hit){ .site = NO_NODE };
	hit.stack_pointer -= hits->stack_pointer;
	if (node && node->watch != WATCH_TARGET)
		hit.value = node->watch == WATCH_FLAGS && arch.branch_is_taken(node->condition, hit.value);
	return hit;
}

/* False for a call whose path is not worth keeping, or depends on more than its hits. */
static bool describe_call(const struct catalog *catalog, const struct event *event, struct call_essence *essence)
{
	const struct hit_span *span = &event->hits;

	if (span->count > KEPT_HITS_MAX || span->cut_short || span->resumed_at || event->call->flags & CALL_THREW)
		return false;
	essence->probe = event->probe->id;
	essence->caller = event->call->caller;
	essence->count = span->count;
	for (size_t i = 0; i < span->count; i++) {
		essence->hits[i] = essence_of(catalog, span->hits, i);
		if (essence->hits[i].site == NO_NODE)
			return false;
	}
	return true;
}

static size_t essence_size(const struct call_essence *essence)
{
	return offsetof(struct call_essence, hits) + essence->count * sizeof(struct hit);
}

/* By words, since hash_bytes() would cost a tenth of the walk. */
static uint64_t key_of(const struct call_essence *essence)
{
	uint64_t key = essence->caller + essence->probe;

	for (const struct hit *hit = essence->hits; hit < essence->hits + essence->count; hit++)
		key = (key ^ key >> 29 ^ hit->value ^ (uint64_t)hit->site << 32) * 0x9e3779b97f4a7c15;
	return key;
}

static void keep_path(struct catalog *catalog, uint64_t key, const struct call_essence *essence,
		      const struct path *path)
{
	const struct kept_path head = { path->start, path->branches.count };
	cleanup_buffer struct buffer kept = { 0 };

	put_bytes(&kept, essence, essence_size(essence));
	put_bytes(&kept, &head, sizeof(head));
	put_bytes(&kept, path->branches.items, path->branches.count * sizeof(struct branch));
	catalog_remember(catalog, key, kept.bytes, kept.size);
}

static bool recall_path(const struct catalog *catalog, uint64_t key, const struct call_essence *essence,
			struct path *path)
{
	const struct call_essence *known = catalog_recall(catalog, key);
	const struct kept_path *kept;

	if (!known || known->count != essence->count || memcmp(known, essence, essence_size(essence)) != 0)
		return false;
	kept = (const void *)((const char *)known + essence_size(essence));
	*path = (struct path){ SOURCE_SOFT, true, kept->start, .branches = path->branches,
			       .stretches = path->stretches };
	path->stretches.count = path->branches.count = 0;
	for (size_t i = 0; i < kept->count; i++)
		vec_push(&path->branches, kept->branches[i]);
	return true;
}

void path_from_hits_or_memory(struct catalog *catalog, const struct event *event, struct path *path)
{
	struct call_essence essence;
	bool can_keep = describe_call(catalog, event, &essence);
	uint64_t key = can_keep ? key_of(&essence) : 0;

	if (can_keep && recall_path(catalog, key, &essence, path))
		return;
	path_from_hits(catalog, event, path);
	if (can_keep && path->complete)
		keep_path(catalog, key, &essence, path);
}
