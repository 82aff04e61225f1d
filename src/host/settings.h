/* Small values from /proc and /sys. Paths are taken under the host's root. */
#pragma once

#include "host/host.h"

/* The first line without its newline, or NULL. The caller frees it. */
char *host_line(const struct host *host, const char *path);
/* What follows `key`, and a colon if there is one, on the first line that starts with it; or NULL. The caller frees it.
 */
char *host_field(const struct host *host, const char *path, const char *key);
bool host_number(const struct host *host, const char *path, int64_t *number);
/* The whole file; empty if it cannot be read. */
char *host_text(const struct host *host, const char *path, struct arena *arena);
