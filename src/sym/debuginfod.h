/* Debug files from the servers that the user names in DEBUGINFOD_URLS. One fetch runs on a thread of its own. */
#pragma once

#include "base/error.h"
#include "sym/build_id.h"

struct fetch;

struct fetch_state {
	bool is_remote; /* it was not in the cache */
	bool has_ended;
	uint64_t received, size; /* in bytes; the size is 0 if the server has not said it */
};

bool debuginfod_enabled(void);
/* Of a build's debug file, or if `source` is set, of the source file that the compiler saw at that absolute path. */
must_check struct error *fetch_begin(const struct build_id *id, const char *source, struct fetch **fetch);
struct fetch_state fetch_look(const struct fetch *fetch);
/* Asks it to stop, which takes up to a second. */
void fetch_cancel(struct fetch *fetch);
/*
 * Waits for it and frees it. Gives the path of a cached copy, which the caller frees; else NULL and an errno value,
 * which is ENOENT if no server has the file and EINTR if it was cancelled.
 */
char *fetch_end(struct fetch *fetch, int *failure);
