/*
 * The machine that is traced, and what /proc and /sys say of it. Each part is opened on first use, because each costs
 * start-up time.
 */
#pragma once

#include "base/error.h"
#include "base/vec.h"

struct host {
	const char *root; /* put before /proc, /sys and the like: "" for this machine */
	const struct log *log;
	const struct log *download_log;	  /* if downloads must be told although `log` is quiet; else NULL */
	const char *vmlinux;		  /* --vmlinux, or NULL */
	const string_vec *source_folders; /* --source-dir, or NULL */
	bool wants_source_text;
	bool (*cannot_wait)(void); /* whether a download has to go on beside the caller; NULL for never */

	struct kernel_types *types;
	struct kernel_symbols *symbols;
	struct kernel_builds *builds;
	struct kernel_lines *lines;
	struct kernel_memory *memory;
	struct programs *programs;
	struct user_objects *objects;
	struct features *features;
	struct own_catalog *catalog;
	struct facts *facts;
	struct kprobe_sites *kprobes;
	struct source_texts *sources;
	struct downloads *downloads;
	u64_vec ftrace_sites;
	unsigned int ftrace_sites_age; /* one more than the changes of modules when they were read, or 0 */
};

/* Frees the parts that were opened. */
void host_close(struct host *host);
/* The root and a path. The caller frees it. */
char *host_path(const struct host *host, const char *format, ...) printf_like(2, 3);

/* Small values from /proc and /sys. Paths are taken under the host's root. */

/* The first line without its newline, or NULL. The caller frees it. */
char *host_line(const struct host *host, const char *path);
/* What follows `key`, and a colon if there is one, on the first line that starts with it; or NULL. The caller frees it.
 */
char *host_field(const struct host *host, const char *path, const char *key);
bool host_number(const struct host *host, const char *path, int64_t *number);
/* The whole file; empty if it cannot be read. */
char *host_text(const struct host *host, const char *path, struct arena *arena);

/* That of `uname -r`. */
const char *system_release(const struct host *host, struct arena *arena);
/* Whether os-release names a distribution as this one or as its ancestor. */
bool system_is_like(const struct host *host, const char *distribution);
