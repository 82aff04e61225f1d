/* Reads the ring of any CPU that `lbrtrace lbr` holds, and whether it is still recording. */
#pragma once

#include <linux/perf_event.h>

#include "abi/record.h"
#include "source/lbr/hold.h"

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
