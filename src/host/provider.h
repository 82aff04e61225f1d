/* Answers a catalog's questions from the running machine, as records, so that a recording holds the answers too. */
#pragma once

#include "event/catalog.h"
#include "host/host.h"

struct provider {
	struct host *host;
	const struct record_sink *sink;
	struct error *error; /* the first that the sink gave; the owner takes it */

	/* Optional: why the function at an address takes no path probes, or NULL. */
	const char *(*refusal_of)(void *context, uint64_t function);
	void *context;
};

struct catalog_provider provider_for_catalog(struct provider *provider);

/* A catalog that belongs to the host and to no stream, for reading code outside a run. */
struct catalog *host_catalog(struct host *host);
void own_catalog_close(struct own_catalog *own);
