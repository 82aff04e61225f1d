/*
 * A batch of the software engine's probes, with a program, a table of sites and a switch of its own. It comes after the
 * hooks, since the later of two probes on an entry runs first. What the kernel refuses is planned around or dropped in
 * the batch's own copies of the functions, whose graphs are final only then.
 */
#pragma once

#include "live/attach/loader.h"
#include "source/soft/probed_function.h"

struct probe_batch {
	struct batch batch;
	struct loader *loader;
	vec(struct probed_function *) functions;
	uint32_t first_site, end_site;
	struct maps maps;
	struct kprobe_events events;
	fd_vec links;
	struct arena arena;
};

/* As `struct source_kind` describes them. */
must_check struct error *probe_batch_arm(struct source *source, const struct arming *arming, const u64_vec *functions,
					 struct batch **armed);
must_check struct error *probe_batch_disarm(struct batch *armed, const struct record_sink *sink);
uint64_t probe_batch_count_missed(const struct batch *armed);

/* For this folder and the breakpoints. Each places the probes on its side, if there are any. */
must_check struct error *probe_batch_place_in_kernel(struct probe_batch *batch);
must_check struct error *probe_batch_place_in_user_code(struct probe_batch *batch);
must_check struct error *probe_batch_place_gauges(struct probe_batch *batch, const struct arming *arming);
/* That of the hooks on user functions, which their probes use too. */
enum mechanism probe_batch_user_mechanism(const struct probe_batch *batch);
/* A user target's entry hook logs the hit on its entry. This makes it start or stop. */
must_check struct error *probe_batch_switch_user_entries(const struct probe_batch *batch, bool on);

/* Tells the programs that use `maps` what a probe observes; see `struct probe_site` for the key. */
must_check struct error *site_describe(const struct maps *maps, uint64_t key, const struct probe_site *site);
/* The same for a gauge, in a map with room for `count` of them. */
must_check struct error *gauges_add_map(struct maps *maps, uint32_t count);
must_check struct error *gauge_describe(const struct maps *maps, struct catalog *catalog, const struct gauge *gauge);
/* The probe on a function's entry, and that of one of its nodes. */
struct probe_site site_of_entry(const struct probed_function *probed, bool starts_path);
struct probe_site site_of_node(const struct probed_function *probed, uint32_t index);
/* The traced target whose path starts in a function, or NULL. */
struct target *probe_batch_target(const struct probe_batch *batch, const struct probed_function *probed);
/* Goes on without the function, and says so. Frees `refusal`. */
void probe_batch_drop(struct probe_batch *batch, struct probed_function *probed, struct error *refusal);
