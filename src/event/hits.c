#include "event/hits.h"

#include <string.h>

/* A call keeps between one and two times this many. */
#define HITS_KEPT 65536
#define HITS_IN_ALL_MAX (1 << 22)
/* Real logs start with a full chunk, so the limit above keeps them below this one. */
#define LOGS_MAX (2 * HITS_IN_ALL_MAX / CHUNK_HITS)

struct hit_log {
	vec(struct hit) hits;
	u64_vec survivors;    /* the numbers of the leading hits, which outlived those around them */
	uint32_t first, next; /* the numbers of the first hit after those, and of the one to come */
	bool cut_short;
	uint64_t used;
};

/*
 * How many of the first `count` calls are still open, by the return address of one that begins. The stack alone does
 * not tell: a caller that has pushed arguments seems to call from inside its previous callee.
 */
static size_t up_to_caller(const open_call_vec *calls, size_t count, uint64_t returns_to)
{
	for (size_t kept = count; kept; kept--)
		if (graph_node_at(calls->items[kept - 1].graph, returns_to) != NO_NODE)
			return kept;
	return count;
}

size_t open_calls_step(open_call_vec *calls, struct catalog *catalog, const struct hit *hits, size_t position)
{
	const struct hit *hit = &hits[position];
	const struct graph *graph = catalog_graph(catalog, hit->site);
	/* An interrupt's own stack looks very deep whichever side it lies on, so its calls end with the next other hit.
	 */
	uint32_t depth = hits[0].stack_pointer - hit->stack_pointer;
	size_t count = calls->count;

	if (!graph)
		return NO_HIT;
	if (hit_is_entry(graph, hit)) {
		while (count && calls->items[count - 1].stack_depth >= depth)
			count--;
		calls->count = count = up_to_caller(calls, count, hit->value);
		vec_push(calls, { position, graph, depth });
		return count ? calls->items[count - 1].entry : NO_HIT;
	}
	while (count && (calls->items[count - 1].stack_depth > depth || calls->items[count - 1].graph != graph))
		count--;
	if (!count)
		return NO_HIT;
	calls->count = count;
	return vec_last(calls)->entry;
}

static void drop_oldest(struct hit_log *log, struct catalog *catalog, size_t dropped)
{
	cleanup_vec open_call_vec calls = { 0 };
	u64_vec survivors = { 0 };
	size_t leading = log->survivors.count;

	for (size_t position = 0; position < dropped; position++)
		open_calls_step(&calls, catalog, log->hits.items, position);
	vec_each (call, &calls) {
		log->hits.items[survivors.count] = log->hits.items[call->entry];
		vec_push(&survivors, call->entry < leading ? log->survivors.items[call->entry]
							   : log->first + (call->entry - leading));
	}
	memmove(log->hits.items + survivors.count, log->hits.items + dropped,
		(log->hits.count - dropped) * sizeof(struct hit));
	log->hits.count -= dropped - survivors.count;
	log->first += dropped - leading;
	vec_free(&log->survivors);
	log->survivors = survivors;
}

static void log_free(struct hit_log *log)
{
	vec_free(&log->hits);
	vec_free(&log->survivors);
	free(log);
}

static void forget(struct hit_logs *logs, uint64_t id)
{
	struct hit_log *log = table_remove(&logs->by_id, id);

	if (!log)
		return;
	logs->hit_count -= log->hits.count;
	log_free(log);
}

/* The record that ends a log can be lost, and a task can end inside a call. */
static void forget_stalest(struct hit_logs *logs)
{
	const struct table_slot *stalest = table_next(&logs->by_id, NULL);

	table_each (slot, &logs->by_id)
		if (((struct hit_log *)slot->value)->used < ((struct hit_log *)stalest->value)->used)
			stalest = slot;
	forget(logs, stalest->key);
}

static bool append(struct hit_log *log, const struct hits_record *chunk)
{
	if (log->cut_short || chunk->first != log->next)
		return false;
	for (size_t i = 0; i < chunk->count; i++)
		vec_push(&log->hits, chunk->hits[i]);
	return true;
}

void hit_logs_add(struct hit_logs *logs, struct catalog *catalog, const struct hits_record *chunk)
{
	struct hit_log *log = table_get(&logs->by_id, chunk->log);

	if (!chunk->count) {
		forget(logs, chunk->log);
		return;
	}
	if (!log && logs->by_id.count == LOGS_MAX)
		return;
	if (!log) {
		log = xcalloc(1, sizeof(*log));
		log->first = log->next = chunk->first;
		table_put(&logs->by_id, chunk->log, log);
	}
	log->used = ++logs->clock;
	logs->hit_count -= log->hits.count;
	log->cut_short = !append(log, chunk);
	log->next += log->cut_short ? 0 : chunk->count;
	if (!catalog_session(catalog)->keeps_every_branch && log->hits.count > log->survivors.count + 2 * HITS_KEPT)
		drop_oldest(log, catalog, log->hits.count - HITS_KEPT);
	logs->hit_count += log->hits.count;
	while (logs->hit_count - log->hits.count > HITS_IN_ALL_MAX)
		forget_stalest(logs);
}

static size_t position_of(const struct hit_log *log, uint32_t number)
{
	for (size_t i = 0; i < log->survivors.count; i++)
		if (log->survivors.items[i] == number)
			return i;
	return number - log->first < log->next - log->first ? log->survivors.count + (number - log->first) : NO_HIT;
}

struct hit_span hit_logs_span(struct hit_logs *logs, const struct hits_record *last)
{
	struct hit_log *log = table_get(&logs->by_id, last->log);
	size_t start = last->call_start - last->first, before;
	struct hit_span span;

	if (last->call_start == NO_CALL_START)
		return (struct hit_span){ 0 };
	if (start <= last->count)
		return (struct hit_span){ .hits = last->hits + start, .count = last->count - start };
	start = log ? position_of(log, last->call_start) : NO_HIT;
	if (start == NO_HIT)
		return (struct hit_span){ .cut_short = true };
	before = log->hits.count;
	/* An interrupt can fill and send the last chunk before the call's own record is written. */
	span.cut_short = (int32_t)(log->next - last->first) <= 0 && !append(log, last);
	span.hits = log->hits.items + start;
	span.count = log->hits.count - start;
	span.resumed_at = start < log->survivors.count ? log->survivors.count - start : 0;
	/* If an outer call goes on, this chunk comes again when it is full. */
	log->hits.count = before;
	return span;
}

void hit_logs_free(struct hit_logs *logs)
{
	table_each (slot, &logs->by_id)
		log_free(slot->value);
	table_free(&logs->by_id);
	logs->hit_count = 0;
}
