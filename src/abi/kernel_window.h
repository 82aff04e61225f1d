/* The buffer that kernel memory is read into. It holds the request too, since a test run would allocate a context. */
#pragma once

#include <linux/types.h>

#define PIECE_MAX 32768
#define BATCH_MAX 256
#define BATCH_ITEM_MAX 64

struct batch_item {
	__u64 address;
	__s64 status;
	__u8 bytes[BATCH_ITEM_MAX];
};

struct kernel_window {
	__u64 address;
	__u32 size, count;
	union {
		__u8 bytes[PIECE_MAX];
		struct batch_item items[BATCH_MAX];
	};
};
