/*
 * Statistics that are kept in the kernel.
 *
 * There are two sets of rows. Hooks add to the set of the current epoch; the reader switches the epoch, waits for
 * running hooks, and empties the other set, so no call is split or lost between two intervals.
 */
#pragma once

#include <linux/types.h>

#define MEASURES_MAX 4
#define EXEMPLARS_PER_ROW 3
#define KEY_STACK_MAX 64

/* Each power of two has eight buckets, so the middle of one is within 6.25% of any value in it. */
#define SUB_BUCKET_BITS 3
#define BUCKETS_PER_SIGN ((64 - SUB_BUCKET_BITS + 1) << SUB_BUCKET_BITS)

/* A measure's setting holds these, and above them its offset in the row. */
enum measure_flag {
	MEASURE_USED = 1,
	MEASURE_HISTOGRAM = 2,
	MEASURE_SIGNED = 4,
};

#define MEASURE_OFFSET_SHIFT 8

struct stat_key {
	__u32 probe;
	__u32 epoch; /* counts up; its lowest bit picks the set of rows */
		     /* The fields of --by follow. */
};

/* The end of a payload. Generated code fills all but the key's head. */
struct stat_area {
	__u64 values[MEASURES_MAX];
	__u16 unreadable; /* one bit per measure */
	__u16 failed;	  /* the call returned an errno */
	__u32 is_other;	  /* its key found no room */
	struct stat_key key;
};

/* Zeros are an empty one: the extremes are kept in an order in which 0 is the least, and the minimum inverted. */
struct stat_measure {
	__u64 unreadable, sum, inverted_minimum, maximum;
	/* With a histogram: by magnitude, for values from 0 up, then if it is signed for the negative ones. */
	__u32 buckets[0];
};

/* A probe's own row, whose number is its id, takes the calls without a key and those whose key found no room. */
struct stat_row {
	__u64 count, errors;
	__u64 slowest[EXEMPLARS_PER_ROW];
	/* Its measures follow. */
};

#define SIGN_BIAS (1ULL << 63)
