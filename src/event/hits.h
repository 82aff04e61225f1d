/* The probe hits of the software engine: put together from chunks, and told apart by call. */
#pragma once

#include "base/table.h"
#include "event/catalog.h"

/* The hits from the entry of one call on. Calls inside it, interrupts among them, are in between. */
struct hit_span {
	const struct hit *hits; /* the first is the call's own entry */
	size_t count;		/* 0 if the entry was not seen, or has been lost */
	size_t resumed_at;	/* if not 0: old hits were dropped, but for this many entries of calls that were open */
	bool cut_short;		/* the ring buffer had no room for the rest */
};

/* Chunks of calls that have not ended yet. A zeroed one is empty. */
struct hit_logs {
	struct table by_id;
	size_t hit_count;
	uint64_t clock;
};

void hit_logs_add(struct hit_logs *logs, struct catalog *catalog, const struct hits_record *chunk);
/* Joins the last chunk of a call to the earlier ones. The span is valid until the next change. */
struct hit_span hit_logs_span(struct hit_logs *logs, const struct hits_record *last);
void hit_logs_free(struct hit_logs *logs);

struct open_call {
	size_t entry; /* the position of its entry hit */
	const struct graph *graph;
	uint32_t stack_depth;
};

/* The calls that are open at some point of a span, outermost first. */
typedef vec(struct open_call) open_call_vec;

#define NO_HIT SIZE_MAX

/* Feed it each position in turn. Returns the entry of the call that the hit is in (for an entry: its caller's). */
size_t open_calls_step(open_call_vec *calls, struct catalog *catalog, const struct hit *hits, size_t position);

static inline bool hit_is_entry(const struct graph *graph, const struct hit *hit)
{
	return hit->site - graph->first_site == graph->count;
}
