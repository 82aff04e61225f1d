/* A CPU's ring as it stands, outside any traced call. Thunks and interrupts stay as the CPU recorded them. */
#pragma once

#include "analyze/path/path.h"
#include "event/branch_filter.h"
#include "event/event.h"

struct ring_snapshot {
	const struct perf_branch_entry *entries; /* as the kernel gave them */
	size_t count;
	bool by_interrupt; /* it was read from another CPU */
	bool unbroken;	   /* every branch was recorded, so each entry leads to the next */
};

struct ring_branches {
	struct path path;
	uint32_t own;	  /* entries that reading the ring took up */
	uint32_t dropped; /* entries that the hardware recorded but that are not wanted */
};

/* The caller frees the path. A branch whose kind cannot be told is kept. */
struct ring_branches ring_from_snapshot(struct catalog *catalog, const struct ring_snapshot *snapshot,
					const struct branch_selection *wanted);
