/*
 * What the host fetches from debuginfod. It waits for a download, with progress, only while nothing is being traced.
 * Otherwise the download goes on beside the reader, and whoever wanted it asks again once downloads_ended() has grown.
 */
#pragma once

#include <errno.h>

#include "host/host.h"
#include "sym/build_id.h"

/* These give the path of a cached copy, which lives as long as the host. The code is ENOENT if no server has it. */
must_check struct error *download_debug_file(struct host *host, const struct build_id *id, const char *object,
					     const char **path);
/* `name` is the absolute path that the compiler saw. */
must_check struct error *download_source(struct host *host, const struct build_id *id, const char *name,
					 const char **path);

/* Whether an error says no more than that the file is on its way. The user has been told. */
static inline bool is_awaited(const struct error *error)
{
	return error && error->code == EINPROGRESS;
}

/* How many downloads have ended that were once awaited. */
unsigned int downloads_ended(const struct host *host);
/* Looks after those that go on beside the reader, or if the host can wait, sees them to their end. */
void downloads_tend(struct host *host);
/* Cancels what is left. */
void downloads_close(struct downloads *downloads);
