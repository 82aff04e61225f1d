/* Turns records into catalog entries and events. It trusts nothing in them, since they may come from a file. */
#pragma once

#include "event/catalog.h"
#include "event/event.h"
#include "event/milestone.h"
#include "event/sample.h"

/* What has no function here is passed over. */
struct event_sink {
	struct error *(*event)(void *context, const struct event *event);
	struct error *(*loss)(void *context, uint64_t count);
	struct error *(*summary)(void *context, const struct summary *summary);
	struct error *(*flush)(void *context);
	void *context;
	struct error *(*sample)(void *context, const struct sample_record *sample);
	/* Events that --max-size has pushed out of a recording. */
	struct error *(*dropped)(void *context, uint64_t count);
	/* A call inside the tree of a later event. It has a place, and is not an event itself. */
	struct error *(*callee)(void *context, const struct event *callee);
	struct error *(*milestone)(void *context, const struct milestone *milestone);
};

struct decoder {
	struct catalog *catalog;
	struct event_sink events;
	struct hit_logs logs;
};

/* It may be written to again while it handles a record, which is how a catalog's provider answers. */
struct record_sink decoder_sink(struct decoder *decoder);
/* Frees the catalog too. */
void decoder_free(struct decoder *decoder);
