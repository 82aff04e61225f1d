/* What two successive readings of one CPU's branch stack have in common. */
#pragma once

#include <linux/perf_event.h>

#include "base/memory.h"

#define STACK_READING_MAX 64

struct stack_reading {
	uint32_t tid;
	uint64_t counted; /* the value of the counter that triggered it */
	uint64_t top;	  /* the hardware's index of the newest entry */
	size_t count;
	struct perf_branch_entry entries[STACK_READING_MAX]; /* newest first */
};

/* How many of the oldest entries of `later` are certain to be in `earlier` too. Only for Intel's legacy LBR. */
size_t readings_overlap(const struct stack_reading *earlier, const struct stack_reading *later, uint32_t depth);
