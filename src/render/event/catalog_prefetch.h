/*
 * Asks the catalog for everything that any view of an event would, and shows nothing. While recording, that makes the
 * provider put those symbols, lines and code into the file.
 */
#pragma once

#include "base/table.h"
#include "render/event/printer.h"

/* Set the catalog in a zeroed one. */
struct catalog_prefetch {
	struct catalog *catalog;
	struct table seen;	  /* hashes of events, and addresses of samples */
	struct analyzer analyzer; /* gets only the events that are new */
	struct output scrap;
	struct buffer scratch;
};

struct event_sink catalog_prefetch_sink(struct catalog_prefetch *prefetch);
void catalog_prefetch_free(struct catalog_prefetch *prefetch);
