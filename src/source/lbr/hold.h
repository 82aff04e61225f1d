/*
 * Keeps the LBR running with no process, for `lbrtrace lbr`: its perf events live in a map that is pinned in the BPF
 * file system.
 */
#pragma once

#include <linux/perf_event.h>

#include "abi/record.h"
#include "event/branch_filter.h"
#include "source/lbr/event.h"

/* What `lbrtrace lbr` asks of the hardware for a filter. */

struct lbr_setting {
	struct branch_selection asked; /* as the words have it */
	struct branch_selection kept;  /* with the kind that this recorder counts as part of an excluded one gone too */
	struct lbr_request request;
};

/* The smallest superset that the hardware offers, or why this CPU cannot do it. */
must_check struct error *lbr_setting_for(const struct pmu *pmu, const struct branch_selection *asked,
					 struct lbr_setting *setting);
/* The kinds that take up entries of the ring only to be dropped in software. */
uint32_t lbr_setting_surplus(const struct lbr_setting *setting);
/* Widens `request` to that of a held ring, so that both can run. The error names a ring that records too little. */
must_check struct error *lbr_setting_share(const struct lbr_setting *held, struct lbr_request *request);

#define LBR_HOLD_MOUNT "/sys/fs/bpf"
#define LBR_HOLD_FOLDER LBR_HOLD_MOUNT "/lbrtrace"

struct lbr_hold {
	struct host *host;
	int lock;   /* of the mount, against another command */
	int events; /* the map; negative while nothing is held */
	bool has_setting;
	struct lbr_setting setting; /* the last one, held or not */
};

/* Finds what earlier commands left. Close it whatever this returns. */
must_check struct error *lbr_hold_open(struct lbr_hold *hold, struct host *host);
/* Holds every online CPU, and gives the depth. After an error, what was held before is held again. */
must_check struct error *lbr_hold_set(struct lbr_hold *hold, const struct lbr_setting *setting, uint32_t *depth);
/* Empties the rings, which must be held. */
must_check struct error *lbr_hold_flush(struct lbr_hold *hold);
/* Closes the events. Only the setting stays. */
must_check struct error *lbr_hold_release(struct lbr_hold *hold);
void lbr_hold_close(struct lbr_hold *hold);

/* lbr_setting_share() with the ring that is held now, if there is one. */
must_check struct error *lbr_hold_share(struct host *host, struct lbr_request *request);

/* Reads the ring of any CPU that `lbrtrace lbr` holds, and whether it is still recording. */

struct lbr_reader {
	const struct lbr_hold *hold;
	int results, program;
};

struct lbr_reading {
	uint32_t cpu;
	const char *loss; /* why it is not recording, or NULL */
	uint32_t depth;
	bool by_interrupt;				/* else lbrtrace ran on that CPU itself */
	struct perf_branch_entry entries[SNAPSHOT_MAX]; /* `depth` of them, as the kernel gave them */
};

/* The rings must be held. Close it whatever this returns. */
must_check struct error *lbr_reader_open(struct lbr_reader *reader, const struct lbr_hold *hold);
must_check struct error *lbr_reader_read(const struct lbr_reader *reader, uint32_t cpu, struct lbr_reading *reading);
void lbr_reader_close(struct lbr_reader *reader);
/* Moves this process to another CPU if there is one, so that its branches stay out of that ring. */
void lbr_leave_cpu(uint32_t cpu);
