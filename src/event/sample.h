/* One reading of a CPU's branch stack, from continuous recording or a perf.data. This is part of the record format. */
#pragma once

#include <linux/perf_event.h>

#include "abi/record.h"
#include "base/memory.h"

enum sample_flag {
	SAMPLE_HAS_TIME = 1 << 0,
	SAMPLE_HAS_CPU = 1 << 1,
	SAMPLE_HAS_TASK = 1 << 2,
	SAMPLE_JOINS = 1 << 3, /* it is certain that no branch is missing between the CPU's sample before and this */
};

/* Followed by its entries, newest first and none of them all zero, then by its ranges. */
struct sample_record {
	uint16_t flags;
	uint16_t entry_count, range_count;
	uint16_t unused;
	uint64_t time_ns;
	uint64_t ip;
	uint32_t pid, tid;
	uint32_t cpu, reserved;
	char comm[COMM_SIZE];
};

/* Addresses in a sample are the real ones. Those in a range are known to the catalog by another location. */
struct sample_range {
	uint64_t start, size, location;
};

static inline const struct perf_branch_entry *sample_entries(const struct sample_record *sample)
{
	return (const struct perf_branch_entry *)(sample + 1);
}

static inline const struct sample_range *sample_ranges(const struct sample_record *sample)
{
	return (const struct sample_range *)(sample_entries(sample) + sample->entry_count);
}

/* What to ask the catalog about. */
static inline uint64_t sample_locate(const struct sample_record *sample, uint64_t address)
{
	const struct sample_range *range = sample_ranges(sample);

	for (const struct sample_range *end = range + sample->range_count; range < end; range++)
		if (address - range->start < range->size)
			return range->location + (address - range->start);
	return address;
}
