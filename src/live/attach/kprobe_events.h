/*
 * Kprobes that are defined in tracefs, for what a perf event cannot do. Their definitions outlive a killed run,
 * disarmed, until a later run sweeps them.
 */
#pragma once

#include "live/attach/links.h"

/* The most calls that the kernel lets one return probe await at once. */
#define RETURN_PROBE_CALLS_MAX 4096

struct kprobe_events {
	int tracefs, definitions;
	char owner[24];	     /* ends the name of each event; empty until it is opened */
	u64_vec path_probes; /* their offsets */
	uint32_t return_probes;
};

/* Does nothing if they are open. Close zeroed ones too. */
must_check struct error *kprobe_events_open(struct kprobe_events *events, const struct host *host);
/*
 * Path probes share one name, so they arm and disarm together and far faster than one perf event each.
 * Returns 0, or the errno value with which the kernel refuses the place.
 */
must_check int kprobe_events_add_path(struct kprobe_events *events, uint64_t offset_from_text);
/* Arms them all until the link is closed. */
must_check struct error *kprobe_events_link_path(const struct kprobe_events *events, struct linking linking);
/* Arms a return probe that can await that many calls at once, where a perf event's has room for about ten. */
must_check struct error *kprobe_events_link_return(struct kprobe_events *events, struct linking linking,
						   uint64_t address, uint32_t calls, uint64_t cookie);
/* Hits that the kernel skipped before they came to a program: of these probes, and of any others among `links`. */
uint64_t kprobe_events_missed(const struct kprobe_events *events, const fd_vec *links);
/* Closes the links and removes the probes. After a stop signal, a process of its own does that for many. */
void kprobe_events_close(struct kprobe_events *events, fd_vec *links, const struct log *log);

/* Removes what runs that are no longer alive have left. */
void kprobe_events_sweep(struct host *host);
