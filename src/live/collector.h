/* Empties the kernel's rows into a sink, on time. */
#pragma once

#include "event/stat.h"
#include "live/attach/loader.h"
#include "live/stat_keys.h"

struct collector {
	const struct stat_spec *spec;
	const target_vec *targets;
	struct probe *probes; /* of each target, once they are attached; their ids start at 1 */
	struct maps *maps;
	const struct stat_sink *sink;
	struct stat_keys keys;
	char *rows; /* both sets, mapped */
	uint32_t rows_per_epoch;
	uint64_t shown_ns, next_show_ns, next_epoch_ns;
	uint64_t counted;
};

/* Makes the maps. Close a zeroed collector, or one that failed to open, too. */
must_check struct error *collector_open(struct collector *collector, struct loader *loader,
					const struct stat_sink *sink);
void collector_add_settings(const struct collector *collector, uint64_t *settings);
/* Call this when the hooks are armed. */
void collector_start(struct collector *collector);
/* How long until collector_end_epoch() is due; 0 if it is. */
uint64_t collector_time_left(const struct collector *collector);
/* Sends hooks to the other set of rows. Then wait for the running ones, and call collector_empty(). */
void collector_end_epoch(struct collector *collector);
/* Passes on the rows of the epoch that has ended, and shows them if an interval or the run has. */
must_check struct error *collector_empty(struct collector *collector, bool is_last);
void collector_close(struct collector *collector);
