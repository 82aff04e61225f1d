/*
 * Many kprobes under one name in tracefs, which arm and disarm together and far faster than one perf event each.
 * Their definitions outlive a killed run, disarmed, until a later run sweeps them.
 */
#pragma once

#include "host/host.h"

struct kprobe_event {
	int tracefs, definitions;
	char name[48]; /* empty until it is opened */
	bool has_probes;
	uint64_t text_start;
};

/* Close a zeroed one, or one that failed to open, too. */
must_check struct error *kprobe_event_open(struct kprobe_event *event, struct host *host);
/* Returns 0, or the errno value with which the kernel refuses the address. */
must_check int kprobe_event_add(struct kprobe_event *event, uint64_t address);
/* Arms them all until the link is closed. */
must_check struct error *kprobe_event_link(const struct kprobe_event *event, int program, int *link);
/* Removes the probes. Close the link first. */
void kprobe_event_close(struct kprobe_event *event, const struct log *log);

/* Removes what runs that are no longer alive have left. */
void kprobe_events_sweep(struct host *host);
