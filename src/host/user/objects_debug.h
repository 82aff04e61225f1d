/* Finds the separate debug file of a program or library. */
#pragma once

#include "host/host.h"
#include "sym/elf_image.h"

/* By build ID, .gnu_debuglink or debuginfod, and only of the same build. The caller frees `*found`. */
must_check struct error *object_debug_search(const struct host *host, const char *path, const struct elf_image *image,
					     char **found);
