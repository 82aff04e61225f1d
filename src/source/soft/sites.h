/*
 * Puts the software engine's probes in place, after the targets are hooked: the later of two probes on an entry runs
 * first. What the kernel refuses is planned around or dropped, so the graphs are final only afterwards.
 */
#pragma once

#include "live/attach/attach.h"

/* Each takes the functions on its side, if there are any. */
must_check struct error *kernel_sites_attach(struct hooks *hooks);
must_check struct error *user_sites_attach(struct hooks *hooks);

/* For those two. Tells the programs what a probe observes; see `struct probe_site` for the key. */
must_check struct error *site_describe(const struct hooks *hooks, uint64_t key, const struct probe_site *site);
/* The probe on a probed's entry, and that of one of its nodes. */
struct probe_site site_of_entry(const struct probed_function *probed, bool starts_path);
struct probe_site site_of_node(const struct probed_function *probed, uint32_t index);
/* Goes on without the probed, and says so. Frees `refusal`. */
void probed_function_drop(struct probed_function *probed, const struct log *log, struct error *refusal);
