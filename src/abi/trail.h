/* How a packet keeps its identity from hook to hook. Generated code and bpf/trail.h agree on this. */
#pragma once

#include <linux/types.h>

/* What a field of role FIELD_TRAIL holds. This is part of the record format. */
struct captured_trail {
	__u64 id;	/* shared by a packet and all its copies; 0 if it is not tracked */
	__u32 copy;	/* tells those apart */
	__u32 new_copy; /* the one that this call makes, or 0 */
	__u32 netns;	/* the inode number of the packet's network namespace, or 0 */
	__u32 reserved;
};

enum trail_action {
	TRAIL_FIND,   /* fills the trail; gives 0 if the packet is not tracked */
	TRAIL_PLACE,  /* fills only the namespace */
	TRAIL_BEGIN,  /* tracks the packet under a new id */
	TRAIL_COPY,   /* tracks it as a copy of the trail's */
	TRAIL_FORGET, /* its address may now be given to another */
	TRAIL_WAS_MET /* whether this task has handled a tracked packet since the time that is given for the packet */
};

#define TRACKED_PACKETS_MAX 32768

/* The key is the address of its sk_buff. */
struct tracked_packet {
	__u64 id;
	__u32 copy, reserved;
};

/* The tracked packet that a task, or an interrupt on it, handled last. */
struct packet_meeting {
	__u64 skb, time_ns;
};
