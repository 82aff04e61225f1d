/*
 * Analysis, as a stage between the decoder and whoever consumes events. Findings are data: they hold addresses,
 * symbols and enums, so that a consumer can act on them as well as print them.
 */
#pragma once

#include "analyze/path/executed.h"
#include "analyze/tree/tree.h"
#include "analyze/why/why.h"
#include "event/decoder.h"

enum wanted_findings {
	WANT_STACK = 1 << 0,
	WANT_PATH = 1 << 1,
	WANT_INSTRUCTIONS = 1 << 2, /* with the path */
	WANT_WHY = 1 << 3,	    /* with the path and its instructions */
	WANT_TREE = 1 << 4,
};

/* All that analysis adds to an event. Like the event, it is valid only while that is handled. */
struct findings {
	bool has_path, has_stack, has_why, has_tree;
	struct path path;
	executed_vec instructions; /* of the path */
	u64_vec stack;
	struct why why;
	tree_vec tree;
};

/* `to` is zeroed or in use, and shares no memory with `from` afterwards. It gets no stack and no tree. */
void findings_copy(struct findings *to, const struct findings *from);
void findings_free(struct findings *findings);
/* Whether the path is from an LBR that did not show the deciding condition. */
bool findings_lack_window(const struct findings *findings);

/* A consumer of analysed events. What has no function here is passed over. */
struct findings_sink {
	unsigned int wants; /* of enum wanted_findings; nothing else is worked out */
	struct error *(*event)(void *context, const struct event *event, const struct findings *findings);
	struct error *(*sample)(void *context, const struct sample_record *sample);
	struct error *(*loss)(void *context, uint64_t count);
	struct error *(*summary)(void *context, const struct summary *summary);
	struct error *(*flush)(void *context);
	void (*close)(void *context); /* for a sink that owns its context */
	void *context;
	struct error *(*milestone)(void *context, const struct milestone *milestone);
};

/* Set the first two in a zeroed one. */
struct analyzer {
	struct catalog *catalog;
	struct findings_sink next;
	struct findings findings; /* reused, which keeps its allocations */
	struct pending_trees callees;
	uint64_t tree_depth;	/* 0 for all that the stream has */
	uint64_t short_windows; /* events so far for which findings_lack_window() held */
};

/* Hands each event to `next` with its findings, and all else as it is. */
struct event_sink analyzer_sink(struct analyzer *analyzer);
/* Closes `next` too. */
void analyzer_free(struct analyzer *analyzer);
