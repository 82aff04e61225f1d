/*
 * Finds the branch at which slow calls part from fast ones. Each function on the chain to the slow place has its own
 * hook and path. A census counts how many calls of one kind went each way at each jump in them.
 */
#pragma once

#include "analyze/cause/failure.h"
#include "analyze/findings.h"

/* One call of a function on the chain. */
struct passage {
	uint64_t function, start_ns, end_ns;
	u64_vec ways; /* of its own calls and conditional jumps, in their order; see way_of() */
	u64_vec pointer_calls;
	bool is_whole; /* it has a path that has lost neither its beginning nor its end */

	/* Only of one that took long. */
	struct failure call;
	struct findings findings;
	vec(struct hit) hits;
};

/* A zeroed one is empty. */
struct census {
	uint64_t calls;
	struct table by_way;
	u64_vec pointer_calls; /* where they called through a pointer */
	u64_vec unseen;	       /* the functions that had a passage which was not whole */
};

/* A function on the chain. */
struct stop {
	const struct symbol *function;
	uint64_t site;		/* in its call of the next, or where the time goes; 0 if it jumps to the next */
	struct passage example; /* the latest in a slow call; its function is 0 if there is none */
};

typedef vec(struct stop) stop_vec;

struct fork_count {
	uint64_t slow, of_slow, fast, of_fast; /* how many went the slow way */
};

/* `keeps_path` is for one that may be part of a slow call. */
void passage_of(const struct event *event, const struct findings *findings, bool keeps_path, struct passage *passage);
void passage_free(struct passage *passage);

/* Counts each way once for the timed call numbered `serial`, from 1. */
void census_add(struct census *census, const struct passage *passage, uint64_t serial);
void census_free(struct census *census);

/* The stop whose call leads only slow calls to the next stop, though fast calls make it too. NULL if none. */
const struct stop *fork_by_pointer(const stop_vec *stops, const struct census *slow, const struct census *fast);
/* Makes `findings` the answer, with the path that it is from. False if no branch tells the two kinds apart. */
bool fork_find(struct catalog *catalog, const stop_vec *stops, const struct census *slow, const struct census *fast,
	       struct findings *findings, struct fork_count *count);
/* Whether a stop had calls whose branches are not known, so that one of those may part the two kinds. */
bool fork_is_unseen(const stop_vec *stops, const struct census *slow, const struct census *fast);
/* A stack lacks a function that has jumped to another. Adds one that fast calls leave the chain in; false if none. */
bool fork_add_missing_stop(struct catalog *catalog, stop_vec *stops, const struct census *fast);
