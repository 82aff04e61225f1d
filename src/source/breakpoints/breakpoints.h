/*
 * Hardware breakpoints as a branch source, for code that takes no probes. They log the same hits as the software
 * engine's probes, but there are only four, so a function with more jumps is watched in turns. The stream has a graph
 * for each turn, and each call says by its first hit which one holds for it.
 */
#pragma once

#include "source/soft/probed_function.h"
#include "source/source.h"

/* A function that breakpoints watch. */
struct watched_function {
	struct probed_function whole; /* as it would be with enough of them */
	bool is_target;		      /* its hook logs its entry; any other spends a breakpoint on that */
};

struct breakpoint_source {
	struct source source;
	struct host *host;
	const struct path_request *request;
	vec(struct watched_function *) chosen;
	struct error *lack; /* why the machine has none, once `is_tried` */
	bool is_tried;
	struct arena arena;
};

/* Takes on the system call bodies that the functions of the software engine lead to. Fails if it cannot have any. */
must_check struct error *breakpoints_cover_bodies(struct source *source, struct source *soft);
/* Whether it has anything to arm. `source` may be NULL. */
bool breakpoints_are_used(const struct source *source);

/* For this folder. */

/* Finds it among the chosen, or adds it. */
must_check struct error *breakpoints_choose(struct breakpoint_source *source, uint64_t address, bool is_target,
					    struct watched_function **function);
/* As `struct source_kind` describes them. */
must_check struct error *turns_arm(struct source *source, const struct arming *arming, const u64_vec *functions,
				   struct batch **armed);
must_check struct error *turns_advance(struct batch *armed, const struct arming *arming, bool has_seen_calls);
must_check struct error *turns_aim(struct batch *armed, const struct arming *arming, const struct aim *aim,
				   bool *has_moved);
must_check struct error *turns_disarm(struct batch *armed, const struct record_sink *sink);
