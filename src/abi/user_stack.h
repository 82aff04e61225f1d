/* User stacks: what a hook captures, and what lbrtrace makes of that before the record enters the stream. */
#pragma once

#include <linux/types.h>

#define USER_TOP_PIECE 256
#define USER_TOP_BYTES (12 * USER_TOP_PIECE)
#define USER_TOP_START(sp) ((sp) & -(__u64)USER_TOP_PIECE)
#define USER_LINKS_MAX 48
#define USER_DIVERSIONS_MAX 16

/* What a frame pointer points to. */
struct frame_link {
	__u64 next, return_address;
};

/* A return address on the stack, in whose place a return probe has put its own. */
struct diversion {
	__u64 slot, return_address;
};

/* Ends a call's record in the ring buffer. */
struct user_capture {
	__u64 ip, sp, fp; /* ip is 0 for a task without user code */
	__u16 top_size, link_count, diversion_count;
	__u16 is_returning; /* ip is at the `ret` that ends the traced call */
	struct diversion diversions[USER_DIVERSIONS_MAX];
	struct frame_link links[USER_LINKS_MAX]; /* the first is at fp */
	__u8 top[USER_TOP_BYTES];		 /* from USER_TOP_START(sp) upwards */
};

/* In the stream, a 64-bit count and that many of these take its place, innermost first. */
struct user_frame {
	__u64 address;	/* in the process */
	__u64 location; /* see user_location(); 0 if the file is unknown */
};
