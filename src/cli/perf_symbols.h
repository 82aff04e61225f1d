/* Answers a catalog's questions about the code in a perf.data, from files of the same build. */
#pragma once

#include "event/catalog.h"
#include "host/host.h"
#include "store/perf/objects.h"

/* Set the first two in a zeroed one. */
struct perf_symbols {
	struct host host;
	const string_vec *binaries;

	struct perf_objects objects; /* for the reader to fill in */
	struct catalog *catalog;
	struct table builds; /* by the number of the object */
};

/* Fails if a file that the user gave cannot be read. */
must_check struct error *perf_symbols_serve(struct perf_symbols *symbols, struct catalog *catalog);
void perf_symbols_close(struct perf_symbols *symbols);
