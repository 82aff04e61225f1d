/* Which kernel and distribution the machine runs. */
#pragma once

#include "host/host.h"

/* That of `uname -r`. */
const char *system_release(const struct host *host, struct arena *arena);
/* Whether os-release names a distribution as this one or as its ancestor. */
bool system_is_like(const struct host *host, const char *distribution);
