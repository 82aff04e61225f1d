/* The hooks of one plan in a running tracer, and the batches of probes that give their calls paths. */
#pragma once

#include "live/attach/attach.h"
#include "live/attach/attached_programs.h"
#include "live/loss_notices.h"

struct hook_set {
	struct loader loader;
	struct hooks hooks;
	batch_vec batches;
	bool is_resting; /* its path probes are withdrawn for their cost */
	struct attached_programs programs;
	module_instance_vec modules;
};

/* These fail if a source does, and then leave the batches as they were. `arming` lacks only what the set knows. */
must_check struct error *hook_set_arm_sources(struct hook_set *set, struct arming arming);
must_check struct error *hook_set_arm(struct hook_set *set, struct source *source, struct arming arming,
				      const u64_vec *functions);
must_check struct error *hook_set_disarm(struct hook_set *set, struct batch *batch, const struct record_sink *sink);

/* Writes the probe of each target that is traced. */
must_check struct error *hook_set_describe(const struct hook_set *set, const struct record_sink *sink);
/* Appends "vfs_read, branches from LBR (32 entries)" or the like. */
void hook_set_put_summary(const struct hook_set *set, struct buffer *out);
/* Hits of its hooks and probes that the kernel skipped. */
uint64_t hook_set_count_missed(const struct hook_set *set);
/* Detaches and frees it, however far it got. */
void hook_set_free(struct hook_set *set);
