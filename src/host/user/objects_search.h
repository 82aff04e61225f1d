/* From the name of a program or library to its file, and from there to its separate debug file. */
#pragma once

#include <sys/types.h>

#include "host/host.h"
#include "sym/elf_image.h"

/* `name` and `pid` are as for user_object_open(). The caller closes `*fd`, which may be of any kind of file. */
must_check struct error *object_search(const struct host *host, const char *name, pid_t pid, int *fd);

/* Finds it by build ID, .gnu_debuglink or debuginfod, and only of the same build. The caller frees `*found`. */
must_check struct error *object_debug_search(struct host *host, const char *path, const struct elf_image *image,
					     char **found);
/* The same by .gnu_debuglink alone. NULL if there is none. */
char *object_linked_debug_file(const struct host *host, const char *path, const struct elf_image *image);
