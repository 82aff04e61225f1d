/* From the name of a program or library to its file. */
#pragma once

#include <sys/types.h>

#include "host/host.h"

/* `name` and `pid` are as for user_object_open(). The caller closes `*fd`, which may be of any kind of file. */
must_check struct error *object_search(const struct host *host, const char *name, pid_t pid, int *fd);
