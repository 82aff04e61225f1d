/* Answers a catalog's questions from the running machine, as records, so that a recording holds the answers too. */
#pragma once

#include "base/table.h"
#include "event/catalog.h"
#include "host/host.h"

struct provider {
	struct host *host;
	const struct record_sink *sink;
	struct error *error; /* the first that the sink gave; the owner takes it */

	/* Optional: why the function at an address takes no path probes, or NULL. */
	const char *(*refusal_of)(void *context, uint64_t function);
	void *context;

	struct table introduced; /* the builds that the stream has named */
	struct table prepared;	 /* functions, by their start */
	unsigned int downloads_seen;
};

struct catalog_provider provider_for_catalog(struct provider *provider);
/* For the time before arming: these download the debug file of vmlinux (NULL) or a module, and a function's source. */
void provider_prepare_kernel(struct provider *provider, const char *module);
void provider_prepare_function(struct provider *provider, uint64_t location);
/* Call it between events. Once a download has ended, the catalog asks again for what it lacked. */
void provider_catch_up(struct provider *provider, struct catalog *catalog);
void provider_free(struct provider *provider);

/* A catalog that belongs to the host and to no stream, for reading code outside a run. */
struct catalog *host_catalog(struct host *host);
void own_catalog_close(struct own_catalog *own);
