/* Finds the debug file of a build on this machine, whether the build runs here or was recorded elsewhere. */
#pragma once

#include "host/host.h"
#include "sym/build_lines.h"

#define GSYM_FOLDER "/usr/lib/debug/gsym"

struct debug_query {
	const struct build *build;
	const struct build *kernel; /* the vmlinux that it is, or that a module belongs to; NULL for user code */
	const string_vec *given;    /* files to try first, any of which may be for something else; or NULL */
	bool stays_local;	    /* do not ask debuginfod */
};

/* For vmlinux, --vmlinux is the only file tried. The error's fix names what to install, unless it is_awaited(). */
must_check struct error *debug_search(struct host *host, const struct debug_query *query, struct build_lines *lines);
/* Only in GSYM_FOLDER. If there is no such file, there is no error either. */
must_check struct error *debug_search_gsym(struct host *host, const struct build *build, struct build_lines *lines);
/* Whether a file has the name of a module or a user object, or that of its debug file. */
bool file_is_named_after(const char *path, const struct build *build);
/* For people: "the kernel", "module loop", "libc.so.6". The caller frees it. */
char *build_title(const struct build *build);
