/* Debug files from the servers that the user names in DEBUGINFOD_URLS. */
#pragma once

#include "base/error.h"
#include "sym/build_id.h"

bool debuginfod_enabled(void);
/* Gives the path of a cached copy, which the caller frees. A download is announced with the name `object`. */
must_check struct error *debuginfod_fetch(const struct build_id *id, const char *object, const struct log *log,
					  char **path);
/* The same for a source file, by the absolute path that the compiler saw. The code is ENOENT if no server has it. */
must_check struct error *debuginfod_fetch_source(const struct build_id *id, const char *name, const struct log *log,
						 char **path);
