/* Where the source files that debug symbols name are on this machine. */
#pragma once

#include "host/host.h"
#include "sym/debug_file.h"

/* Set `host` in a zeroed one. */
struct source_search {
	const struct host *host;

	const char *release;
	const char *version;  /* as the running kernel's Makefile had it: "6.12.9" */
	string_vec trees;     /* of the kernel, in the usual places, but for those of another version */
	const char *mismatch; /* about the first that was left out */
	bool told_of_kernel, told_of_user, told_of_change, servers_failed;
	struct arena arena;
};

/* The path of a regular file of a sane size, which lives as long as the search; else NULL, with a notice at first. */
const char *source_search_find(struct source_search *search, const struct debug_file *file,
			       const struct source_file *source, bool in_kernel);
void source_search_free(struct source_search *search);
