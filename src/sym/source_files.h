/* The source files that DWARF names, each kept once, under a name that is short enough to show. */
#pragma once

#include "base/table.h"

struct source_file {
	const char *name;      /* relative to the root of its source tree where that can be told */
	const char *path;      /* as the compiler saw it: absolute, or else relative to `directory` */
	const char *directory; /* where the compiler ran; may be relative or empty */
};

/* A zeroed one is empty. */
struct source_files {
	struct table by_path, by_name;
	struct arena arena;
};

/* Returns the name to show. */
const char *source_files_add(struct source_files *files, const char *directory, const char *path);
/* `name` is the very pointer that was returned, since different files can have equal names. */
const struct source_file *source_files_find(const struct source_files *files, const char *name);
void source_files_free(struct source_files *files);
