/* The words that the matchers would accept, without making a plan. What cannot be read is silently left out. */
#pragma once

#include "host/host.h"

/* Each function appends to `names`, maybe with repeats. They live as long as both the host and the arena. */
struct known_names {
	struct host *host;
	struct arena *arena;
	string_vec names;
};

/* Those that begin with `start` and may be probed, by their names in the source. `module` is a pattern. */
void known_kernel_functions(struct known_names *known, const char *module, const char *start);
/* Each with its colon, as are the groups below. */
void known_modules(struct known_names *known);
void known_user_functions(struct known_names *known, const char *path);
void known_syscalls(struct known_names *known);
void known_tracepoint_groups(struct known_names *known);
/* `group` may be NULL for all. Without tracefs, a group is taken to hold the tracepoints that start with its name. */
void known_tracepoints(struct known_names *known, const char *group);
void known_raw_tracepoints(struct known_names *known);
void known_lsm_hooks(struct known_names *known);
