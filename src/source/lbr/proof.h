/* Shows with real snapshots that the Last Branch Record is recording: an event that opens proves nothing. */
#pragma once

#include <linux/perf_event.h>

#include "abi/record.h"
#include "host/cpus.h"

struct lbr_sample {
	int64_t size; /* what bpf_get_branch_snapshot returned */
	uint32_t cpu;
	uint32_t jump_slot; /* always 0, which the verifier must not know */
	struct perf_branch_entry entries[SNAPSHOT_MAX];
};

/* Judges two snapshots that programs at different addresses took on one CPU, and gives the depth. */
must_check struct error *lbr_judge(const struct pmu *pmu, const struct lbr_sample samples[2], uint32_t *depth);
/* Takes such snapshots on the current CPU, whose event must be open, and judges them. */
must_check struct error *lbr_prove(struct host *host, const struct pmu *pmu, uint32_t *depth);
/* For a filter that leaves the kernel out: shows only that snapshots can be taken. */
must_check struct error *lbr_prove_snapshots(struct host *host, const struct pmu *pmu, uint32_t *depth);
