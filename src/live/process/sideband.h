/* The kernel's reports of code being mapped, and of processes starting, from a perf event on each CPU. */
#pragma once

#include "host/host.h"
#include "sym/build_id.h"

enum change_kind {
	CHANGE_MAP,
	CHANGE_EXEC,
	CHANGE_FORK,
	CHANGE_LOSS, /* some were not reported */
};

struct change {
	enum change_kind kind;
	uint64_t time_ns;
	uint32_t pid, parent;
	uint64_t start, size, offset;
	char *path;
	struct build_id build_id;
	uint64_t inode; /* if there is no build ID */
};

typedef vec(struct change) change_vec;

/* Start with a zeroed one, and close it even if opening fails. */
struct sideband {
	vec(struct perf_event_mmap_page *) buffers;
};

must_check struct error *sideband_open(struct sideband *sideband, const struct host *host);
/* Appends what has come, in no order. The caller frees each path. */
void sideband_read(struct sideband *sideband, change_vec *changes);
void sideband_close(struct sideband *sideband);
