/* Keeps the LBR running with no process: its perf events live in a map that is pinned in the BPF file system. */
#pragma once

#include "source/lbr/setting.h"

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
