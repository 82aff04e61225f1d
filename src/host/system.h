/* What the machine says about itself. */
#pragma once

#include "host/host.h"

/* A file under the host's root; empty if it cannot be read. */
char *system_text(const struct host *host, const char *name, struct arena *arena);
/* That of `uname -r`. */
const char *system_release(const struct host *host, struct arena *arena);
/* Whether os-release names a distribution as this one or as its ancestor. */
bool system_is_like(const struct host *host, const char *distribution);
